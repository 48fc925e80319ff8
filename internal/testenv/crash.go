package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// AfterCrash simulates a crash of the idle embedded NATS server in dir. It copies the server's files, removes
// the indexes that a clean shutdown would update, and returns a connection to a new server on the copy.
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
