package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

type searchFlags struct {
	board, workspace, list, label, assignee string
	dueFrom, dueUntil, archived, sort       string
	fields, data                            []string
	mine, items                             bool
	limit                                   uint32
}

func (a *app) queryCommands() []*cobra.Command {
	return []*cobra.Command{a.searchCommand(), a.reportCommand()}
}

func (a *app) searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "search [WORD...]",
		Short: "Find cards by text and filters",
		Long: "Find cards on one board, or on all that you may see. Each word must be in some text that the card\n" +
			"shows, whatever its case and accents. A word of one or two letters must begin a word there.\n\n" + timesHelp,
		Example: `  boardlog search trello
  boardlog search --mine
  boardlog search --assignee me --done=false --due-from now --due-until +7d
  boardlog search --board sample --list "To do" --label History
  boardlog search --board sample --field Minutes=5
  boardlog search --app-data 'time/minutes>=30'`,
	}
	var f searchFlags
	flags := command.Flags()
	flags.StringVar(&f.board, "board", "", "only on this `board`")
	flags.StringVar(&f.workspace, "workspace", "", "only on the boards of this `workspace`")
	flags.StringVar(&f.list, "list", "", "only in this `list` of --board")
	flags.StringVar(&f.label, "label", "", "only with this `label` of --board")
	flags.StringArrayVar(&f.fields, "field", nil, "only with this custom field of --board, as `NAME[=VALUE]`; may be repeated")
	flags.StringArrayVar(&f.data, "app-data", nil,
		"only with this application data, as `NAMESPACE[#KEY][/FIELD][=VALUE]`, or with < <= > >= for =; may be repeated")
	flags.StringVar(&f.assignee, "assignee", "", "only those assigned to this `user`, such as me")
	flags.BoolVar(&f.items, "items", false, "with --assignee, also cards on which that user has an unticked checklist item")
	flags.BoolVar(&f.mine, "mine", false, "your open cards and checklist items: short for --assignee me --items --done=false")
	flags.StringVar(&f.sort, "sort", "", "sort by `due|newest` (default due with --mine, --assignee me or a range of due dates)")
	flags.StringVar(&f.dueFrom, "due-from", "", "only those due from the start of this `time`")
	flags.StringVar(&f.dueUntil, "due-until", "", "only those due by the end of this `time`")
	done := flags.Bool("done", false, "only complete cards or, with =false, only the others")
	flags.StringVar(&f.archived, "archived", "", "archived cards too, or alone (`include|only`)")
	flags.Uint32Var(&f.limit, "limit", 50, "the most cards to print; 0 for all")
	command.MarkFlagsMutuallyExclusive("mine", "assignee")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("board", a.completeBoard))
	return a.calling(a.withZone(command, "that of --board, or UTC"), func(ctx context.Context, words []string) error {
		on, err := a.searchTarget(ctx, f)
		if err != nil {
			return err
		}
		request := &boardlogv1.SearchCardsRequest{BoardId: on.ID, Text: strings.Join(words, " ")}
		if flags.Changed("done") || f.mine {
			request.Done = done
		}
		if f.mine {
			f.assignee, f.items = remote.Me, true
		}
		if err := f.addOrder(request); err != nil {
			return err
		}
		if request.Data, err = remote.DataFilters(f.data); err != nil {
			return usagef("--app-data %w", err)
		}
		if err := a.addFilters(ctx, request, on, f); err != nil {
			return err
		}
		if err := a.addBoardFilters(ctx, request, on, f); err != nil {
			return err
		}
		found, err := a.client.Search(ctx, request, f.limit)
		if err != nil {
			return err
		}
		err = printList(a, "cards", found.Cards, []string{"BOARD", "LIST", "ID", "TITLE", "DUE", ""}, func(card *boardlogv1.CardView) []string {
			archived := card.GetArchived() || card.GetListArchived() || card.GetBoardArchived()
			return []string{
				terminal.Fit(card.GetBoardName(), 24), terminal.Fit(card.GetListName(), 24), card.GetId(), card.GetTitle(),
				cmp.Or(card.GetDueDay(), terminal.Time(card.GetDue(), on.names.Zone)),
				wordIf(card.GetDone(), "done ") + wordIf(archived, "archived ") + firstItem(card, on.names.Zone),
			}
		})
		if found.Incomplete {
			a.note(incompleteNote)
		}
		if found.More {
			a.note("Stopped at %s; --limit 0 prints all.", terminal.Count(len(found.Cards), "card"))
		}
		return err
	})
}

// addOrder sets the options that decide the order of the results.
func (f searchFlags) addOrder(request *boardlogv1.SearchCardsRequest) error {
	request.WithItems = f.items
	switch sort := strings.ToLower(f.sort); {
	case f.items && f.assignee == "":
		return usagef("--items needs --assignee")
	case sort == "due", sort == "" && f.assignee == remote.Me:
		request.Order = boardlogv1.CardOrder_CARD_ORDER_DUE
	case sort != "" && sort != "newest":
		return usagef("--sort is %q, and must be one of: due, newest", f.sort)
	case sort == "newest" && f.dueFrom+f.dueUntil != "":
		return usagef("--sort newest cannot go with --due-from or --due-until, which sort by due date")
	}
	return nil
}

// firstItem describes the most urgent of the assignee's checklist items on a card, if there are any.
func firstItem(card *boardlogv1.CardView, zone *time.Location) string {
	items := card.GetAssignedItems()
	if len(items) == 0 {
		return ""
	}
	due := cmp.Or(items[0].GetDueDay(), terminal.Time(items[0].GetDue(), zone))
	return "item " + terminal.Quote(items[0].GetText()) + wordIf(due != "", " due "+due) + wordIf(len(items) > 1, " and more")
}

func (a *app) searchTarget(ctx context.Context, f searchFlags) (target, error) {
	if f.board != "" {
		return a.findBoard(ctx, f.board)
	}
	if f.list != "" || f.label != "" || len(f.fields) > 0 {
		return target{}, usagef("lists, labels and fields belong to one board: name it with --board")
	}
	return a.target(ctx, remote.Board{})
}

func (a *app) addFilters(ctx context.Context, request *boardlogv1.SearchCardsRequest, on target, f searchFlags) error {
	due, err := parseRange(timeFlag{"--due-from", f.dueFrom}, timeFlag{"--due-until", f.dueUntil}, on.now())
	if err != nil {
		return err
	}
	from, until := due.from, due.until
	if f.dueFrom+f.dueUntil != "" {
		a.noteRange("Cards due", due)
	}
	if f.dueFrom != "" {
		request.DueFrom = timestamppb.New(from.First)
	}
	if f.dueUntil != "" {
		request.DueBefore = timestamppb.New(until.Last.Truncate(time.Millisecond).Add(time.Millisecond))
	}
	// A day that was typed in one zone must find the all-day dates of that day, whatever the zone of their board.
	if zone := on.names.Zone; zone.String() != on.TimeZone && due.dependsOnZone() {
		request.AllDayZone = zone.String()
		if zone == time.Local {
			request.AllDayZone = cmp.Or(until.Last, from.First).In(zone).Format("-07:00")
		}
	}
	var archivedErr, assigneeErr, workspaceErr error
	if f.archived != "" {
		request.Archived, archivedErr = enumOf[boardlogv1.ArchivedFilter]("--archived", f.archived, boardlogv1.ArchivedFilter_name)
	}
	if f.assignee != "" {
		request.AssigneeId, assigneeErr = a.client.FindUser(ctx, f.assignee)
	}
	request.WorkspaceId, workspaceErr = a.client.FindWorkspace(ctx, f.workspace)
	return cmp.Or(archivedErr, assigneeErr, workspaceErr)
}

// addBoardFilters adds the filters that name something on the board.
func (a *app) addBoardFilters(ctx context.Context, request *boardlogv1.SearchCardsRequest, on target, f searchFlags) error {
	if f.list == "" && f.label == "" && len(f.fields) == 0 {
		return nil
	}
	state, err := a.client.Outline(ctx, on.ID)
	if err != nil {
		return err
	}
	if f.list != "" {
		list, err := remote.FindRecord(state.Lists(), "list", f.list)
		if err != nil {
			return err
		}
		request.ListId = api.IDOf(list.GetKey())
	}
	if f.label != "" {
		label, err := remote.FindRecord(state.WithPrefix(api.LabelKey("")), "label", f.label)
		if err != nil {
			return err
		}
		request.LabelId = api.IDOf(label.GetKey())
	}
	for _, field := range f.fields {
		name, value, _ := strings.Cut(field, "=")
		filter, err := remote.FieldFilter(state, name, value, on.now())
		if err != nil {
			return err
		}
		request.Fields = append(request.Fields, filter)
	}
	return nil
}
