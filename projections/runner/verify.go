package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/store"
)

// differencesPerReport bounds one message.
const differencesPerReport = 200

// Audit checks a store that is not made from the log.
type Audit struct {
	// Name says what is checked, such as "users". It becomes the id of each difference.
	Name string
	// Run returns a sentence for each fault. With repair, it has also repaired them all.
	Run func(ctx context.Context, repair bool) (faults []string, err error)
}

// verification is one call of Verify.
type verification struct {
	*Runner
	repair bool
	// lives holds each projection's live generation, as it was at livesAt.
	lives   []*generation
	livesAt time.Time
	// unreachable says why the documents cannot be checked. There are then no lives.
	unreachable error

	tally      *boardlogv1.VerifyResponse
	report     func(*boardlogv1.VerifyResponse) error
	reportedAt time.Time
}

// Verify replays each history, and compares the snapshots and the live documents with it. It
// first waits for the projections to reach the end of the log. Writes may go on meanwhile.
// A difference is reported, and is no error. If a projection cannot get to the end, Verify still
// checks the log and the snapshots, and fails after that.
func (r *Runner) Verify(ctx context.Context, request *boardlogv1.VerifyRequest, report func(*boardlogv1.VerifyResponse) error) error {
	v := &verification{Runner: r, repair: request.GetRepair(), tally: &boardlogv1.VerifyResponse{}, report: report}
	keys, err := v.histories(ctx, request.GetBoardId())
	if err == nil {
		v.tally.HistoriesTotal = uint64(len(keys))
		err = v.send(nil)
	}
	if err == nil && request.GetBoardId() == "" {
		err = v.runAudits(ctx)
	}
	if err == nil {
		err = v.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := v.history(ctx, key); err != nil {
			return err
		}
	}
	if v.unreachable != nil {
		return prefixed("the log and the snapshots were checked, but not all documents", v.unreachable)
	}
	if request.GetBoardId() == "" {
		for i := range r.projections {
			if err := v.strays(ctx, i, keys); err != nil {
				return err
			}
		}
	}
	v.tally.Done = true
	return report(v.tally)
}

// runAudits reports each fault as a difference in the log that names no board or workspace.
func (v *verification) runAudits(ctx context.Context) error {
	for _, audit := range v.config.Audits {
		faults, err := audit.Run(ctx, v.repair)
		if err != nil {
			return err
		}
		differences := make([]*boardlogv1.Difference, len(faults))
		for i, detail := range faults {
			differences[i] = newDifference(boardlogv1.DifferenceKind_DIFFERENCE_KIND_LOG, "", "", audit.Name, detail)
			differences[i].Repaired = v.repair
		}
		if err := v.send(differences); err != nil {
			return err
		}
	}
	return nil
}

// histories returns the keys to check, in order. A board whose every commit is lost is among them.
func (r *Runner) histories(ctx context.Context, boardID string) ([]eventlog.Key, error) {
	log := r.config.Log
	if boardID != "" {
		_, err := r.lastSeqOf(ctx, boardID)
		return []eventlog.Key{eventlog.Board(boardID)}, err
	}
	keys, err := log.Histories(ctx)
	if err == nil {
		err = log.CheckHeads(ctx, func(key eventlog.Key, err error) error {
			if isUnreadable(err) {
				keys, err = append(keys, key), nil
			}
			return err
		})
	}
	slices.Sort(keys)
	return slices.Compact(keys), err
}

// catchUp waits for every projection to reach the present end of the log, unless one has failed to.
func (v *verification) catchUp(ctx context.Context) error {
	if v.unreachable != nil {
		return nil
	}
	end, err := v.config.Log.ReadableEnd(ctx)
	if err != nil {
		return err
	}
	v.lives, v.livesAt = make([]*generation, len(v.projections)), time.Now()
	for i, p := range v.projections {
		v.lives[i], err = p.reach(ctx, end)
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

// reach returns the live generation once it is whole, and has every commit up to a stream
// sequence. It waits for as long as some runner makes progress.
func (p *projection) reach(ctx context.Context, streamSeq uint64) (live *generation, err error) {
	pulse := p.pulse()
	err = p.watch(ctx, func(c *checkpoint) (bool, error) {
		live = c.Live
		err := p.tryRead(ctx, c, streamSeq, nil, func(store.Collection) error { return nil })
		if err == nil || !errors.Is(err, errBehind) && !isLost(err) {
			return true, unavailable(ctx, err)
		}
		if errors.Is(err, errBehind) {
			// The commit that is waited for may have been damaged or cut off since.
			if streamSeq, err = p.Log.LastUpTo(ctx, streamSeq); err != nil {
				return false, err
			}
		}
		p.hurry.fire()
		return false, pulse.check(c, time.Now())
	})
	return live, err
}

// history checks one board or workspace and, if asked to, repairs it.
func (v *verification) history(ctx context.Context, key eventlog.Key) error {
	checked, err := v.check(ctx, key)
	if err != nil {
		return err
	}
	if v.repair && len(checked.differences) > 0 {
		if err := v.mend(ctx, checked); err != nil {
			return err
		}
	}
	v.tally.HistoriesDone++
	v.tally.Events += checked.story.at.Seq
	v.tally.Snapshots += uint64(checked.audit.Checked)
	v.tally.Documents += checked.documents
	return v.send(checked.differences)
}

// check compares one history, again if what it was compared with was replaced meanwhile.
func (v *verification) check(ctx context.Context, key eventlog.Key) (*boardCheck, error) {
	// Whatever was written after the positions must be replayed one commit at a time.
	const attempts, outdated = 5, 5 * time.Second
	for attempt := range attempts {
		if attempt > 0 || time.Since(v.livesAt) > outdated {
			if err := v.catchUp(ctx); err != nil {
				return nil, err
			}
		}
		checked := &boardCheck{Runner: v.Runner, lives: v.lives, story: newReplay(v.config.Log, key)}
		stands, err := checked.run(ctx)
		if err != nil {
			return nil, prefixed(key.String()+" could not be checked", unavailable(ctx, err))
		}
		if stands {
			return checked, nil
		}
	}
	return nil, refusal.New(refusal.Unavailable, "the projections kept being replaced while %s was checked; try again", key)
}

// prefixed puts some words before a refusal's message, and leaves other errors as they are.
func prefixed(words string, err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	return &refusal.Error{Message: words + ": " + refused.Message, Detail: refused.Detail, Cause: refused.Cause}
}

// mend repairs what can be repaired, checks again, and marks the differences that have gone.
func (v *verification) mend(ctx context.Context, checked *boardCheck) error {
	key, differences := checked.story.key, checked.differences
	if checked.audit.Unpurged {
		if err := v.config.Log.Purge(ctx, key, checked.story.head.Mark); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(differences, func(d *boardlogv1.Difference) bool {
		return d.GetKind() == boardlogv1.DifferenceKind_DIFFERENCE_KIND_SNAPSHOT
	}) {
		if err := v.config.Log.DeleteSnapshots(ctx, key); err != nil {
			return err
		}
		v.config.Boards.Reset()
	}
	for _, p := range v.projections {
		if slices.ContainsFunc(differences, func(d *boardlogv1.Difference) bool { return d.GetProjection() == p.spec.Name }) {
			if _, _, err := p.redoAndWait(ctx, key); err != nil {
				return err
			}
		}
	}
	again, err := v.check(ctx, key)
	if err != nil {
		return err
	}
	// The log and the snapshots have no projection, and a board that is parked hides its documents.
	left := map[string]bool{}
	part := func(d *boardlogv1.Difference) string {
		if d.GetProjection() != "" {
			return d.GetProjection()
		}
		return d.GetKind().String()
	}
	for _, difference := range again.differences {
		left[part(difference)] = true
	}
	for _, difference := range differences {
		checkedAgain := !again.broken && (difference.GetProjection() == "" || v.unreachable == nil)
		difference.Repaired = checkedAgain && !left[part(difference)]
	}
	return nil
}

// strays reports the documents that belong to no history. Only a rebuild is sure to remove them.
func (v *verification) strays(ctx context.Context, index int, keys []eventlog.Key) error {
	p := v.projections[index]
	found, err := p.findStrays(ctx, v.lives[index], keys)
	if err != nil {
		return unavailable(ctx, err)
	}
	if v.repair && len(found) > 0 {
		request := &boardlogv1.RebuildRequest{Projection: p.spec.Name, Keep: durationpb.New(0)}
		switched := false
		if err := v.Rebuild(ctx, request, func(progress *boardlogv1.RebuildResponse) error {
			switched = progress.GetDone() && !progress.GetCancelled()
			return v.send(nil)
		}); err != nil {
			return err
		}
		for _, difference := range found {
			difference.Repaired = switched
		}
	}
	return v.send(found)
}

func (p *projection) findStrays(ctx context.Context, live *generation, keys []eventlog.Key) ([]*boardlogv1.Difference, error) {
	var strays []*boardlogv1.Difference
	note := func(document store.Document) {
		strays = append(strays, newDifference(boardlogv1.DifferenceKind_DIFFERENCE_KIND_DOCUMENT, "", p.spec.Name, idOf(document),
			"belongs to no board or workspace in the log"))
	}
	documents := p.Store.Collection(live.Collection)
	ownerless, err := documents.Find(ctx, store.Query{Where: []store.Condition{{Field: store.FieldOwner}}, Limit: differencesPerReport})
	if err != nil {
		return nil, err
	}
	for _, document := range ownerless {
		note(document)
	}
	// One seek in the index finds each next owner.
	for owner := ""; len(strays) < differencesPerReport; {
		next, err := documents.Find(ctx, store.Query{
			Where: []store.Condition{{Field: store.FieldOwner, Op: store.Above, Value: owner}},
			Sort:  []string{store.FieldOwner, store.FieldID}, Limit: 1,
		})
		if err != nil || len(next) == 0 {
			return strays, err
		}
		var plain bool
		if owner, plain = next[0].Lookup(store.FieldOwner).StringValueOK(); !plain {
			note(next[0])
			break
		}
		if _, listed := slices.BinarySearch(keys, eventlog.Key(owner)); listed {
			continue
		}
		// The board may be newer than the list.
		if key := eventlog.Key(owner); api.ValidID(key.BoardID() + key.WorkspaceID()) {
			if head, err := p.Log.Head(ctx, key); head != nil || isUnreadable(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		note(next[0])
	}
	return strays, nil
}

// send reports differences at once, and mere progress now and then.
func (v *verification) send(differences []*boardlogv1.Difference) error {
	if len(differences) == 0 && time.Since(v.reportedAt) < progressInterval {
		return nil
	}
	for first := true; first || len(differences) > 0; first = false {
		part := differences[:min(len(differences), differencesPerReport)]
		differences = differences[len(part):]
		for _, difference := range part {
			if v.tally.Found++; difference.GetRepaired() {
				v.tally.Repaired++
			}
		}
		message := proto.CloneOf(v.tally)
		message.Differences, v.reportedAt = part, time.Now()
		if err := v.report(message); err != nil {
			return err
		}
	}
	return nil
}
