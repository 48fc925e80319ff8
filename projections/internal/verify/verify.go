// Package verify replays each history from the log, and compares the snapshots and the live
// documents with the result. Writes may go on meanwhile, and never show up as differences.
// It changes nothing unless it is asked to repair.
package verify

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/compare"
	"github.com/boardlog/boardlog/projections/store"
)

// progressInterval is the shortest time between two reports that hold no difference.
const progressInterval = 250 * time.Millisecond

const (
	kindLog      = boardlogv1.DifferenceKind_DIFFERENCE_KIND_LOG
	kindSnapshot = boardlogv1.DifferenceKind_DIFFERENCE_KIND_SNAPSHOT
	kindDocument = boardlogv1.DifferenceKind_DIFFERENCE_KIND_DOCUMENT
	kindParked   = boardlogv1.DifferenceKind_DIFFERENCE_KIND_PARKED
)

// Target is what Run checks.
type Target struct {
	Log         *eventlog.Log
	Store       store.Store
	Logger      *slog.Logger
	Projections []Projection
	Audits      []Audit
	// Files is nil if uploaded files are not to be checked.
	Files FileCheck
	// SortBytes is the memory for sorting the log by board. A longer log also needs a temporary file.
	SortBytes int
	// ResetCaches makes the process forget what it may have loaded from a wrong snapshot.
	ResetCaches func()
}

// Projection is one projection to check. Only its lease holder may write it, so repairs go through the functions.
type Projection struct {
	Name        string
	Projector   projections.Projector
	Logger      *slog.Logger
	Checkpoints *checkpoint.Store
	// AwaitLive returns the live generation once it has every commit up to a stream sequence.
	AwaitLive func(ctx context.Context, streamSeq uint64) (*checkpoint.Generation, error)
	// Redo makes one board's documents again, and waits until that is done.
	Redo func(context.Context, eventlog.Key) error
	// Rebuild replaces the live generation, and keeps no previous one.
	Rebuild func(ctx context.Context, report func(*boardlogv1.RebuildResponse) error) error
}

// Audit checks a store that is not made from the log.
type Audit struct {
	// Name says what is checked, such as "users". It becomes the id of each difference.
	Name string
	// Run returns a sentence for each fault. With repair, it has also repaired them all.
	Run func(ctx context.Context, repair bool) (faults []string, err error)
}

// FileCheck checks the uploaded files that some boards' histories can show. whole says that no board is left out.
type FileCheck func(
	ctx context.Context, histories map[string]*board.FileHistory, whole, repair bool,
	report func(files uint64, differences []*boardlogv1.Difference) error,
) error

// verification is one call of Run.
type verification struct {
	target Target
	repair bool
	source source
	// lives holds each projection's live generation, as it was at livesAt.
	lives   []*checkpoint.Generation
	livesAt time.Time
	// unreachable says why the documents cannot be checked. If it is set, lives is empty.
	unreachable error
	// files holds the histories that have uploaded files, by board id. anyBroken is true if some history is unreadable.
	files     map[string]*board.FileHistory
	anyBroken bool

	totals     *boardlogv1.VerifyResponse
	report     func(*boardlogv1.VerifyResponse) error
	reportedAt time.Time
}

// Run checks one board, which must exist, or everything. A difference is reported, and is not an error.
// If a projection cannot catch up with the log, Run still checks the log and the snapshots, and then fails.
func Run(
	ctx context.Context, target Target, request *boardlogv1.VerifyRequest, report func(*boardlogv1.VerifyResponse) error,
) error {
	v := &verification{target: target, repair: request.GetRepair(), report: report, files: map[string]*board.FileHistory{}}
	keys, everything := []eventlog.Key{eventlog.Board(request.GetBoardId())}, request.GetBoardId() == ""
	v.totals = &boardlogv1.VerifyResponse{HistoriesTotal: 1}
	defer v.source.close()
	if everything {
		var err error
		if keys, err = v.survey(ctx); err != nil {
			return err
		}
	}
	if err := v.send(nil); err != nil {
		return err
	}
	if everything {
		if err := v.runAudits(ctx); err != nil {
			return err
		}
	}
	if err := v.catchUp(ctx); err != nil {
		return err
	}
	if err := v.histories(ctx, keys); err != nil {
		return err
	}
	if err := v.checkFiles(ctx, everything); err != nil {
		return err
	}
	if v.unreachable != nil {
		return prefixed("the log and the snapshots were checked, but not all documents", v.unreachable)
	}
	if everything {
		for i, p := range target.Projections {
			if err := v.orphans(ctx, p, v.lives[i], keys); err != nil {
				return err
			}
		}
	}
	v.totals.Done = true
	return report(v.totals)
}

// runAudits reports each fault as a difference of the kind "log", with no board or workspace.
func (v *verification) runAudits(ctx context.Context) error {
	for _, audit := range v.target.Audits {
		faults, err := audit.Run(ctx, v.repair)
		if err != nil {
			return err
		}
		differences := make([]*boardlogv1.Difference, len(faults))
		for i, detail := range faults {
			differences[i] = compare.NewDifference(kindLog, "", "", audit.Name, detail)
			differences[i].Repaired = v.repair
		}
		if err := v.send(differences); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) checkFiles(ctx context.Context, everything bool) error {
	if v.target.Files == nil {
		return nil
	}
	return v.target.Files(ctx, v.files, everything && !v.anyBroken, v.repair, func(files uint64, found []*boardlogv1.Difference) error {
		v.totals.Files = files
		return v.send(found)
	})
}

// catchUp waits for every projection to reach the present end of the log. Once one has failed to, it no longer
// tries.
func (v *verification) catchUp(ctx context.Context) error {
	if v.unreachable != nil {
		return nil
	}
	end, err := v.target.Log.ReadableEnd(ctx)
	if err != nil {
		return err
	}
	v.lives, v.livesAt = make([]*checkpoint.Generation, len(v.target.Projections)), time.Now()
	for i, p := range v.target.Projections {
		v.lives[i], err = p.AwaitLive(ctx, end)
		if refusal.ReasonOf(err) == refusal.Unavailable {
			v.lives, v.unreachable = nil, err
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prefixed puts some words before a refusal's message, and leaves other errors as they are.
func prefixed(words string, err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	return &refusal.Error{Message: words + ": " + refused.Message, Detail: refused.Detail, Cause: refused.Cause}
}

// send reports differences at once. Without any, it reports progress at most every progressInterval.
func (v *verification) send(differences []*boardlogv1.Difference) error {
	if len(differences) == 0 && time.Since(v.reportedAt) < progressInterval {
		return nil
	}
	for first := true; first || len(differences) > 0; first = false {
		part := differences[:min(len(differences), compare.MaxPerReport)]
		differences = differences[len(part):]
		for _, difference := range part {
			v.totals.Found++
			if difference.GetRepaired() {
				v.totals.Repaired++
			}
		}
		message := proto.CloneOf(v.totals)
		message.Differences, v.reportedAt = part, time.Now()
		if err := v.report(message); err != nil {
			return err
		}
	}
	return nil
}
