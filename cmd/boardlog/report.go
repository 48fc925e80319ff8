package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/formats/archive"
)

type reportFlags struct {
	workspace, card, from, to, per, by      string
	eventType, actor, list, label, assignee string
	flow, times, csv, keepFinished          bool
	start, done                             []string
	width                                   int
}

func (a *app) reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report [BOARD]",
		Short: "Count events, or chart how cards flow",
		Long: `Count the events of a board, a card or a workspace, by any filters. With --flow, chart the cards
in each list and how many were finished. With --times, say how long cards take.

A date is 2026-03-01, 2026-03, 2026, today, yesterday, or how long ago: 30d, 4w. Days are
those of the board's time zone.`,
		Example: `  boardlog report sample
  boardlog report sample --per day --from 30d
  boardlog report sample --by list --type card.moved --actor me
  boardlog report --workspace me --by board --per month --csv
  boardlog report sample --flow --times --start Doing --done Done`,
	}
	var f reportFlags
	flags := command.Flags()
	flags.StringVar(&f.workspace, "workspace", "", "count on the boards of this `workspace`, in place of BOARD")
	flags.StringVar(&f.card, "card", "", "only this `card`")
	flags.StringVar(&f.from, "from", "", "from the start of this `date`")
	flags.StringVar(&f.to, "to", "", "to the end of this `date`")
	flags.StringVar(&f.per, "per", "", "divide time by `day|month|year`")
	flags.StringVar(&f.by, "by", "", "group by this `criterion`: type, actor, list, label, assignee or board (default type, without --per)")
	flags.StringVar(&f.eventType, "type", "", "only events of this `type`, such as card.moved")
	flags.StringVar(&f.actor, "actor", "", "only what this `user` did, such as me")
	flags.StringVar(&f.list, "list", "", "only events about a card that was in this `list`")
	flags.StringVar(&f.label, "label", "", "only events about a card that had this `label`")
	flags.StringVar(&f.assignee, "assignee", "", "only events about a card that was assigned to this `user`")
	flags.BoolVar(&f.flow, "flow", false, "chart cumulative flow and throughput")
	flags.BoolVar(&f.keepFinished, "keep-finished", false, "with --flow, keep finished cards in their list after they are archived")
	flags.BoolVar(&f.times, "times", false, "chart time in each list, and cycle time")
	flags.StringArrayVar(&f.start, "start", nil, "a card starts when it enters this `list`; may be repeated (default when it is made)")
	flags.StringArrayVar(&f.done, "done", nil, "a card is finished in this `list`; may be repeated (default when it is marked complete)")
	flags.BoolVar(&f.csv, "csv", false, "write CSV that is safe to open in a spreadsheet")
	flags.IntVar(&f.width, "width", 0, "how many `cells` wide to draw (default the terminal's width)")
	return a.calling(command, func(ctx context.Context, args []string) error {
		if err := f.check(len(args) > 0, a.json); err != nil {
			return err
		}
		f.width = cmp.Or(f.width, a.width())
		on, err := a.target(ctx, remote.Board{})
		if len(args) > 0 {
			on, err = a.findBoard(ctx, args[0])
		}
		if err != nil {
			return err
		}
		request, err := a.countRequest(ctx, on, f)
		if err != nil {
			return err
		}
		if f.flow || f.times {
			return a.reportFlow(ctx, on, request, f)
		}
		return a.reportCounts(ctx, on, request, f)
	})
}

func (f reportFlags) check(onBoard, asJSON bool) error {
	ofFlow := f.flow || f.times
	switch {
	case onBoard == (f.workspace != ""):
		return usagef("give either BOARD or --workspace")
	case !onBoard && (ofFlow || cmp.Or(f.card, f.list, f.label) != ""):
		return usagef("cards, lists, labels and flow belong to one board: give BOARD in place of --workspace")
	case ofFlow && cmp.Or(f.by, f.eventType, f.actor, f.list, f.label, f.assignee) != "":
		return usagef("--by, --type, --actor, --list, --label and --assignee count events, and don't go with --flow or --times")
	case !ofFlow && len(f.start)+len(f.done) > 0:
		return usagef("--start and --done need --flow or --times")
	case f.keepFinished && !f.flow:
		return usagef("--keep-finished needs --flow")
	case f.csv && asJSON:
		return usagef("give --csv or --json, not both")
	case f.csv && f.flow && f.times:
		return usagef("a CSV file holds one table: give --flow or --times, not both")
	}
	return nil
}

func (a *app) countRequest(ctx context.Context, on target, f reportFlags) (*boardlogv1.CountEventsRequest, error) {
	request := &boardlogv1.CountEventsRequest{BoardId: on.ID, Type: f.eventType}
	var err error
	if request.FromDate, _, err = terminal.ParseDates(f.from, on.now()); err != nil {
		return nil, usagef("--from: %w", err)
	}
	if _, request.ToDate, err = terminal.ParseDates(f.to, on.now()); err != nil {
		return nil, usagef("--to: %w", err)
	}
	var failed [8]error
	if f.per != "" {
		request.Period, failed[0] = enumOf[boardlogv1.Period]("--per", f.per, boardlogv1.Period_name)
	}
	if f.by != "" || f.per == "" {
		request.GroupBy, failed[1] = enumOf[boardlogv1.GroupBy]("--by", cmp.Or(f.by, "type"), boardlogv1.GroupBy_name)
	}
	if f.actor != "" {
		request.ActorId, failed[2] = a.client.FindUser(ctx, f.actor)
	}
	if f.assignee != "" {
		request.AssigneeId, failed[3] = a.client.FindUser(ctx, f.assignee)
	}
	request.WorkspaceId, failed[4] = a.client.FindWorkspace(ctx, f.workspace)
	counted := a.client.Counted(ctx, on.ID)
	request.CardId, failed[5] = counted.Card(ctx, f.card)
	request.ListId, failed[6] = counted.List(ctx, f.list)
	request.LabelId, failed[7] = counted.Label(ctx, f.label)
	return request, cmp.Or(failed[:]...)
}

func (a *app) reportCounts(ctx context.Context, on target, request *boardlogv1.CountEventsRequest, f reportFlags) error {
	answer, err := a.client.CountEvents(ctx, request)
	if err != nil {
		return err
	}
	counts := terminal.Counts{Request: request, Buckets: answer.GetBuckets()}
	if f.csv || a.json {
		return a.printReport(answer, counts.Rows())
	}
	subject := on.String()
	if f.workspace != "" {
		subject = "Workspace " + terminal.Quote(f.workspace)
	}
	fmt.Fprintf(a.out, "%s: %s%s%s.\n", subject, terminal.Count(answer.GetTotal(), "event"),
		wordIf(f.from != "", " from "+request.GetFromDate()), wordIf(f.to != "", " to "+request.GetToDate()))
	if answer.GetTotal() > 0 {
		fmt.Fprintf(a.out, "\n%s", counts.Draw(f.width))
	} else if f.eventType != "" {
		a.note("With --by type in place of --type, the report names the types that there are.")
	}
	return nil
}

func (a *app) reportFlow(ctx context.Context, on target, asked *boardlogv1.CountEventsRequest, f reportFlags) error {
	counted := a.client.Counted(ctx, on.ID)
	start, startErr := counted.Lists(ctx, f.start)
	done, doneErr := counted.Lists(ctx, f.done)
	if err := cmp.Or(startErr, doneErr); err != nil {
		return err
	}
	request := &boardlogv1.GetFlowRequest{
		BoardId: on.ID, CardId: asked.GetCardId(), FromDate: asked.GetFromDate(), ToDate: asked.GetToDate(),
		Period: asked.GetPeriod(), StartListIds: start, DoneListIds: done, KeepFinished: f.keepFinished,
	}
	// Without --per, the chart is by day if it covers at most this many months. A longer chart is easier to
	// read by month.
	const monthsByDay = 3
	choosing := f.per == "" && !f.csv && !a.json
	if choosing {
		request.Period = boardlogv1.Period_PERIOD_MONTH
	} else if f.csv && f.times {
		// This table is not divided by period. Ask for years, so that the server's limit on the number of
		// periods does not reject the request.
		request.Period = boardlogv1.Period_PERIOD_YEAR
	}
	answer, err := a.client.Query.GetFlow(ctx, request)
	if err == nil && choosing && len(answer.GetPeriods()) <= monthsByDay {
		request.Period = boardlogv1.Period_PERIOD_DAY
		answer, err = a.client.Query.GetFlow(ctx, request)
	}
	if err != nil {
		return err
	}
	flow, times := terminal.Flow{GetFlowResponse: answer}, terminal.Times{GetFlowResponse: answer}
	switch {
	case f.csv && f.times:
		return a.printReport(answer, times.Rows())
	case f.csv || a.json:
		return a.printReport(answer, flow.Rows())
	}
	periods := answer.GetPeriods()
	fmt.Fprintf(
		a.out,
		"%s: %s finished from %s to %s.\n%s%s",
		on,
		terminal.Count(flow.Finished(), "card"),
		periods[0],
		periods[len(periods)-1],
		wordIf(f.flow, "\n"+flow.Draw(f.width)),
		wordIf(f.times, "\n"+times.Draw(f.width)),
	)
	if flow.Finished() == 0 && len(done) == 0 {
		a.note("A card counts as finished once it is marked complete. If your team moves it to a list instead, name that with --done.")
	}
	return nil
}

// printReport prints the answer with --json, and otherwise the rows as CSV.
func (a *app) printReport(answer proto.Message, rows [][]string) error {
	if a.json {
		return a.printJSON(answer)
	}
	if _, shown := terminalOf(a.stdout); shown {
		guarded := terminal.Guard(a.out)
		return errors.Join(archive.WriteTable(guarded, rows), guarded.Close())
	}
	return archive.WriteTable(a.out, rows)
}
