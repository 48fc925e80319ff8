package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"connectrpc.com/connect/v2"
	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/ids"
)

func (a *app) submitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "submit BOARD [COMMANDS]",
		Short: "Change a board with commands in JSON",
		Long: `Send commands to a board as one request: either all are applied, or none. COMMANDS is JSON: an
object, an array of them, or one after another. Without it, they come from standard input.
If the first is createBoard, BOARD is the new board's id.`,
		Example: `  boardlog submit sample '{"moveCard": {"cardId": "move-me", "listId": "done"}}'
  boardlog submit plans '[{"createBoard": {"name": "Plans"}}, {"createList": {"name": "Ideas"}}]'
  boardlog submit sample --request-id nightly-17 < commands.json`,
	}
	requestID := command.Flags().String("request-id", "", "an `id` that makes it safe to send the request again")
	ifSeq := command.Flags().Uint64("if-seq", 0, "only if the board's newest event has this `number`")
	return a.calling(a.withZone(command, boardsZone), func(ctx context.Context, args []string) error {
		commands, err := a.readCommands(args[1:])
		if err != nil {
			return err
		}
		on, err := a.submitTarget(ctx, args[0], commands[0].GetCreateBoard())
		if err != nil {
			return err
		}
		request := &boardlogv1.SubmitRequest{Commands: commands, RequestId: cmp.Or(*requestID, ids.New())}
		if command.Flags().Changed("if-seq") {
			request.IfSeq = ifSeq
		}
		err = a.submit(ctx, on, request)
		if connect.CodeOf(err) == connect.CodeUnavailable {
			return fmt.Errorf("%w\nit may have been stored; to be sure, send it again with --request-id %s", err, request.GetRequestId())
		}
		return err
	})
}

// readCommands reads the optional argument COMMANDS, or else standard input.
func (a *app) readCommands(args []string) ([]*boardlogv1.Command, error) {
	input := a.stdin
	if text := cmp.Or(optional(args, 0), "-"); text != "-" {
		input = strings.NewReader(text)
	} else if _, typed := terminalOf(input); typed && len(args) == 0 {
		return nil, usagef("COMMANDS is missing: give them as an argument, or pipe them in")
	}
	return terminal.ReadCommands(input)
}

func (a *app) submitTarget(ctx context.Context, ref string, create *boardlogv1.CreateBoard) (target, error) {
	if create == nil {
		return a.findBoard(ctx, ref)
	}
	if !api.ValidID(ref) {
		return target{}, usagef("with createBoard, BOARD is the new id: up to 64 letters, digits, - and _, which %q is not", ref)
	}
	on, err := a.target(ctx, remote.Board{ID: ref})
	// An unknown time zone is ignored here, because the server will refuse it.
	if zone, unknown := a.zone(create.GetTimeZone()); unknown == nil {
		on.names.Zone = zone
	}
	return on, err
}

// submit sends a request to a board, and prints the resulting events.
func (a *app) submit(ctx context.Context, on target, request *boardlogv1.SubmitRequest) error {
	request.BoardId = on.ID
	answer, err := a.client.Board.Submit(ctx, request)
	if refused := api.RefusalOf(err); refused != nil && refused.CommandIndex != nil && len(request.GetCommands()) > 1 {
		return fmt.Errorf(
			"command %d of %d was refused, so nothing changed: %w",
			refused.GetCommandIndex()+1,
			len(request.GetCommands()),
			err,
		)
	}
	if err == nil {
		err = a.printOutcome(on, answer, answer.GetEvents())
	}
	if err != nil {
		return err
	}
	return a.settle(ctx, on.ID, answer.GetPosition())
}

func (a *app) submitOne(ctx context.Context, on target, command *boardlogv1.Command) error {
	return a.submit(ctx, on, &boardlogv1.SubmitRequest{Commands: []*boardlogv1.Command{command}})
}

func (a *app) printOutcome(on target, answer any, events []*boardlogv1.Event) error {
	if a.json || len(events) == 0 {
		return a.print(answer, "Nothing changed.\n")
	}
	return a.eventPrinter(on, terminal.Filter{}).print(events)
}

func (a *app) copyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "copy BOARD",
		Short: "Make a private copy of a board, as it is or as it was",
		Long:  "Make a private copy of a board, as it is or as it was. You become its only member.\n\n" + timesHelp,
		Example: `  boardlog copy sample --name "Next sprint"
  boardlog copy sample --at 12 --id restored`,
	}
	request := new(boardlogv1.CopyBoardRequest)
	at := command.Flags().String("at", "", "copy it as it was just after this event's number, or at this time (`SEQ|TIME`)")
	workspace := command.Flags().String("workspace", "", "the copy's `workspace` (default your personal one)")
	command.Flags().StringVar(&request.Name, "name", "", "the copy's `name` (default the original's)")
	command.Flags().StringVar(&request.NewBoardId, "id", "", "the copy's `id` (default a random one)")
	return a.onBoard(a.withZone(command, boardsZone), func(ctx context.Context, on target, _ []string) error {
		point, err := on.point("--at", *at)
		if err != nil {
			return err
		}
		if point.Seq != nil {
			request.At = &boardlogv1.CopyBoardRequest_AtSeq{AtSeq: *point.Seq}
		} else if point.Time != nil {
			request.At = &boardlogv1.CopyBoardRequest_AtTime{AtTime: point.Time}
		}
		request.BoardId = on.ID
		if request.WorkspaceId, err = a.client.FindWorkspace(ctx, *workspace); err != nil {
			return err
		}
		copied, err := a.client.Board.CopyBoard(ctx, request)
		if err != nil {
			return err
		}
		if err := a.print(copied, "Copied %s to board %s.\n", on, copied.GetBoardId()); err != nil {
			return err
		}
		return a.settle(ctx, copied.GetBoardId(), copied.GetPosition())
	})
}
