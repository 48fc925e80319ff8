package e2e

import (
	"errors"
	"testing"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/testenv/s3test"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

func TestOnlyOneWriterCreatesABlob(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		if err := errors.Join(store.Prepare(t.Context()), store.Create(t.Context(), "a/b", []byte("first"))); err != nil {
			t.Fatal(err)
		}
		if err := store.Create(t.Context(), "a/b", []byte("the second")); !errors.Is(err, blobstore.ErrExists) {
			t.Errorf("the second writer got %v", err)
		}
		if info := servertest.Must(store.Stat(t.Context(), "a/b")); info.Size != int64(len("first")) || unfinishedIn(t, location) > 0 {
			t.Errorf("the blob is %+v, or an unfinished write is left", info)
		}
	})
}

func TestAContinuousBackupInS3(t *testing.T) {
	t.Parallel()
	ctx, server, store := t.Context(), servertest.Start(t), openStore(t, s3test.URL(t))
	client := remote.Dial(remote.Connection{URL: server.URL, Token: server.Operator.Token})
	defer client.Close()
	add := func() {
		servertest.Must((&backup.Continuous{Source: client, To: store, Warn: func(err error) { t.Error(err) }}).Add(ctx))
	}
	server.Operator.NewBoard(t, "b")
	add()
	first := keysIn(t, store, "pieces/")
	at := server.Operator.AddCards(t, "b", 1).GetEvents()[0].GetTime().AsTime()
	server.Operator.Do(t, "b", `{"redact":{"key":"lists/todo"}}`)
	add()
	for _, key := range first {
		if _, err := store.Stat(ctx, key); !errors.Is(err, blobstore.ErrNotFound) {
			t.Errorf("%s has outlasted a redaction: %v", key, err)
		}
	}
	point := servertest.Must(backup.OpenPoint(ctx, store, &at))
	defer point.Close()
	if want := len(server.Operator.History(t, "b", "")) - 1; point.Summary.Events != uint64(want) {
		t.Errorf("the backup has %+v, want %d events", point.Summary, want)
	}
}
