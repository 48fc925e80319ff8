package backup_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

func storeAt(dir string) blobstore.Store { return servertest.Must(blobstore.Open(dir)) }

// writerTo returns a new run of `backup --to`. Its pieces are small, so that a little data makes several.
func writerTo(t *testing.T, server *servertest.Server, to blobstore.Store) *backup.Continuous {
	client := remote.Dial(remote.Connection{URL: server.URL, Token: server.Operator.Token})
	t.Cleanup(client.Close)
	return &backup.Continuous{Source: client, To: to, PieceBytes: 4 << 10, Warn: func(err error) { t.Log(err) }}
}

func addTo(t *testing.T, server *servertest.Server, dir string) backup.Summary {
	t.Helper()
	added, err := writerTo(t, server, storeAt(dir)).Add(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return added
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	servertest.Must(0, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// objectsIn returns the path below dir of every file there, including unfinished ones.
func objectsIn(dir string) []string { return servertest.Must(fs.Glob(os.DirFS(dir), "*/*")) }

// holds reports whether any file of a backup has a text, compressed or not.
func holds(dir, text string) bool {
	for _, object := range objectsIn(dir) {
		content := servertest.Must(os.ReadFile(filepath.Join(dir, object)))
		if strings.HasPrefix(string(content), "boardlog backup 1\n") {
			content = inflate(content)
		}
		if strings.Contains(string(content), text) {
			return true
		}
	}
	return false
}

// boardsIn returns the boards that a restore would give. A purged board has no records.
func boardsIn(t *testing.T, dir string, until *time.Time) map[string]servertest.Records {
	t.Helper()
	point, err := backup.OpenPoint(t.Context(), storeAt(dir), until)
	if err != nil {
		t.Fatal(err)
	}
	defer point.Close()
	boards := map[string]servertest.Records{}
	servertest.Must(0, point.Each(t.Context(), func(entry *stored.BackupEntry) error {
		if boardID := eventlog.Key(entry.GetCommit().GetKey()).BoardID(); boardID != "" {
			if boards[boardID] == nil {
				boards[boardID] = servertest.Records{}
			}
			boards[boardID].Apply(servertest.Must(eventlog.FromBackup(entry.GetCommit())).Events...)
		}
		return nil
	}))
	return boards
}

func restoredFrom(t *testing.T, dir string, until *time.Time) *servertest.Server {
	point, dataDir := servertest.Must(backup.OpenPoint(t.Context(), storeAt(dir), until)), t.TempDir()
	defer point.Close()
	servertest.Must(0, point.Restore(t.Context(), into(t, dataDir), storeAt(filepath.Join(dataDir, "files"))))
	return serveFrom(t, dataDir)
}

// interrupted is a store that asks before each change whether to make it.
type interrupted struct {
	blobstore.Store
	before func(key string) error
}

var errKilled = errors.New("killed")

func (s interrupted) Put(ctx context.Context, key string, content io.Reader) error {
	if err := s.before(key); err != nil {
		return err
	}
	return s.Store.Put(ctx, key, content)
}

func (s interrupted) Create(ctx context.Context, key string, content []byte) error {
	if err := s.before(key); err != nil {
		return err
	}
	return s.Store.Create(ctx, key, content)
}

func (s interrupted) Delete(ctx context.Context, key string) error {
	if err := s.before(key); err != nil {
		return err
	}
	return s.Store.Delete(ctx, key)
}
