package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/readmodel/search"
)

const (
	defaultWidth = 120
	boardsZone   = "the board's"
	timesHelp    = `A time is 2026-03-01, "2026-03-01 14:30", 2026-03-01T14:30:00+01:00, today, yesterday,
tomorrow, how long ago (90m, 2h, 3d, "1 week ago") or how far ahead (+3d).`
)

func (a *app) boardsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "boards",
		Short: "List the boards that you may see",
		Example: `  boardlog boards
  boardlog boards --workspace Platform --archived=false`,
	}
	workspace := command.Flags().String("workspace", "", "only the boards of this `workspace`")
	archived := command.Flags().Bool("archived", false, "only archived boards or, with =false, only the others")
	return a.calling(a.withZone(command, "each board's"), func(ctx context.Context, _ []string) (err error) {
		if _, err := a.zone(""); err != nil {
			return err
		}
		request := &boardlogv1.ListBoardsRequest{PageSize: 500}
		if command.Flags().Changed("archived") {
			request.Archived = archived
		}
		if request.WorkspaceId, err = a.client.FindWorkspace(ctx, *workspace); err != nil {
			return err
		}
		incomplete := false
		boardsOf := func(page *boardlogv1.ListBoardsResponse) []*boardlogv1.BoardView {
			incomplete = incomplete || page.GetIncomplete()
			return page.GetBoards()
		}
		boards, err := remote.All(ctx, a.client.Query.ListBoards, request, &request.PageToken, boardsOf)
		if err != nil {
			return err
		}
		if incomplete {
			defer a.note(incompleteNote)
		}
		sortByName(boards)
		header := []string{"ID", "NAME", "CARDS", "ROLE", "LAST CHANGE", ""}
		return printList(a, "boards", boards, header, func(board *boardlogv1.BoardView) []string {
			zone, _ := a.zone(board.GetTimeZone()) // A time zone that this build doesn't know is shown as UTC.
			return []string{
				board.GetId(), board.GetName(), fmt.Sprint(board.GetVisibleCardCount()), terminal.Word(board.GetRole()),
				terminal.Time(board.GetLastActivityAt(), cmp.Or(zone, time.UTC)), wordIf(board.GetArchived(), "archived"),
			}
		})
	})
}

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show BOARD",
		Short: "Draw a board as columns, now or at a past point",
		Long:  "Draw a board as columns, now or at a past point. With --json, print all of its records.\n\n" + timesHelp,
		Example: `  boardlog show sample --ids
  boardlog show "Sample board" --at 12
  boardlog show sample --at "2026-03-01 14:30" --tz Europe/Berlin`,
	}
	var layout terminal.Layout
	at := command.Flags().String("at", "", "just after this event's number, or at this time (`SEQ|TIME`)")
	command.Flags().BoolVar(&layout.Archived, "archived", false, "also draw archived lists and cards")
	command.Flags().BoolVar(&layout.IDs, "ids", false, "add the ids of lists and cards")
	withData := command.Flags().Bool("app-data", false, "also list the application data of the board and its cards")
	command.Flags().IntVar(&layout.Width, "width", 0, "how many `cells` wide to draw (default the terminal's width)")
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, _ []string) error {
		point, err := on.point("--at", *at)
		if err != nil {
			return err
		}
		request := &boardlogv1.GetBoardRequest{BoardId: on.ID}
		if point.Seq != nil {
			request.At = &boardlogv1.GetBoardRequest_AtSeq{AtSeq: *point.Seq}
		} else if point.Time != nil {
			request.At = &boardlogv1.GetBoardRequest_AtTime{AtTime: point.Time}
		}
		whole, err := a.client.Records(ctx, request)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(whole)
		}
		state := remote.StateOf(whole)
		if state.Board() == nil {
			return a.print(nil, "Board %s did not exist yet.\n", on)
		}
		if *at == "" {
			// The marks are only for display, and an older server does not have this call.
			departed, _ := a.client.Query.ListDepartedAssignees(ctx, &boardlogv1.ListDepartedAssigneesRequest{BoardId: on.ID})
			layout.Departed = departed.GetUserIds()
		}
		on.Name, layout.Width = state.Board().GetName(), cmp.Or(layout.Width, a.width())
		drawn := terminal.Columns(state, on.names, layout)
		if *withData {
			drawn += terminal.ApplicationData(state, on.names)
		}
		return a.print(nil, "%s%s\nAt event %d, %s. Times are in %s.\n\n%s", on, wordIf(state.Board().GetArchived(), ", archived"),
			state.Seq(), terminal.Time(whole.GetTime(), on.names.Zone), on.names.Zone, drawn)
	})
}

func (a *app) diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diff BOARD FROM [TO]",
		Short: "Show what differs between two points of a board's history",
		Long: "Show what differs between two points of a board's history. Each point is an event's\n" +
			"number or a time. TO is the present unless you give it.\n\n" + timesHelp,
		Example: `  boardlog diff sample 12
  boardlog diff sample 12 18
  boardlog diff sample yesterday`,
	}
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, args []string) error {
		from, err := on.point("FROM", args[0])
		if err != nil {
			return err
		}
		to, err := on.point("TO", optional(args, 1))
		if err != nil {
			return err
		}
		request := &boardlogv1.DiffBoardRequest{BoardId: on.ID}
		if from.Seq != nil {
			request.From = &boardlogv1.DiffBoardRequest_FromSeq{FromSeq: *from.Seq}
		} else {
			request.From = &boardlogv1.DiffBoardRequest_FromTime{FromTime: cmp.Or(from.Time, timestamppb.Now())}
		}
		if to.Seq != nil {
			request.To = &boardlogv1.DiffBoardRequest_ToSeq{ToSeq: *to.Seq}
		} else if to.Time != nil {
			request.To = &boardlogv1.DiffBoardRequest_ToTime{ToTime: to.Time}
		}
		diff, err := a.client.Diff(ctx, request)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(diff)
		}
		return a.print(
			nil,
			"%s, from event %d to event %d: %s\n%s",
			on,
			remote.SeqOf(diff.GetFromCursor()),
			remote.SeqOf(diff.GetToCursor()),
			terminal.Count(len(diff.GetChanges()), "difference"),
			terminal.Diff(diff.GetChanges(), on.names),
		)
	})
}

func (t target) point(what, text string) (terminal.Point, error) {
	point, err := terminal.ParsePoint(text, t.now())
	if err != nil {
		return point, usagef("%s: %w", what, err)
	}
	return point, nil
}

// span parses the value of a time flag. It returns the zero Span for "".
func span(flag, text string, now time.Time) (terminal.Span, error) {
	if text == "" {
		return terminal.Span{}, nil
	}
	parsed, err := terminal.ParseTime(text, now)
	if err != nil {
		return parsed, usagef("%s: %w", flag, err)
	}
	return parsed, nil
}

func (a *app) width() int {
	if descriptor, ok := terminalOf(a.stdout); ok {
		if width, _, err := term.GetSize(descriptor); err == nil && width > 0 {
			return width
		}
	}
	columns, _ := strconv.Atoi(a.getenv("COLUMNS")) // Zero if COLUMNS is not a number.
	return cmp.Or(columns, defaultWidth)
}

// sortByName puts "Sprint 2" before "Sprint 10".
func sortByName[Item interface{ GetName() string }](items []Item) {
	keys := make(map[string]string, len(items))
	for _, item := range items {
		keys[item.GetName()] = search.NaturalKey(item.GetName())
	}
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(keys[a.GetName()], keys[b.GetName()]) })
}

func wordIf(holds bool, word string) string {
	if holds {
		return word
	}
	return ""
}
