//go:build cluster

package chaos_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// A check takes longer as the log grows. A rest of so many times its length keeps the checks from
// starving the cluster.
const restPerCheck = 3

// backups takes one backup at a time. Each must fail, or hold every write acknowledged before it began.
type backups struct {
	t    *testing.T
	work *load
	sdk  *client.Client

	// busy is held during a backup and its check, and guards the rest.
	busy                 sync.Mutex
	restUntil            time.Time
	begun, whole, failed int
}

// offer starts a backup, unless one is under way or has just been checked.
func (b *backups) offer() {
	if !b.busy.TryLock() {
		return
	}
	go func() {
		defer b.busy.Unlock()
		if time.Now().After(b.restUntil) {
			_ = b.take() // It may fail during a fault.
		}
	}()
}

func (b *backups) wait() {
	b.busy.Lock()
	defer b.busy.Unlock()
}

// finish logs the counts. A last backup, with no fault, must succeed.
func (b *backups) finish() {
	b.busy.Lock()
	defer b.busy.Unlock()
	b.t.Logf("%d backups begun during faults: %d failed, and %d were restored and found whole", b.begun, b.failed, b.whole)
	b.work.awaitReadable()
	must(b.t, b.take())
}

func (b *backups) take() error {
	b.begun++
	began, acknowledged := time.Now(), b.work.answered()
	file, err := b.download()
	if err != nil {
		b.failed++
		b.work.reader.note("Backup", err)
		b.t.Logf("%s backup %d failed: %.200v", began.Format(time.TimeOnly), b.begun, err)
		return err
	}
	downloaded := time.Now()
	name := fmt.Sprintf("backup %d of %s", b.begun, began.Format(time.TimeOnly))
	if b.t.Run(name, func(t *testing.T) { mustRestoreWhole(t, file, b.work.token, acknowledged) }) {
		b.whole++
	}
	b.restUntil = time.Now().Add(restPerCheck * time.Since(downloaded))
	return nil
}

func (b *backups) download() (file []byte, err error) {
	ctx, cancel := context.WithTimeout(b.work.ctx, 2*time.Minute)
	defer cancel()
	stream, err := b.sdk.Backup.Backup(ctx, new(boardlogv1.BackupRequest))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for {
		piece, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err != nil {
			return nil, err
		}
		file = append(file, piece.GetData()...)
	}
}

// mustRestoreWhole serves a backup from a new data directory, and reads it with the cluster's token.
func mustRestoreWhole(t *testing.T, file []byte, token string, acknowledged []write) {
	dir, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	_, err := backup.Restore(t.Context(), bytes.NewReader(file), natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: quiet})
	must(t, err)
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.DataDir, config.Logger = dir, quiet }))
	user, found := servertest.Dial(t, server.URL, token), findings{}
	for _, board := range boards {
		matchWrites(found, acknowledged, board, user.History(t, board, ""))
	}
	found.report(t)
}
