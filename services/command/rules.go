package command

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// RuleRun is a run of a rule that is to be stored.
type RuleRun struct {
	board.Run
	BoardID string
	// ServerRole is the present server role of the rule's author.
	ServerRole boardlogv1.ServerRole
	// NotBefore is an event up to which the board's history cannot hold this run.
	NotBefore uint64
}

// Run stores what a rule's run does, unless the board's history already holds that run. So any number of nodes may
// call it for the same trigger, at any time, and the rule acts once.
func (w *Writer) Run(ctx context.Context, run RuleRun) error {
	// The write has no user, because the log remembers a rule's run by its request id alone.
	write := &pendingWrite{key: eventlog.Board(run.BoardID), requestID: run.RequestID, since: &api.Cursor{Seq: run.NotBefore}}
	write.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		request.Caller.ID, request.Caller.Role = run.AuthorID, run.ServerRole
		decision, err := board.DecideRun(state, request, run.Run)
		if err == nil && run.Repeats(state, decision) {
			return board.Decision{Outcome: board.Outcome{State: state}}, nil
		}
		return decision, err
	}
	if others := board.NeedsOf(run.Commands).OtherBoards; run.Failure == nil && len(others) > 0 && others[0] != run.BoardID {
		write.other = eventlog.Board(others[0])
	}
	_, err := w.submit(ctx, write)
	// These faults would last, and must not hold up the board's other runs. So the run is stored as a failure.
	switch reason := refusal.ReasonOf(err); {
	case run.Failure != nil:
		return err
	case write.other != "" && (reason == refusal.Quarantined || reason == refusal.UpgradeNeeded):
		run.Failure = refusal.New(reason, "board %q cannot be read now", write.other.BoardID())
	case reason == refusal.TooLarge:
		run.Failure = err
	default:
		return err
	}
	return w.Run(ctx, run)
}
