package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

type undoFlags struct {
	recoveryFlags
	workspace, request, actor, token, rule, since, until string
	recoveries                                           []string
	access                                               bool
}

func (a *app) undoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "undo [BOARD] [SEQ]",
		Short: "Reverse an earlier request, or everything that someone did",
		Long: `Reverse the whole request that holds event SEQ, or one of your own by its id. Later changes
to other fields stay; one to the same field is a conflict. To redo, undo the undo. If SEQ
belongs to a bulk undo or a rewind, all of that is reversed on this board.

With --actor, --token or --rule, reverse everything that they did in a span of time, on a
board or in a workspace. What others did stays. Each conflict is listed, and the rest goes on.
If it is interrupted, run it again.

` + timesHelp,
		Example: `  boardlog undo sample 23
  boardlog undo sample --request nightly-17
  boardlog undo --workspace Acme --actor release-bot --since 2h --dry-run
  boardlog undo sample --rule tidy --since yesterday --until 1h --yes
  boardlog undo --workspace Acme --recovery recovery-mfrggzdfmztwq2lk --yes`,
	}
	var f undoFlags
	flags := command.Flags()
	flags.StringVar(&f.request, "request", "", "the `id` of one of your own requests, instead of SEQ")
	flags.StringVar(&f.workspace, "workspace", "", "undo in bulk on every board of this `workspace`, instead of BOARD")
	flags.StringVar(&f.actor, "actor", "", "undo what this `user` did, and what that made rules do")
	flags.StringVar(&f.token, "token", "", "undo what was done with the token that has this `id`")
	flags.StringVar(&f.rule, "rule", "", "undo what the rule with this `id` did")
	flags.StringSliceVar(&f.recoveries, "recovery", nil, "undo the bulk undo or rewind with this `id`")
	flags.StringVar(&f.since, "since", "", "the start of the span (`time`)")
	flags.StringVar(&f.until, "until", "", "the end of the span (`time`, default now)")
	flags.BoolVar(&f.access, "access", false, "also undo changes to boards' members, visibility and workspace")
	f.addTo(command)
	return a.calling(a.withZone(command, boardsZone), func(ctx context.Context, args []string) error {
		if recoveryID := api.RecoveryOf(f.request); recoveryID != "" {
			f.request, f.recoveries, f.yes = "", append(f.recoveries, recoveryID), !f.dryRun
		}
		if f.actor+f.token+f.rule != "" || len(f.recoveries) > 0 {
			return a.undoInBulk(ctx, f, args)
		}
		if f.workspace+f.since+f.until != "" {
			return usagef("say what to undo in bulk, with --actor, --token, --rule or --recovery")
		}
		if len(args) == 0 {
			return usagef("BOARD is missing")
		}
		on, err := a.findBoard(ctx, args[0])
		if err != nil {
			return err
		}
		return a.undoRequest(ctx, on, f, args[1:])
	})
}

func (a *app) undoRequest(ctx context.Context, on target, f undoFlags, args []string) error {
	if (len(args) == 0) == (f.request == "") {
		return usagef("give either SEQ, an event's number from `boardlog replay`, or --request")
	}
	undo := &boardlogv1.Undo{Target: &boardlogv1.Undo_RequestId{RequestId: f.request}}
	if len(args) > 0 {
		cursor, err := api.ParseCursor(args[0])
		if err != nil {
			return usagef("SEQ is %q, and must be an event's number; a request's id goes after --request", args[0])
		}
		recoveryID, err := a.client.RecoveryAt(ctx, on.ID, cursor.Seq)
		if err != nil {
			return err
		}
		if recoveryID != "" {
			f.recoveries, f.yes = []string{recoveryID}, !f.dryRun
			return a.undoInBulk(ctx, f, []string{on.ID})
		}
		undo.Target = &boardlogv1.Undo_Seq{Seq: cursor.Seq}
	}
	if f.dryRun || f.access || f.resume != "" {
		return usagef("--dry-run, --access and --resume are for a bulk undo; a single request is undone whole, or not at all")
	}
	return a.submitOne(ctx, on, &boardlogv1.Command{Kind: &boardlogv1.Command_Undo{Undo: undo}})
}

func (f undoFlags) checkBulk(args []string) error {
	switch {
	case len(args) > 1 || f.request != "":
		return usagef("SEQ and --request name one request, and cannot be combined with --actor, --token, --rule or --recovery")
	case (len(args) == 0) == (f.workspace == ""):
		return usagef("give either BOARD or --workspace")
	case f.rule != "" && f.actor+f.token != "" || len(f.recoveries) > 0 && f.actor+f.token+f.rule != "":
		return usagef("of --actor, --token, --rule and --recovery, only --actor and --token can be combined")
	case f.since == "" && len(f.recoveries) == 0:
		return usagef("--since is missing: give the time from which to undo, such as 2h")
	case strings.Contains(f.token, "."):
		return usagef("--token takes a token's id, and not the token itself; `boardlog user tokens USER` lists the ids")
	}
	return f.check(f.recoveries...)
}

func (a *app) undoInBulk(ctx context.Context, f undoFlags, args []string) (err error) {
	if err := f.checkBulk(args); err != nil {
		return err
	}
	request := &boardlogv1.BulkUndoRequest{
		TokenId: f.token, RuleId: f.rule, UndoRecoveryIds: f.recoveries, WithAccess: f.access, DryRun: f.dryRun, RecoveryId: f.resume,
	}
	var on target
	if len(args) > 0 {
		on, err = a.findBoard(ctx, args[0])
	} else if request.WorkspaceId, err = a.client.FindWorkspace(ctx, f.workspace); err == nil {
		on.names.Zone, err = a.zone("")
	}
	if err != nil {
		return err
	}
	request.BoardId = on.ID
	times, err := parseRange(timeFlag{"--since", f.since}, timeFlag{"--until", f.until}, on.now())
	if err != nil {
		return err
	}
	if f.since != "" {
		request.Since = timestamppb.New(times.from.First)
	}
	if f.until != "" {
		request.Until = timestamppb.New(times.until.Last)
	}
	if f.actor != "" {
		if request.ActorId, err = a.client.FindUser(ctx, f.actor); err != nil {
			return fmt.Errorf("%w\n`boardlog replay --json` shows who made each event, as actorId", err)
		}
	}
	return a.sendBulkUndo(ctx, request, on)
}

// sendBulkUndo makes the call, and prints its steps. on is the board, unless the request is for a workspace.
func (a *app) sendBulkUndo(ctx context.Context, request *boardlogv1.BulkUndoRequest, on target) error {
	printer := a.newUndoPrinter(request, on)
	for message, err := range a.client.BulkUndo(ctx, request) {
		if err == nil {
			err = printer.print(ctx, message)
		}
		if err != nil {
			return printer.interrupted(ctx, err)
		}
	}
	return printer.finish(ctx, "Nothing to undo: no event matches, or all that do are undone already.")
}

func (a *app) newUndoPrinter(request *boardlogv1.BulkUndoRequest, on target) *recoveryPrinter {
	where := cmp.Or(on.ID, "--workspace "+request.GetWorkspaceId()) + wordIf(request.GetWithAccess(), " --access")
	printer := a.newRecoveryPrinter(on, where, request.GetDryRun())
	// A time such as 2h would mean a later point next time, and the oldest events are undone last.
	exactly := func(flag string, at *timestamppb.Timestamp) string {
		return wordIf(at != nil, flag+" "+at.AsTime().Format(time.RFC3339Nano)+" ")
	}
	printer.again = exactly("--since", request.GetSince()) + exactly("--until", request.GetUntil())
	return printer
}
