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

const cursorFileHelp = `With --cursor-file, each run goes on where the last one stopped; --after, --since and --tail
then only say where the first one starts. The cursor is saved after the events are printed, so a
run that is killed may repeat its last few.`

// maxCursorFileBytes limits how much of a cursor file is read, in case the user names a large file by mistake.
const maxCursorFileBytes = 1 << 10

// cursorFile is the path of a file that holds one cursor. If the path is empty, load and save do nothing.
type cursorFile string

// load returns the saved cursor, or "" if there is none yet. It also writes the file back, so that an
// unwritable file is reported before any events are printed.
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

// explain adds advice on how to recover, if err says that the server cannot resume from the saved cursor.
func (path cursorFile) explain(err error, saved string) error {
	reason := api.RefusalOf(err).GetReason()
	if path == "" || saved == "" || reason != refusal.CursorAhead && reason != refusal.CursorDiverged {
		return err
	}
	return fmt.Errorf("%w\nto start again from the first event, remove %s", err, path)
}
