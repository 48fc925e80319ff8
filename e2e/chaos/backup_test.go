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

// leastRest is the shortest time between two backups. The rest grows with the run, so a long run keeps only a few.
const leastRest = 15 * time.Second

// backups takes one backup at a time. Each must fail, or hold every write acknowledged before it began.
type backups struct {
	t    *testing.T
	work *load
	sdk  *client.Client

	// busy is held during a backup, and guards the rest.
	busy               sync.Mutex
	firstAt, restUntil time.Time
	begun, failed      int
	taken              []takenBackup
}

type takenBackup struct {
	name         string
	file         []byte
	acknowledged []write
}

// offer starts a backup, unless one is under way or has just been taken.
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
	b.t.Logf("%d backups begun during faults: %d failed", b.begun, b.failed)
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
	if len(b.taken) == 0 {
		b.firstAt = began
	}
	name := fmt.Sprintf("backup %d of %s", b.begun, began.Format(time.TimeOnly))
	b.taken = append(b.taken, takenBackup{name, file, acknowledged})
	b.restUntil = time.Now().Add(max(leastRest, time.Since(b.firstAt)/4))
	return nil
}

// mustBeWhole restores each backup. Call it once the load has stopped, or a restored server may be too starved to start.
func (b *backups) mustBeWhole() {
	for _, taken := range b.taken {
		b.t.Run(taken.name, func(t *testing.T) { mustRestoreWhole(t, taken.file, b.work.token, taken.acknowledged) })
	}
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
