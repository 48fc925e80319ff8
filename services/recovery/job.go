package recovery

import (
	"cmp"
	"context"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
)

// job is one call of a bulk undo or a rewind. Only that call's goroutine uses it.
type job struct {
	*Service
	id     string
	dryRun bool
	// states holds, in a dry run, the boards as the steps so far would have left them.
	states map[string]*board.State
	// send passes a step to the caller. With nil, it only shows that the stream is alive.
	send   func(*boardlogv1.RecoveryStep) error
	sentAt time.Time
}

func (s *Service) newJob(recoveryID string, dryRun bool) *job {
	return &job{Service: s, id: cmp.Or(recoveryID, api.RecoveryPrefix+ids.New()), dryRun: dryRun, states: map[string]*board.State{}}
}

func (j *job) report(step *boardlogv1.RecoveryStep) error {
	j.sentAt = time.Now()
	return j.send(step)
}

// keepAlive is for long reads, which would otherwise look like a dead connection to a proxy.
func (j *job) keepAlive() error {
	if time.Since(j.sentAt) < j.Heartbeat {
		return nil
	}
	return j.report(nil)
}

func (s *Service) authorize(ctx context.Context, boardID string, need boardlogv1.Role) (boardcache.View, board.Caller, error) {
	return access.AuthorizeCaller(ctx, s.Boards.Current, auth.UserOf(ctx), boardID, need)
}

// audit records that the job is about to change a board. details holds names and values in turn.
func (j *job) audit(ctx context.Context, action, boardID string, state *board.State, details ...string) error {
	if j.dryRun {
		return nil
	}
	entry := &boardlogv1.AuditEntry{
		Action: action, BoardId: boardID, WorkspaceId: access.WorkspaceOf(ctx, state), Details: map[string]string{"recoveryId": j.id},
	}
	for i := 0; i+1 < len(details); i += 2 {
		if details[i+1] != "" {
			entry.Details[details[i]] = details[i+1]
		}
	}
	return auth.Record(ctx, j.Commands.Audit, entry)
}

// apply stores a step or, in a dry run, only decides it. It returns the step, and the message that describes it.
func (j *job) apply(ctx context.Context, next command.RecoveryStep) (step board.Step, _ *boardlogv1.RecoveryStep, err error) {
	next.RecoveryID = j.id
	position := ""
	if j.dryRun {
		step, err = j.rehearse(ctx, next)
	} else {
		step, position, err = j.Commands.Recover(ctx, next)
	}
	if err != nil {
		return board.Step{}, nil, err
	}
	return step, &boardlogv1.RecoveryStep{
		BoardId: next.BoardID, BoardName: step.State.Board().GetName(), Events: step.Events, Conflicts: step.Conflicts, Position: position,
	}, nil
}

func (j *job) rehearse(ctx context.Context, next command.RecoveryStep) (step board.Step, err error) {
	request := board.Request{ID: next.NewRequestID(), Target: next.BoardID, Now: time.Now(), NewID: ids.New}
	state, err := j.rehearsed(ctx, next.BoardID)
	if err != nil {
		return step, err
	}
	workspaces := append([]string{access.WorkspaceOf(ctx, state)}, next.Workspaces...)
	if request.Other.ID = next.OtherBoardID; next.OtherBoardID != "" {
		if request.Other.State, err = j.rehearsed(ctx, next.OtherBoardID); err != nil {
			return step, err
		}
		workspaces = append(workspaces, access.WorkspaceOf(ctx, request.Other.State))
	}
	if request.Caller, err = access.Caller(ctx, j.Boards.Current, auth.UserOf(ctx), workspaces...); err != nil {
		return step, err
	}
	if step, err = next.Decide(state, request); err != nil {
		return step, err
	}
	j.states[next.BoardID] = step.State
	if step.Other.State != nil {
		j.states[next.OtherBoardID] = step.Other.State
	}
	return step, nil
}

// rehearsed returns a board's state in a dry run. That state does not follow the log, so this checks on the real board
// that the caller may still see it, and that it has no text which has been redacted since.
func (j *job) rehearsed(ctx context.Context, boardID string) (*board.State, error) {
	view, _, err := j.authorize(ctx, boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	state := cmp.Or(j.states[boardID], view.State)
	if view.State.RedactedThrough() > state.RedactedThrough() {
		return nil, refusal.New(refusal.Unavailable, "text on board %q was redacted during the dry run; try again", boardID)
	}
	return state, nil
}

// halfOf reads the other board's event of a move. A reason why that board cannot take part goes into the Half.
func (j *job) halfOf(ctx context.Context, boardID string, move *boardlogv1.Event) (otherID string, _ board.Half, _ error) {
	link := move.GetOtherHalf()
	if link == nil || link.GetBoardId() == boardID {
		return "", board.Half{}, nil
	}
	commit, err := j.commitAt(ctx, link)
	switch {
	case aboutBoard(err):
		return "", board.Half{Err: err}, nil
	case commit == nil:
		return "", board.Half{}, err
	}
	return link.GetBoardId(), board.Half{Event: commit.Events[link.GetSeq()-commit.First]}, nil
}

// commitAt returns the commit that holds an event of another board. It returns nil if there is no such event, as when
// the link comes from an import.
func (j *job) commitAt(ctx context.Context, link *boardlogv1.EventLink) (*eventlog.Commit, error) {
	view, _, err := j.authorize(ctx, link.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil || link.GetSeq() == 0 || link.GetSeq() > view.Head.Seq {
		return nil, err
	}
	commit, err := j.Log.Locate(ctx, eventlog.Board(link.GetBoardId()), view.Head, link.GetSeq())
	if err != nil {
		return nil, err
	}
	if commit.Purged {
		return nil, refusal.NoBoard(link.GetBoardId())
	}
	return commit, nil
}
