package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// AfterCrash returns a connection to what a kill would leave of an idle embedded NATS in dir: its
// blocks, without the indexes that a clean stop brings up to date.
func AfterCrash(t testing.TB, dir string) *natsconn.Conn {
	t.Helper()
	left := t.TempDir()
	if err := os.CopyFS(left, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	indexes, _ := filepath.Glob(filepath.Join(left, "jetstream/*/streams/*/msgs/index.db"))
	for _, index := range indexes {
		if err := os.Remove(index); err != nil {
			t.Fatal(err)
		}
	}
	return Connect(t, natsconn.Config{Dir: left})
}
