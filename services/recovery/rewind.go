package recovery

import (
	"context"
	"slices"
	"strconv"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/command"
)

// RewindBoard implements RecoveryService.
func (s *Service) RewindBoard(
	ctx context.Context, request *boardlogv1.RewindBoardRequest, stream boardlogv1connect.RecoveryServiceRewindBoardServerStream,
) error {
	if _, _, err := s.authorize(ctx, request.GetBoardId(), boardlogv1.Role_ROLE_ADMIN); err != nil {
		return err
	}
	return s.inTurn(ctx, func() error {
		now, past, err := s.pointsOf(ctx, request)
		if err != nil {
			return err
		}
		j, fromSeq, toSeq := s.newJob(request.GetRecoveryId(), request.GetDryRun()), now.Head.Seq, past.Head.Seq
		j.send = func(step *boardlogv1.RecoveryStep) error {
			return stream.Send(&boardlogv1.RewindBoardResponse{RecoveryId: j.id, Step: step, FromSeq: fromSeq, ToSeq: toSeq})
		}
		if err := j.report(nil); err != nil {
			return err
		}
		plan, err := j.planRewind(ctx, request.GetBoardId(), now, past)
		if err != nil || plan.Remaining() == 0 {
			return err
		}
		err = j.audit(ctx, auditlog.BoardRewound, request.GetBoardId(), now.State,
			"fromSeq", strconv.FormatUint(fromSeq, 10), "toSeq", strconv.FormatUint(toSeq, 10))
		if err != nil {
			return err
		}
		return j.rewind(ctx, request.GetBoardId(), plan)
	})
}

// pointsOf returns a board as it is, and as a rewind would make it.
func (s *Service) pointsOf(ctx context.Context, request *boardlogv1.RewindBoardRequest) (now, past boardcache.View, err error) {
	point := boardcache.Point{Time: request.GetToTime()}
	if to, ok := request.GetTo().(*boardlogv1.RewindBoardRequest_ToSeq); ok {
		point.Seq = &to.ToSeq
	}
	present := func(ctx context.Context) (boardcache.View, error) {
		view, _, err := s.authorize(ctx, request.GetBoardId(), boardlogv1.Role_ROLE_ADMIN)
		return view, err
	}
	visit := boardcache.Visit{Key: eventlog.Board(request.GetBoardId()), Present: present, Points: []boardcache.Point{point}}
	err = s.Boards.Visit(ctx, visit, func(present boardcache.View, views []boardcache.View) error {
		now, past = present, views[0]
		return nil
	})
	switch {
	case err != nil:
	case past.State.Board() == nil:
		err = refusal.New(refusal.Invalid, "the board did not exist yet at that point; choose a later one")
	case request.IfSeq != nil && request.GetIfSeq() != now.Head.Seq:
		mismatch := refusal.New(refusal.SeqMismatch, "the board is at seq %d, not %d", now.Head.Seq, request.GetIfSeq())
		mismatch.Detail.Cursor, err = now.Head.Cursor().String(), mismatch
	}
	return now, past, err
}

func (j *job) planRewind(ctx context.Context, boardID string, now, past boardcache.View) (*board.Rewind, error) {
	merged := map[string]string{}
	for _, userID := range board.UsersOf(past.State) {
		account, err := j.Commands.Users.Resolve(ctx, userID)
		if err != nil {
			return nil, err
		}
		if presentID := account.GetUser().GetId(); presentID != "" && presentID != userID {
			merged[userID] = presentID
		}
	}
	plan := board.NewRewind(past.State, merged)
	types := slices.Concat(board.ArrivalTypes, board.RemovalTypes)
	for commit, err := range j.Log.ReadContaining(ctx, eventlog.Board(boardID), now.Head, past.Head.Seq+1, types...) {
		if err == nil {
			err = j.keepAlive()
		}
		if err != nil {
			return nil, err
		}
		// The moves in an imported history were made between other boards.
		imported := commit.Imported()
		for _, event := range commit.Events {
			if event.GetSeq() > past.Head.Seq && !imported {
				plan.Scan(event)
			}
		}
	}
	for _, otherID := range plan.Visited() {
		// This needs no role on that board: it only keeps text blank.
		other, err := j.Summaries.Current(ctx, eventlog.Board(otherID))
		if err != nil {
			return nil, err
		}
		plan.RedactLike(otherID, other.State)
	}
	return plan, plan.Start(now.State)
}

func (j *job) rewind(ctx context.Context, boardID string, plan *board.Rewind) error {
	for plan.Remaining() > 0 {
		otherID, half, err := j.halfOf(ctx, boardID, plan.NextMove())
		if err != nil {
			return err
		}
		step, message, err := j.apply(ctx, command.RecoveryStep{
			BoardID: boardID, OtherBoardID: otherID,
			Decide: func(state *board.State, request board.Request) (board.Step, error) {
				return plan.Decide(state, request, half)
			},
		})
		if err != nil {
			return err
		}
		plan.Advance(step)
		message.Remaining = uint64(plan.Remaining())
		if err := j.report(message); err != nil {
			return err
		}
	}
	return nil
}
