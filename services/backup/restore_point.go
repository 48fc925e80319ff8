package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// Point is a continuous backup as of one time, checked and ready to be restored.
type Point struct {
	// Summary says what a restore gives. Its StartedAt is the time that the boards are restored to.
	Summary Summary
	// Warnings has a sentence for each file that is left out, and each board that was redacted after the time.
	Warnings []string

	from     blobstore.Store
	snapshot *backupstore.Snapshot
	erased   *erasures
	cut      *cut
	mergedBy map[string]string
	// acceptLoss leaves out the uploaded files that are missing or damaged.
	acceptLoss bool
	// files holds the uploaded files to restore.
	files []filestore.Held
	// redacted holds the keys that were redacted after the time.
	redacted map[eventlog.Key][]string
}

// OpenPoint reads a whole continuous backup, and fails unless it is sound and this build can restore it. It writes
// only to a temporary file. Unless until is nil, the Point has the boards as they were at that time, less whatever
// has been erased since. Users, tokens and the audit log are always the newest. Call its Close.
func OpenPoint(ctx context.Context, from blobstore.Store, until *time.Time) (*Point, error) {
	return openPoint(ctx, from, until, false)
}

// OpenShortenedPoint is like OpenPoint, but leaves out the uploaded files that are missing or damaged.
func OpenShortenedPoint(ctx context.Context, from blobstore.Store, until *time.Time) (*Point, error) {
	return openPoint(ctx, from, until, true)
}

func openPoint(ctx context.Context, from blobstore.Store, until *time.Time, acceptLoss bool) (*Point, error) {
	snapshot, err := backupstore.Fetch(ctx, from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	p := &Point{
		from: from, snapshot: snapshot, erased: erasuresOf(snapshot.Manifest), cut: newCut(time.Time{}), mergedBy: map[string]string{},
		acceptLoss: acceptLoss, redacted: map[eventlog.Key][]string{},
	}
	if err := p.check(ctx, until); err != nil {
		p.Close()
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return p, nil
}

// Close frees the temporary file.
func (p *Point) Close() { p.snapshot.Close() }

// Restore is like RestoreWithFiles.
func (p *Point) Restore(ctx context.Context, into natsconn.Config, blobs blobstore.Store) error {
	if err := prepareFiles(ctx, p.Summary, blobs); err != nil {
		return err
	}
	return restore(ctx, func(take func(*stored.BackupEntry) error) error {
		if err := p.each(ctx, take); err != nil {
			return err
		}
		return p.eachOfFiles(ctx, take)
	}, into, blobs)
}

func (p *Point) check(ctx context.Context, until *time.Time) error {
	checkpoint := p.snapshot.Manifest.GetCheckpoint()
	if checkpoint == nil {
		return errors.New("its first backup has not finished, so there is nothing to restore")
	}
	asOf := checkpoint.GetTime().AsTime()
	if until != nil {
		if until.Before(asOf) {
			asOf = *until
		}
		p.cut.until = *until
		if err := p.eachOfLog(ctx, p.plan); err != nil {
			return err
		}
		p.warnOfRedactions()
	}
	var contents contents
	named := filestore.Inventory{}
	count := func(entry *stored.BackupEntry) error {
		commit, err := contents.take(entry)
		if commit != nil {
			named.Add(commit)
		}
		return err
	}
	err := p.each(ctx, count)
	if err == nil {
		err = p.checkFiles(ctx, named.Files())
	}
	p.Summary = contents.Summary
	p.Summary.StartedAt, p.Summary.Files = asOf, len(p.files)
	return err
}

// plan notes what happened after the time.
func (p *Point) plan(entry *stored.BackupEntry) error {
	for _, encoded := range entry.GetAuditEntries() {
		var action boardlogv1.AuditEntry
		if proto.Unmarshal(encoded, &action) == nil && action.GetAction() == auditlog.UserMerged {
			// The entry is written when a merge begins, so one from just before the time may not have ended.
			if action.GetTime().AsTime().After(p.cut.until.Add(-time.Hour)) {
				p.mergedBy[action.GetUserId()] = action.GetActorId()
			}
		}
	}
	if entry.GetCommit() == nil {
		return nil
	}
	commit, err := eventlog.FromBackup(entry.GetCommit())
	if err != nil {
		return fmt.Errorf("commit %d cannot be restored: %w", entry.GetCommit().GetStreamSeq(), err)
	}
	p.cut.note(commit)
	if !p.cut.keeps(commit) {
		for _, event := range erasureIn(commit).GetRedactions() {
			key := strings.TrimPrefix(event.GetChanges()[0].GetKey(), api.RedactionKey(""))
			p.redacted[commit.Key] = append(p.redacted[commit.Key], key)
		}
	}
	return nil
}

// warnOfRedactions names the restored boards that lose the event of a redaction, though they keep its effect.
func (p *Point) warnOfRedactions() {
	for _, key := range slices.Sorted(maps.Keys(p.redacted)) {
		if p.cut.keepsEvent(key, 1) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("board %q was redacted after that time. The text stays erased, but redact "+
				"these again if it has them, so that clients drop their copies and its exports can be imported: %s",
				key.BoardID(), strings.Join(slices.Compact(slices.Sorted(slices.Values(p.redacted[key]))), ", ")))
		}
	}
}

// eachOfLog calls take with the commits and the audit entries, after the erasures that have not reached them yet.
func (p *Point) eachOfLog(ctx context.Context, take func(*stored.BackupEntry) error) error {
	for _, piece := range p.snapshot.Manifest.GetLog() {
		entries, err := p.snapshot.Read(ctx, piece)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			left, err := p.erased.apply(entry)
			if left != nil {
				err = take(left)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// each calls take with the entries that a backup file of the Point would have before its uploaded files.
func (p *Point) each(ctx context.Context, take func(*stored.BackupEntry) error) error {
	var places placement
	if err := p.eachOfLog(ctx, func(entry *stored.BackupEntry) error {
		if keeps, err := p.place(entry.GetCommit(), &places); !keeps {
			return err
		}
		return take(entry)
	}); err != nil {
		return err
	}
	state := newStateCut(p.cut, places.unmoved, p.mergedBy)
	if err := eachLatest(ctx, p.snapshot, p.snapshot.Manifest.GetValues(), func(entry *stored.BackupEntry) error {
		if entry.GetRemovedKey() != "" || keyOf(entry).isOfFiles() {
			return nil
		}
		if len(p.cut.limits) > 0 {
			if err := state.fit(entry); err != nil {
				return fmt.Errorf("the entry %q cannot be restored: %w", keyOf(entry).key, err)
			}
		}
		return take(entry)
	}); err != nil {
		return err
	}
	timers, err := state.missingTimers()
	for i := 0; err == nil && i < len(timers); i++ {
		err = take(timers[i])
	}
	return err
}

// place reports whether the cut keeps a commit, and sets its stream sequence. kept may be nil.
func (p *Point) place(kept *stored.BackupCommit, places *placement) (keeps bool, _ error) {
	if kept == nil {
		return true, nil
	}
	if _, limited := p.cut.limits[eventlog.Key(kept.GetKey())]; limited {
		commit, err := eventlog.FromBackup(kept)
		if err != nil || !p.cut.keeps(commit) {
			places.leaveOut(kept.GetStreamSeq())
			return false, err
		}
	}
	kept.StreamSeq = places.place(kept.GetStreamSeq())
	return true, nil
}
