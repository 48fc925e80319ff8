package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// Restore restores a backup into a NATS in which boardlog has never run. It checks the whole file before it
// connects. If a restore is interrupted, no server can start on that NATS, and the next Restore starts from the
// beginning. It refuses a backup that holds uploaded files.
func Restore(ctx context.Context, file io.ReadSeeker, into natsconn.Config) (Summary, error) {
	return RestoreWithFiles(ctx, file, into, nil)
}

// RestoreWithFiles is Restore, and puts the backup's uploaded files into a blob store.
func RestoreWithFiles(ctx context.Context, file io.ReadSeeker, into natsconn.Config, blobs blobstore.Store) (Summary, error) {
	summary, err := Check(untilDone{ctx, file})
	if err != nil {
		return Summary{}, err
	}
	if err := prepareFiles(ctx, summary, blobs); err != nil {
		return Summary{}, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return Summary{}, fmt.Errorf("a backup is read twice, so it must be a file and not a pipe: %w", err)
	}
	return summary, restore(ctx, func(take func(*stored.BackupEntry) error) error { return backupfile.Read(file, take) }, into, blobs)
}

// entrySource calls take with each entry of a backup that has been checked.
type entrySource func(take func(*stored.BackupEntry) error) error

func restore(ctx context.Context, each entrySource, into natsconn.Config, blobs blobstore.Store) error {
	conn, err := natsconn.Open(into)
	if err != nil {
		return err
	}
	defer conn.Close()
	log, err := start(ctx, conn)
	if err != nil {
		return err
	}
	if err := fill(ctx, conn, log, each, blobs); err != nil {
		return fmt.Errorf("the restore stopped, and no server will start there until it is run again: %w", err)
	}
	return nil
}

func start(ctx context.Context, conn *natsconn.Conn) (*eventlog.Restoration, error) {
	discardRest := func() error {
		return errors.Join(accounts.Discard(ctx, conn), statestore.Discard(ctx, conn), auditlog.Discard(ctx, conn))
	}
	if err := eventlog.DiscardUnfinished(ctx, conn, discardRest); err != nil {
		return nil, fmt.Errorf("look for an earlier restore in JetStream: %w", err)
	}
	used, err := accounts.Stored(ctx, conn)
	if err != nil {
		return nil, err
	}
	if used {
		return nil, eventlog.ErrNotEmpty
	}
	return eventlog.StartRestore(ctx, conn)
}

func fill(ctx context.Context, conn *natsconn.Conn, log *eventlog.Restoration, each entrySource, blobs blobstore.Store) error {
	users, err := accounts.Open(ctx, conn, nil)
	if err != nil {
		return err
	}
	audit, err := auditlog.Open(ctx, conn, nil)
	if err != nil {
		return err
	}
	state, err := statestore.Open(ctx, conn)
	if err != nil {
		return err
	}
	entries, named, files := state.Batch(), filestore.Inventory{}, filesInto(ctx, blobs)
	defer files.Abort()
	var contents contents
	err = each(func(entry *stored.BackupEntry) error {
		switch commit, err := contents.take(entry); {
		case err != nil:
			return err
		case stateIn(entry) != nil:
			return entries.Add(ctx, statestore.Write{Key: stateIn(entry).GetKey(), Value: stateIn(entry).GetValue()})
		case entry.GetStart() != nil:
			return audit.Restore(ctx, entry.GetAuditEntries())
		case entry.GetFilePiece() != nil:
			return files.Write(entry.GetFilePiece().GetKey(), entry.GetFilePiece().GetValue())
		case commit != nil:
			named.Add(commit)
			return log.Add(ctx, commit)
		}
		// Store the whole log before any user. A node that was left running then accepts no token until the
		// log is complete.
		if err := log.Flush(ctx); err != nil {
			return err
		}
		return users.Restore(ctx, entry)
	})
	if err != nil {
		return err
	}
	if err := errors.Join(files.Finish(), entries.Flush(ctx)); err != nil {
		return err
	}
	if err := filestore.RestoreIndex(ctx, state, named); err != nil {
		return err
	}
	// Otherwise a trial restore would call the receivers of the installation that was backed up.
	if err := consumer.PauseOutbound(ctx, state); err != nil {
		return err
	}
	return log.Finish(ctx)
}

// untilDone lets a long read be interrupted.
type untilDone struct {
	ctx  context.Context
	from io.Reader
}

func (r untilDone) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.from.Read(into)
}
