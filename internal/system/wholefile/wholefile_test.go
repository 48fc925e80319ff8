package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestWrite(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	write := func(path, text string, outcome error) error {
		return Write(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, outcome)
		})
	}
	if err := errors.Join(write(path, "first", nil), write(path, "second", nil), os.Symlink(path, path+".link")); err != nil {
		t.Fatal(err)
	}
	if err := write(path, "half", io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed write gave %v", err)
	}
	if err := write(path+".link", "third", nil); err == nil {
		t.Error("a link was replaced")
	}
	text, _ := os.ReadFile(path)
	left, _ := os.ReadDir(dir)
	if string(text) != "second" || len(left) != 2 {
		t.Errorf("the file holds %q, and the directory %v", text, left)
	}
}
