// Package backup copies a running installation into one file, and restores such a file into an
// empty one. The file holds the log up to one point, which splits no request, without the text
// that was redacted or purged before the backup began. Every commit keeps its cursor and position.
package backup

import (
	"context"
	"io"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// pulse is the longest silence on a backup's stream, so that no proxy takes it for dead.
	pulse = 5 * time.Second
	// maxRounds bounds how often purges can move a backup's end. Each round is shorter than the last.
	maxRounds = 20
)

// Service implements BackupService.
type Service struct {
	Log   *eventlog.Log
	Users *accounts.Store
}

// Backup implements BackupService.
func (s Service) Backup(ctx context.Context, request *boardlogv1.BackupRequest, stream boardlogv1connect.BackupServiceBackupServerStream) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	for _, id := range request.GetWithout() {
		if err := s.requireHistory(ctx, id); err != nil {
			return err
		}
	}
	out := &pieces{stream: stream}
	return s.write(ctx, out, request, out.keepAlive)
}

// requireHistory refuses an id that names nothing, or a typo would put in the file what was meant
// to stay out. A history that is broken, or wholly lost, still counts.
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

// write calls working after each batch of commits, each head and each user that it has read.
func (s Service) write(ctx context.Context, to io.Writer, request *boardlogv1.BackupRequest, working func() error) error {
	file := backupfile.NewWriter(to)
	if err := file.Write(&stored.BackupEntry{Kind: &stored.BackupEntry_Start{Start: timestamppb.Now()}}); err != nil {
		return err
	}
	log := &logCopy{log: s.Log, file: file, working: working, erased: newErasures(request.GetWithout()), acceptShortened: request.GetAcceptShortened()}
	if !log.acceptShortened {
		if err := s.Log.CheckHeads(ctx, log.judgeHead); err != nil {
			return err
		}
	}
	if err := log.run(ctx); err != nil {
		return err
	}
	writeUser := func(entry *stored.BackupEntry) error {
		if err := file.Write(entry); err != nil {
			return err
		}
		return working()
	}
	// Users come after the log, so that everyone whom it names is among them.
	if err := s.Users.Backup(ctx, request.GetAcceptShortened(), writeUser); err != nil {
		return err
	}
	return file.Finish()
}

// logCopy reads the log twice: for what is erased, and then to write the rest. It loads no board,
// so it leaves the cache alone.
type logCopy struct {
	log     *eventlog.Log
	file    *backupfile.Writer
	working func() error
	erased  *erasures
	// acceptShortened lets a board pass that has lost its last commits.
	acceptShortened bool
	// written counts what the copy has gone through, also if it was left out.
	written eventlog.Tally
}

// run stops at an end that no purge has come after. A later purge may have taken commits from
// under the copy, and only its tombstone would explain their absence.
func (c *logCopy) run(ctx context.Context) error {
	survey, writing := c.log.Scan(0), c.log.Scan(0)
	var logID string
	for round := range maxRounds {
		end, err := c.log.WholeEnd(ctx)
		if err != nil {
			return err
		}
		if round == 0 {
			logID = c.log.ID()
		} else if c.log.ID() != logID {
			return refusal.New(refusal.Unavailable, "the log was replaced during the backup; try again")
		}
		purged := len(c.erased.purged)
		if err := c.each(ctx, survey, end, new(eventlog.Tally), c.erased.note); err != nil {
			return err
		}
		if round > 0 && len(c.erased.purged) == purged {
			return c.log.Reconcile(ctx, &c.written, c.judgeHead)
		}
		if err := c.each(ctx, writing, end, &c.written, c.write); err != nil {
			return err
		}
	}
	return refusal.New(refusal.Busy, "boards are being purged faster than the backup can follow; try again afterwards")
}

// each gives take the commits up to end that belong in the file, and fails at a break among them.
func (c *logCopy) each(ctx context.Context, scanner *eventlog.Scanner, end uint64, tally *eventlog.Tally, take func(*eventlog.Commit) error) error {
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
				err = c.explain(ctx, commit)
			default:
				err = take(commit)
			}
			if err != nil {
				return err
			}
		}
		if err := c.working(); err != nil {
			return err
		}
	}
}

func (c *logCopy) judgeHead(key eventlog.Key, err error) error {
	switch {
	case err == nil || c.acceptShortened || c.erased.without[idOf(key)]:
		return c.working()
	case refusal.ReasonOf(err) == refusal.Quarantined:
		return refusal.New(refusal.Quarantined, "%v; add --accept-shortened to back up what is left of it, or --without %s", err, idOf(key))
	}
	return err
}

func idOf(key eventlog.Key) string { return key.BoardID() + key.WorkspaceID() }

// explain returns nil for a break that a purge has made.
func (c *logCopy) explain(ctx context.Context, broken *eventlog.Commit) error {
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
	c.erased.blank(commit)
	kept, err := commit.ForBackup()
	if err != nil {
		return err
	}
	return c.file.Write(&stored.BackupEntry{Kind: &stored.BackupEntry_Commit{Commit: kept}})
}

// pieces sends what is written to it.
type pieces struct {
	stream boardlogv1connect.BackupServiceBackupServerStream
	sentAt time.Time
}

func (p *pieces) Write(data []byte) (int, error) {
	p.sentAt = time.Now()
	if err := p.stream.Send(&boardlogv1.BackupResponse{Data: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (p *pieces) keepAlive() (err error) {
	if time.Since(p.sentAt) > pulse {
		_, err = p.Write(nil)
	}
	return err
}
