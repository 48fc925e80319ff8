package backup_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

// mustWarn fails the test unless a restore gives one warning for each text, which ends with that text.
func mustWarn(t *testing.T, dir string, until *time.Time, endings ...string) {
	t.Helper()
	point, err := backup.OpenPoint(t.Context(), storeAt(dir), until)
	if err != nil {
		t.Fatal(err)
	}
	defer point.Close()
	if !slices.EqualFunc(point.Warnings, endings, strings.HasSuffix) {
		t.Fatalf("a restore warns of %q, want %q", point.Warnings, endings)
	}
}

// stalled is a server whose download of one file gives no bytes. It calls onConfirm or onRead when the writer does either.
type stalled struct {
	backup.Source
	fileID            string
	onRead, onConfirm func()
}

func (s stalled) BackupUpload(ctx context.Context, fileID string) (io.ReadCloser, error) {
	content, err := s.Source.BackupUpload(ctx, fileID)
	if fileID != s.fileID || err != nil {
		return content, err
	}
	return stalledFile{content, s.onRead}, nil
}

func (s stalled) ConfirmBackup(context.Context, *boardlogv1.ConfirmBackupRequest) error {
	s.onConfirm()
	return nil
}

type stalledFile struct {
	io.ReadCloser
	onRead func()
}

func (f stalledFile) Read(into []byte) (int, error) {
	if _, err := f.ReadCloser.Read(into[:0]); err != nil {
		return 0, err
	}
	f.onRead()
	return 0, nil
}

func testSlowUpload(t *testing.T, server *servertest.Server, dir string) {
	user := server.Operator
	addTo(t, server, dir)
	fileID := user.Attach(t, "b", "c", "slow", "a slow file")
	follow := func(dir string, onRead, onConfirm func(stop func())) {
		ctx, stop := context.WithTimeout(t.Context(), testenv.Patience)
		defer stop()
		writer := writerTo(t, server, storeAt(dir))
		writer.Source = stalled{writer.Source, fileID, func() { onRead(stop) }, func() { onConfirm(stop) }}
		writer.Interval = 5 * time.Millisecond
		servertest.Must(0, writer.Follow(ctx, func(_ backup.Summary, failure error) {
			if failure != nil {
				t.Error(failure)
			}
		}))
	}
	has := func(key string) bool { return boardsIn(t, dir, nil)["b"][key] != nil }

	// A commit that is made during the copy reaches the backup. The writer is then stopped.
	made := false
	follow(dir, func(stop func()) {
		if !made && has("cards/c/attachments/slow") {
			made = true
			user.Do(t, "b", `{"createCard":{"cardId":"meanwhile","listId":"todo","title":"A card"}}`)
		} else if has("cards/meanwhile") {
			stop()
		}
	}, func(func()) { t.Error("the backup was confirmed without the file") })
	mustMatch(t, has("cards/meanwhile"), true)
	mustWarn(t, dir, nil, "has not finished copying it")

	resumed := copyOf(t, dir)
	mustMatch(t, addTo(t, server, resumed).Files, 1)
	if mustWarn(t, resumed, nil); slices.Contains(objectsIn(resumed), "uploads/"+fileID+".pending") {
		t.Error("the marker is left")
	}

	// An erasure during the copy ends it.
	redacted := false
	follow(dir, func(func()) {
		if !redacted {
			redacted = true
			user.Do(t, "b", `{"redact":{"key":"cards/c/attachments/slow"}}`)
		}
	}, func(stop func()) { stop() })
	if mustWarn(t, dir, nil); strings.Contains(fmt.Sprint(objectsIn(dir)), fileID) {
		t.Errorf("the backup has %q", objectsIn(dir))
	}
}

// An import keeps a file's id if that is free, and anyone can edit an export.
func testReusedID(t *testing.T, server *servertest.Server, dir string) {
	const before, after = "the old bytes", "the new bytes"
	user := server.Operator
	user.NewBoard(t, "first")
	user.Do(t, "first", `{"createCard":{"cardId":"c","listId":"todo","title":"A card"}}`)
	fileID := user.Attach(t, "first", "c", "a", before)
	addTo(t, server, dir)

	client := remote.Dial(remote.Connection{URL: server.URL, Token: user.Token})
	defer client.Close()
	var export bytes.Buffer
	size := archive.Size{OpenFile: func(file *boardlogv1.File) (io.ReadCloser, error) { return client.OpenFile(t.Context(), "first", file) }}
	servertest.Must(0, size.WriteJSON(&export, "first", client.EventsToExport(t.Context(), "first"),
		func([]string) (map[string]string, error) { return map[string]string{}, nil }))
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	edited := strings.NewReplacer(sum(before), sum(after), encoded(before), encoded(after)).Replace(export.String())
	servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "first"}))
	servertest.Must(user.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{BoardId: "second", File: []byte(edited)}))
	user.MustServe(t, "second", fileID, after)

	addTo(t, server, dir)
	if mustWarn(t, dir, nil); holds(dir, before) {
		t.Error("the backup still has the purged file")
	}
}
