package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/formats/peoplemap"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

func (a *app) importTrelloCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trello FILE [FILE...]",
		Short: "Make a board from Trello's JSON export",
		Example: `  boardlog import trello export.json
  boardlog import trello export.json --id roadmap --tz Europe/Berlin --json
  boardlog import trello roadmap.json support.json --write-map people.csv
  boardlog import trello roadmap.json support.json --map people.csv`,
	}
	flags := command.Flags()
	mapPath := flags.String("map", "", "a CSV `file` from Trello user name to e-mail address; those people get their cards, comments and history")
	roles := flags.Bool("roles", true, "give the people in --map their Trello roles on the board or, with =false, no access")
	templatePath := flags.String("write-map", "", "import nothing, but write the people of the exports to this CSV `file`, to fill in for --map")
	command.MarkFlagsMutuallyExclusive("map", "write-map")

	var people remote.People
	importAll := a.importing(command, "UTC", func(ctx context.Context, u upload) (imported, error) {
		return a.client.ImportTrello(ctx, u.file, u.to, people)
	})
	return a.local(command, func(ctx context.Context, paths []string) (err error) {
		switch {
		case flags.Changed("write-map"):
			return a.writeMap(*templatePath, paths)
		case flags.Changed("map"):
			if people.Map, err = readMap(*mapPath); err != nil {
				return err
			}
			people.WithoutRoles = !*roles
		case flags.Changed("roles"):
			return usagef("--roles needs --map")
		}
		if err := a.dial(command); err != nil {
			return err
		}
		return importAll(ctx, paths)
	})
}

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
			found, err := remote.TrelloPeople(file)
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
