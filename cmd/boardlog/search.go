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
	dueFrom, dueUntil, archived             string
	fields                                  []string
	limit                                   uint32
}

func (a *app) queryCommands() []*cobra.Command {
	return []*cobra.Command{a.searchCommand(), a.reportCommand()}
}

func (a *app) searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "search [WORD...]",
		Short: "Find cards by text and filters",
		Long: "Find cards on one board, or on all that you may see. Each word must begin a word of the\n" +
			"title, the description, a comment or a checklist, whatever its case and accents.\n\n" + timesHelp,
		Example: `  boardlog search trello
  boardlog search --assignee me --done=false --due-until tomorrow
  boardlog search --board sample --list "To do" --label History
  boardlog search --board sample --field Minutes=5`,
	}
	var f searchFlags
	flags := command.Flags()
	flags.StringVar(&f.board, "board", "", "only on this `board`")
	flags.StringVar(&f.workspace, "workspace", "", "only on the boards of this `workspace`")
	flags.StringVar(&f.list, "list", "", "only in this `list` of --board")
	flags.StringVar(&f.label, "label", "", "only with this `label` of --board")
	flags.StringArrayVar(&f.fields, "field", nil, "only with this custom field of --board, as `NAME[=VALUE]`; may be repeated")
	flags.StringVar(&f.assignee, "assignee", "", "only those assigned to this `user`, such as me")
	flags.StringVar(&f.dueFrom, "due-from", "", "only those due from the start of this `time`")
	flags.StringVar(&f.dueUntil, "due-until", "", "only those due by the end of this `time`")
	done := flags.Bool("done", false, "only complete cards or, with =false, only the others")
	flags.StringVar(&f.archived, "archived", "", "archived cards too, or alone (`include|only`)")
	flags.Uint32Var(&f.limit, "limit", 50, "the most cards to print; 0 for all")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("board", a.completeBoard))
	return a.calling(a.withZone(command, "that of --board, or UTC"), func(ctx context.Context, words []string) error {
		on, err := a.searchTarget(ctx, f)
		if err != nil {
			return err
		}
		request := &boardlogv1.SearchCardsRequest{BoardId: on.ID, Text: strings.Join(words, " ")}
		if flags.Changed("done") {
			request.Done = done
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
				wordIf(card.GetDone(), "done ") + wordIf(archived, "archived"),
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
	from, fromErr := span("--due-from", f.dueFrom, on.now())
	until, untilErr := span("--due-until", f.dueUntil, on.now())
	if f.dueFrom != "" {
		request.DueFrom = timestamppb.New(from.First)
	}
	if f.dueUntil != "" {
		request.DueBefore = timestamppb.New(until.Last.Truncate(time.Millisecond).Add(time.Millisecond))
	}
	// A day that was typed in one zone must find the all-day dates of that day, whatever the zone of their board.
	if zone := on.names.Zone; zone.String() != on.TimeZone && (!from.First.Equal(from.Last) || !until.First.Equal(until.Last)) {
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
	return cmp.Or(fromErr, untilErr, archivedErr, assigneeErr, workspaceErr)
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
