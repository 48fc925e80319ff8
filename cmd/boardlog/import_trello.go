package main

import (
	"bytes"
	"context"
	"io"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

type trelloFlags struct {
	mapPath, templatePath, visibility string
	roles, dryRun, listUploads        bool
	uploads                           uploadFlags
}

func (a *app) importTrelloCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trello FILE [FILE...]",
		Short: "Make a board from Trello's JSON export",
		Example: `  boardlog import trello export.json
  boardlog import trello export.json --id roadmap --tz Europe/Berlin --json
  boardlog import trello roadmap.json support.json --write-map people.csv
  boardlog import trello roadmap.json support.json --map people.csv --dry-run
  boardlog import trello roadmap.json --workspace Team --visibility workspace
  boardlog import trello roadmap.json --download --uploads saved`,
	}
	var f trelloFlags
	flags := command.Flags()
	flags.StringVar(&f.mapPath, "map", "",
		"a CSV `file` from Trello user name to e-mail address; those people get their cards, comments and history")
	flags.BoolVar(&f.roles, "roles", true, "give the people in --map their Trello roles on the board or, with =false, no access")
	flags.StringVar(&f.templatePath, "write-map", "",
		"import nothing, but write the people of the exports to this CSV `file`, to fill in for --map")
	flags.StringVar(&f.visibility, "visibility", "", "who sees the board: only its members, or its workspace too (`private|workspace`)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the files and print the report, but store and download nothing")
	flags.BoolVar(&f.listUploads, "list-uploads", false, "import nothing, but list the files that were uploaded to the cards")
	f.uploads.register(flags)
	command.MarkFlagsMutuallyExclusive("map", "write-map", "list-uploads")

	var options *boardlogv1.ImportTrelloRequest
	var source *uploadSource
	importAll := a.importing(command, "UTC", func(ctx context.Context, u upload) (imported, error) {
		if source == nil {
			return a.client.ImportTrello(ctx, u.file, u.to, options)
		}
		var content bytes.Buffer
		board, err := a.client.ImportTrello(ctx, io.TeeReader(u.file, &content), u.to, options)
		if err != nil {
			return nil, err
		}
		uploads, err := remote.ReadTrello(&content, trello.Uploads)
		if err != nil {
			return nil, err
		}
		return a.bringUploads(ctx, board, uploads, source), nil
	})
	command.Long += "\n\n" + uploadsHelp
	return a.local(command, func(ctx context.Context, paths []string) (err error) {
		switch {
		case flags.Changed("write-map"):
			return a.writeMap(f.templatePath, paths)
		case f.listUploads:
			return a.listUploads(paths)
		}
		if options, err = f.options(command); err != nil {
			return err
		}
		if source, err = a.openUploads(f.uploads, f.dryRun); err != nil {
			return err
		}
		defer source.close()
		if err := a.dial(command); err != nil {
			return err
		}
		return importAll(ctx, paths)
	})
}

// options returns the fields of the request that are the same for each file.
func (f *trelloFlags) options(command *cobra.Command) (options *boardlogv1.ImportTrelloRequest, err error) {
	options = &boardlogv1.ImportTrelloRequest{DryRun: f.dryRun, WithoutRoles: !f.roles}
	if command.Flags().Changed("visibility") {
		if options.Visibility, err = enumOf[boardlogv1.Visibility]("--visibility", f.visibility, boardlogv1.Visibility_name); err != nil {
			return nil, err
		}
	}
	switch {
	case command.Flags().Changed("map"):
		options.People, err = readMap(f.mapPath)
	case command.Flags().Changed("roles"):
		err = usagef("--roles needs --map")
	}
	return options, err
}
