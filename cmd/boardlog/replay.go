package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/readmodel/search"
)

type replayFlags struct {
	after, cursorFile, card, actor, since, until string
	workspace, request                           string
	types                                        []string
	follow, all, skipImported                    bool
	// tail is nil without --tail.
	tail *uint32
}

const feedHelp = `With --workspace or --all instead of a board, it prints the events of every board that you may
see, in the order in which they were stored, and those of your workspaces, such as changes of
members. Cursors are then positions in the whole log, --card selects every card with that id or
title, and each line of JSON also has boardId, workspaceId and position.`

func (f replayFlags) check(oneBoard bool) error {
	switch {
	case !oneBoard && !f.all && f.workspace == "":
		return usagef("BOARD is missing; for many boards, give --workspace or --all")
	case oneBoard && (f.all || f.workspace != ""), f.all && f.workspace != "":
		return usagef("give only one of BOARD, --workspace and --all")
	case oneBoard && f.skipImported:
		return usagef("--skip-imported needs --workspace or --all")
	case f.follow && f.until != "":
		return usagef("--follow never ends, so it cannot go with --until")
	}
	return nil
}

// resume replaces the starting point with the one in the cursor file, if there is one, and returns that.
func (f *replayFlags) resume() (saved string, err error) {
	if saved, err = cursorFile(f.cursorFile).load(); saved != "" {
		f.after, f.since, f.tail = saved, "", nil
	}
	return saved, err
}

func (a *app) replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay [BOARD]",
		Short: "Print a board's history, and what happens next",
		Long: "Print a board's events, one a line, oldest first. It works while MongoDB is down.\n\n" +
			feedHelp + "\n\n" + cursorFileHelp + "\n\n" + timesHelp,
		Example: `  boardlog replay sample --follow
  boardlog replay sample --after 12 --json
  boardlog replay sample --cursor-file sample.cursor --json
  boardlog replay sample --card "Start the server" --type card.moved
  boardlog replay sample --actor me --since yesterday --until today
  boardlog replay --all --type card.deleted --tail 20
  boardlog replay --all --type card.moved --since now --follow --json`,
	}
	var f replayFlags
	flags := command.Flags()
	flags.StringVar(&f.after, "after", "", "start after this `cursor`, or this event's number")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on printing events as they happen, across restarts of the server")
	flags.StringVar(&f.cursorFile, "cursor-file", "", "resume from the cursor in this `file`, and keep it up to date")
	flags.StringVar(&f.workspace, "workspace", "", "instead of one board, all that you may see in this `workspace`")
	flags.BoolVar(&f.all, "all", false, "instead of one board, all that you may see")
	flags.BoolVar(&f.skipImported, "skip-imported", false, "with many boards, leave out the events that an import or a copy made")
	flags.StringVar(&f.card, "card", "", "only events about the card with this id or `title`, even if it has been deleted")
	flags.StringVar(&f.request, "request", "", "only the events of the request with this `id`")
	tail := flags.Uint32("tail", 0, "start with the last `N` events that match")
	flags.StringVar(&f.actor, "actor", "", "only what this `user` did: an id, a name, an e-mail address or me")
	flags.StringSliceVar(&f.types, "type", nil, "only these `types`, such as card.moved, or comment for all of its kind")
	flags.StringVar(&f.since, "since", "", "only events from the start of this `time`")
	flags.StringVar(&f.until, "until", "", "only events up to the end of this `time`")
	cobra.CheckErr(
		command.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(schema.EventTypes(), cobra.ShellCompDirectiveNoFileComp)),
	)
	command.PreRunE = func(_ *cobra.Command, args []string) error { return f.check(len(args) > 0) }
	return a.calling(a.withZone(command, boardsZone), func(ctx context.Context, args []string) (err error) {
		if flags.Changed("tail") {
			f.tail = tail
		}
		if len(args) == 0 {
			err = a.replayFeed(ctx, f)
		} else {
			err = a.replay(ctx, args[0], f)
		}
		if f.follow && ctx.Err() != nil {
			return nil // An interrupt is the normal way to stop --follow.
		}
		return err
	})
}

func (a *app) replay(ctx context.Context, boardRef string, f replayFlags) error {
	on, err := a.findBoard(ctx, boardRef)
	if err != nil {
		return err
	}
	bookmark := cursorFile(f.cursorFile)
	saved, err := f.resume()
	if err != nil {
		return err
	}
	filter, err := a.replayFilter(ctx, on, f)
	if err != nil {
		return err
	}
	if f.tail != nil {
		if f.after, err = a.boardTail(ctx, on.ID, f, filter); err != nil {
			return err
		}
	}
	request := &boardlogv1.ReplayRequest{BoardId: on.ID, After: f.after}
	if f.after == "" && f.since != "" {
		request.SinceTime = timestamppb.New(filter.Since)
	}
	printer := a.eventPrinter(on, filter)
	for page, err := range a.client.History(ctx, request) {
		if err != nil {
			return bookmark.explain(err, saved)
		}
		if err := printer.printAndMark(page.GetEvents(), page.GetCursor(), bookmark); err != nil {
			return err
		}
		if f.follow { // One page is enough to validate the starting point and to turn --since into a cursor.
			return bookmark.explain(a.follow(ctx, on.ID, page.GetCursor(), printer, bookmark), page.GetCursor())
		}
		if printer.passed {
			break
		}
	}
	if printer.printed == 0 && !a.json && bookmark == "" {
		a.note("No events match.")
	}
	return nil
}

// follow prints a board's events after a cursor, until ctx ends or the server refuses permanently.
func (a *app) follow(ctx context.Context, boardID, after string, printer *eventPrinter, bookmark cursorFile) error {
	follower, err := a.client.Follower(a.outageNotes())
	if err != nil {
		return err
	}
	for events, err := range follower.Batches(ctx, boardID, after) {
		if err == nil {
			err = printer.printAndMark(events, api.CursorAfter(events[len(events)-1]).String(), bookmark)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// outageNotes returns a status callback that prints one message when the connection to the server is lost, and
// one when it is restored.
func (a *app) outageNotes() func(string, client.Status) {
	wasAway := false
	return func(_ string, status client.Status) {
		away := status.Err != nil
		if a.json || status.State == client.Stopped || away == wasAway {
			return
		}
		wasAway = away
		if away {
			a.note("Lost the server at %s; trying again.", a.connection.URL)
		} else {
			a.note("The server is back.")
		}
	}
}

func (a *app) replayFilter(ctx context.Context, on target, f replayFlags) (terminal.Filter, error) {
	times, err := parseRange(timeFlag{"--since", f.since}, timeFlag{"--until", f.until}, on.now())
	filter := terminal.Filter{Types: f.types, RequestID: f.request, Since: times.from.First, Until: times.until.Last}
	if err != nil {
		return filter, err
	}
	if on.ID == "" && times.dependsOnZone() && !a.json {
		a.noteRange("Events", times)
	}
	for _, name := range f.types {
		if !schema.KnownType(name) {
			a.note("This build knows no event type %q; a newer server may. It knows: %s.", name, strings.Join(schema.EventTypes(), ", "))
		}
	}
	if f.card != "" {
		if filter.CardID, err = a.client.FindCardEver(ctx, on.ID, f.card); err != nil {
			return filter, err
		}
	}
	isID := api.ValidID(f.actor) && strings.HasPrefix(f.actor, board.UserIDPrefix)
	if f.actor == remote.Me || strings.Contains(f.actor, "@") || isID {
		actorID, err := a.client.FindUser(ctx, f.actor)
		filter.Actor = a.client.SameUser(ctx, actorID, func(err error) {
			a.note("Events of an account that was merged into this user may be missing: %s", terminal.Clean(err.Error()))
		})
		return filter, err
	}
	if f.actor != "" {
		// Compare each actor's name. Looking up the name's id would need the list of users, which ordinary
		// users may not read.
		name := search.NameKey(f.actor)
		filter.Actor = func(userID string) bool {
			return userID == f.actor || name != "" && search.NameKey(on.names.User(userID)) == name
		}
	}
	return filter, nil
}

// eventPrinter prints the events of one board that pass a filter.
type eventPrinter struct {
	*app
	filter   terminal.Filter
	narrator *terminal.Narrator
	printed  int
	// passed is true once an event is later than --until, so no later event can match the filter.
	passed bool
}

func (a *app) eventPrinter(on target, filter terminal.Filter) *eventPrinter {
	return &eventPrinter{app: a, filter: filter, narrator: terminal.NewNarrator(on.names)}
}

func (p *eventPrinter) print(events []*boardlogv1.Event) error {
	for _, event := range events {
		p.passed = p.filter.Passed(event)
		if !p.filter.Match(event) {
			p.narrator.Skip(event)
			continue
		}
		p.printed++
		if !p.json {
			fmt.Fprintln(p.out, p.narrator.Line(event))
		} else if err := p.printJSON(event); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

// printAndMark prints events, and only then saves cursor, which points at their end. If some events are later
// than --until, it saves the cursor just before them instead, so that the next run prints them.
func (p *eventPrinter) printAndMark(events []*boardlogv1.Event, cursor string, bookmark cursorFile) error {
	if err := p.print(events); err != nil {
		return err
	}
	switch late := slices.IndexFunc(events, p.filter.Passed); {
	case late == 0:
		return nil
	case late > 0:
		cursor = api.CursorAfter(events[late-1]).String()
	}
	return bookmark.save(cursor)
}
