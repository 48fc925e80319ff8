package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/formats/peoplemap"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

func readMap(path string) ([]*boardlogv1.TrelloPerson, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--map: %w; --write-map writes a file to fill in", err)
	}
	defer file.Close()
	people, err := peoplemap.Read(file)
	if err != nil {
		return nil, fmt.Errorf("--map %s: %w", path, err)
	}
	return people, nil
}

// writeMap writes everyone in some exports to a new file. It needs no server.
func (a *app) writeMap(path string, exports []string) error {
	var people []trello.Person
	for _, export := range exports {
		err := a.withFile(export, func(file io.Reader) error {
			found, err := remote.ReadTrello(file, trello.People)
			people = append(people, found...)
			return err
		})
		if err != nil {
			return fmt.Errorf("read %s: %w", export, err)
		}
	}
	slices.SortStableFunc(people, func(a, b trello.Person) int {
		return strings.Compare(strings.ToLower(a.Username), strings.ToLower(b.Username))
	})
	people = slices.CompactFunc(people, func(a, b trello.Person) bool { return strings.EqualFold(a.Username, b.Username) })
	if path == "-" {
		return peoplemap.Write(a.out, people)
	}
	var content bytes.Buffer
	if err := peoplemap.Write(&content, people); err != nil {
		return err
	}
	if err := writeNewFile(path, content.Bytes()); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may hold addresses that you have filled in; give --write-map another name", path)
	} else if err != nil {
		return err
	}
	return a.print(map[string]any{"file": path, "people": len(people)},
		"Wrote %s to %s. Fill in the column \"email\", and import with --map.\n", terminal.Count(len(people), "user name"), terminal.Clean(path))
}

func writeNewFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
