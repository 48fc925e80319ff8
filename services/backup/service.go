// Package backup copies a running installation, and restores the copy into an empty installation. A backup holds the
// log up to one point, and never holds only part of a request. It leaves out text that was redacted or purged before
// the backup began. Every commit keeps its cursor and position.
//
// A backup is one file, or it is continuous: the same entries in pieces, to which later runs add what is new. Later
// erasures reach those pieces too, and they can be restored to any time.
package backup

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// keepAliveInterval is the longest silence on a backup's stream, so that no proxy closes it as idle.
	keepAliveInterval = 5 * time.Second
	// maxPasses bounds how often purges can make a backup read further. Each pass is shorter than the last.
	maxPasses = 20
)

// Service implements BackupService.
type Service struct {
	Log   *eventlog.Log
	Users *accounts.Store
	Audit *auditlog.Log
	State *statestore.Store
	Files *filestore.Store
	Runs  *Runs
}

// Backup implements BackupService.
func (s Service) Backup(
	ctx context.Context, request *boardlogv1.BackupRequest, stream boardlogv1connect.BackupServiceBackupServerStream,
) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	if err := s.requireHistories(ctx, request.GetWithout()); err != nil {
		return err
	}
	if err := s.recordStart(ctx); err != nil {
		return err
	}
	out := &streamWriter{send: stream.Send}
	return s.write(ctx, out, request, out.keepAlive)
}

// recordStart adds the backup to the audit log. A full disk must not stop a backup.
func (s Service) recordStart(ctx context.Context) error {
	return auth.Record(natsconn.Essential(ctx), s.Audit, &boardlogv1.AuditEntry{Action: auditlog.BackupStarted})
}

func (s Service) requireHistories(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := s.requireHistory(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// requireHistory refuses an id that names no board or workspace. Otherwise a mistyped id would go unnoticed, and
// the backup would include a board that the operator meant to leave out. It accepts a history that is damaged or
// completely lost.
func (s Service) requireHistory(ctx context.Context, id string) error {
	for _, key := range []eventlog.Key{eventlog.Board(id), eventlog.Workspace(id)} {
		head, err := s.Log.Head(ctx, key)
		if head == nil && err == nil {
			err = s.Log.CheckHead(ctx, key, 0)
		}
		if head != nil || refusal.ReasonOf(err) == refusal.Quarantined {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return refusal.New(refusal.NotFound, "there is no board or workspace with the id %q to leave out", id)
}

// write writes the whole backup. It calls afterBatch after each batch of commits that it has read.
func (s Service) write(ctx context.Context, to *streamWriter, request *boardlogv1.BackupRequest, afterBatch func() error) error {
	file := backupfile.NewWriter(to)
	start := &stored.BackupEntry_Start{Start: timestamppb.Now()}
	if err := file.Write(&stored.BackupEntry{Kind: start}); err != nil {
		return err
	}
	// The state is read before the log, so that no consumer in the backup is ahead of the backup's log.
	if err := s.writeState(ctx, to, request.GetAcceptShortened(), func(key string, value []byte) error {
		if filestore.OwnsKey(key) {
			return nil
		}
		return file.Write(valueEntry(storeKey{stateStore, key}, value, start.Start))
	}); err != nil {
		return err
	}
	log := s.newLogCopy(file, to, request, afterBatch)
	if err := log.run(ctx, 0); err != nil {
		return err
	}
	// Users are read after the log, so that the backup has every user that the log names.
	if err := s.writeUsers(ctx, file, to, request.GetAcceptShortened()); err != nil {
		return err
	}
	if _, err := s.writeAudit(ctx, file, to, start, 0); err != nil {
		return err
	}
	if err := s.writeFiles(ctx, file, to, log.files, request.GetAcceptShortened()); err != nil {
		return err
	}
	return file.Finish()
}

func (s Service) writeUsers(ctx context.Context, file *backupfile.Writer, out *streamWriter, acceptLoss bool) error {
	accept := func(fault string) error {
		if acceptLoss {
			return out.reportLoss(fault + "; the backup holds it without access")
		}
		return refusal.New(refusal.Quarantined,
			"%s; run `boardlog verify --repair`, or add --accept-shortened to back it up without access", fault)
	}
	return s.Users.Backup(ctx, accept, func(entry *stored.BackupEntry) error {
		if err := file.Write(entry); err != nil {
			return err
		}
		return out.keepAlive()
	})
}

// writeAudit copies the audit entries after a seq, and returns the seq of the last.
func (s Service) writeAudit(
	ctx context.Context, file *backupfile.Writer, out *streamWriter, start *stored.BackupEntry_Start, after uint64,
) (uint64, error) {
	end, err := s.Audit.Backup(ctx, after, func(entries [][]byte) error {
		if err := file.Write(&stored.BackupEntry{Kind: start, AuditEntries: entries}); err != nil {
			return err
		}
		return out.keepAlive()
	})
	if err == nil && end < after {
		err = refusal.New(refusal.Unavailable,
			"the audit log ends before the backup's copy of it; if that lasts, back up to a new directory or prefix")
	}
	return end, err
}

// logCopy reads the log twice: first to find what is erased, and then to write the rest. It loads no board, so
// it does not disturb the cache.
type logCopy struct {
	log        *eventlog.Log
	file       *backupfile.Writer
	out        *streamWriter
	afterBatch func() error
	erased     *erasures
	// acceptShortened accepts a board that has lost its last commits.
	acceptShortened bool
	// accepted holds the boards whose loss has been reported.
	accepted map[eventlog.Key]bool
	// written counts the commits that the second read has met, including those that were left out.
	written eventlog.Tally
	// files finds the uploaded files that the written commits name.
	files filestore.Inventory
	// starts holds the first commit that was written of each history, without its content. It is nil unless the
	// caller needs it.
	starts map[eventlog.Key]*eventlog.Commit
	// The log with this id has been copied up to end. No written commit has text that was erased up to erasedThrough.
	logID              string
	end, erasedThrough uint64
}

func (s Service) newLogCopy(
	file *backupfile.Writer, out *streamWriter, request *boardlogv1.BackupRequest, afterBatch func() error,
) *logCopy {
	return &logCopy{
		log: s.Log, file: file, out: out, afterBatch: afterBatch, erased: newErasures(request.GetWithout()),
		acceptShortened: request.GetAcceptShortened(), accepted: map[eventlog.Key]bool{}, files: filestore.Inventory{},
	}
}

func logReplaced() error {
	return refusal.New(refusal.Unavailable, "the log was replaced during the backup; try again")
}

// run copies the log from after a stream sequence to its end. A purge during the copy may remove commits that were
// not read yet, and only its tombstone explains the gap. So run goes on to the new end, until a pass finds no new
// purge. A copy from the start also checks that no board has lost a commit.
func (c *logCopy) run(ctx context.Context, after uint64) error {
	if after == 0 {
		if err := c.log.CheckHeads(ctx, nil, c.onHeadChecked); err != nil {
			return err
		}
	}
	survey, writing := c.log.Scan(after), c.log.Scan(after)
	for pass := range maxPasses {
		end, err := c.log.WholeEnd(ctx)
		if err != nil {
			return err
		}
		if pass == 0 {
			c.logID, c.erasedThrough = c.log.ID(), end
		} else if c.log.ID() != c.logID {
			return logReplaced()
		}
		purged := len(c.erased.purged)
		if err := c.each(ctx, survey, end, new(eventlog.Tally), c.erased.note); err != nil {
			return err
		}
		if pass > 0 && len(c.erased.purged) == purged {
			if after > 0 {
				return nil
			}
			return c.log.Reconcile(ctx, &c.written, c.onHeadChecked)
		}
		if err := c.each(ctx, writing, end, &c.written, c.write); err != nil {
			return err
		}
		c.end = max(end, after)
	}
	return refusal.New(refusal.Busy, "boards are being purged faster than the backup can follow; try again afterwards")
}

// each calls take with the commits up to end that belong in the file. It fails if one of their histories is
// damaged.
func (c *logCopy) each(
	ctx context.Context, scanner *eventlog.Scanner, end uint64, tally *eventlog.Tally, take func(*eventlog.Commit) error,
) error {
	for {
		commits, err := scanner.Next(ctx, end)
		if len(commits) == 0 {
			return err
		}
		for _, commit := range commits {
			tally.Add(commit)
			switch {
			case c.erased.drops(commit):
			case commit.Err != nil:
				err = c.refuseUnlessPurged(ctx, commit)
			default:
				err = take(commit)
			}
			if err != nil {
				return err
			}
		}
		if err := c.afterBatch(); err != nil {
			return err
		}
	}
}

// onHeadChecked takes the result of comparing a board with its high-water mark, and decides whether the backup goes on.
func (c *logCopy) onHeadChecked(key eventlog.Key, err error) error {
	switch {
	case err == nil || c.accepted[key] || c.erased.without[idOf(key)]:
		return c.out.keepAlive()
	case refusal.ReasonOf(err) != refusal.Quarantined:
		return err
	case c.acceptShortened:
		c.accepted[key] = true
		return c.out.reportLoss(err.Error() + "; the backup holds what is left of it")
	}
	return refusal.New(refusal.Quarantined,
		"%v; add --accept-shortened to back up what is left of it, or --without %s", err, idOf(key))
}

func idOf(key eventlog.Key) string { return key.BoardID() + key.WorkspaceID() }

// refuseUnlessPurged returns the error for a commit that does not follow the one before. It returns nil if a
// purge made the gap.
func (c *logCopy) refuseUnlessPurged(ctx context.Context, broken *eventlog.Commit) error {
	head, err := c.log.Head(ctx, broken.Key)
	switch {
	case head == nil && err != nil:
		return err
	case err == nil && head != nil && head.Purged && head.StreamSeq != broken.StreamSeq:
		return nil
	}
	return refusal.New(refusal.ReasonOf(broken.Err), "%v; to back up all else, add --without %s", broken.Err, idOf(broken.Key))
}

func (c *logCopy) write(commit *eventlog.Commit) error {
	if c.starts != nil && c.starts[commit.Key] == nil {
		c.starts[commit.Key] = &eventlog.Commit{Mark: commit.Mark, First: commit.First, Purged: commit.Purged}
	}
	c.erased.blank(commit)
	c.files.Add(commit)
	kept, err := commit.ForBackup()
	if err != nil {
		return err
	}
	return c.file.Write(&stored.BackupEntry{Kind: &stored.BackupEntry_Commit{Commit: kept}})
}

// streamWriter is an io.Writer that sends each write as one message.
type streamWriter struct {
	send   func(*boardlogv1.BackupResponse) error
	sentAt time.Time
}

func (w *streamWriter) Write(data []byte) (int, error) {
	w.sentAt = time.Now()
	if err := w.send(&boardlogv1.BackupResponse{Data: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w *streamWriter) keepAlive() (err error) {
	if time.Since(w.sentAt) > keepAliveInterval {
		_, err = w.Write(nil)
	}
	return err
}

func (w *streamWriter) reportLoss(loss string) error {
	return w.send(&boardlogv1.BackupResponse{AcceptedLoss: loss})
}
