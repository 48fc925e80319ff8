package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/wholefile"
)

const cursorFileHelp = `With --cursor-file, each run goes on where the last one stopped; --after and --since then only
say where the first one starts. The cursor is saved after the events are printed, so a run that
is killed may repeat its last few.`

// maxCursorFileBytes keeps a large file that was named by mistake from being read.
const maxCursorFileBytes = 1 << 10

// cursorFile is the path of a file that holds one cursor. The empty path holds and keeps nothing.
type cursorFile string

// load returns the saved cursor, or "" if there is none yet. It fails now if saving would fail
// later, when events have been printed already.
func (path cursorFile) load() (string, error) {
	if path == "" {
		return "", nil
	}
	cursor, err := path.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if _, err := api.ParseCursor(cursor); err != nil {
		return "", fmt.Errorf("%s holds no cursor, so it is left alone: give --cursor-file a file of its own", path)
	}
	return cursor, path.save(cursor)
}

func (path cursorFile) read() (string, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxCursorFileBytes))
	return strings.TrimSpace(string(text)), err
}

func (path cursorFile) save(cursor string) error {
	if path == "" {
		return nil
	}
	return wholefile.Write(string(path), func(w io.Writer) error {
		_, err := fmt.Fprintln(w, cursor)
		return err
	})
}

// explain adds the next step to a refusal of a cursor that came from the file.
func (path cursorFile) explain(err error, saved string) error {
	reason := api.RefusalOf(err).GetReason()
	if path == "" || saved == "" || reason != refusal.CursorAhead && reason != refusal.CursorDiverged {
		return err
	}
	return fmt.Errorf("%w\nto start again from the first event, remove %s", err, path)
}
