package command

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/server/tenancy"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// Service implements BoardService and WorkspaceService.
type Service struct {
	Writer *Writer
	Users  *users.Directory
	Walls  tenancy.Walls
	Audit  *auditlog.Log
}

// Submit implements BoardService.
func (s Service) Submit(ctx context.Context, request *boardlogv1.SubmitRequest) (*boardlogv1.SubmitResponse, error) {
	commands := request.GetCommands()
	if err := limits.RequestCommands.Check(len(commands)); err != nil {
		return nil, err
	}
	write, err := newWrite(ctx, request.GetRequestId(), &boardlogv1.SubmitRequest{Commands: commands, IfSeq: request.IfSeq})
	if err != nil {
		return nil, err
	}
	boardID := request.GetBoardId()
	if boardID == "" {
		if commands[0].GetCreateBoard() == nil {
			return nil, refusal.New(refusal.Invalid, "boardId is missing; it may be left out only with createBoard")
		}
		boardID = ids.Derived(write.user.GetId(), write.requestID)
	}
	telemetry.TraceOf(ctx).SetBoard(boardID)
	if err := auth.RequireWritable(ctx, boardID); err != nil {
		return nil, err
	}
	write.key, write.ifSeq, write.erases = eventlog.Board(boardID), request.IfSeq, hasRedact(commands)
	if request.GetSince() != "" {
		since, err := api.ParseCursor(request.GetSince())
		if err != nil {
			return nil, refusal.New(refusal.CursorMalformed, "since: %v", err)
		}
		write.since = &since
	}
	if err := s.plan(ctx, write, commands); err != nil {
		return nil, err
	}

	result, err := s.submitToBoard(ctx, write)
	if err == nil && board.Redacts(result.events) {
		err = s.Writer.log.DeleteSnapshots(context.WithoutCancel(ctx), write.key)
		err = cmp.Or(err, s.Writer.eraseFiles(ctx, write.key))
	}
	if err != nil {
		return nil, err
	}
	return &boardlogv1.SubmitResponse{
		Events: result.events, Cursor: result.cursor.String(), Position: result.position.String(),
		BoardId: boardID, RequestId: write.requestID,
	}, nil
}

// newWrite returns a pendingWrite with a digest of content. A retry with the same request id must match the digest.
func newWrite(ctx context.Context, requestID string, content proto.Message) (*pendingWrite, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(content)
	if err != nil {
		return nil, err
	}
	if api.RecoveryOf(requestID) != "" {
		return nil, refusal.New(refusal.Invalid, "request ids of the form of %q are reserved for bulk undos and rewinds", requestID)
	}
	if requestID == "" {
		requestID = ids.New()
	}
	telemetry.TraceOf(ctx).SetID(requestID)
	digest := sha256.Sum256(encoded)
	return &pendingWrite{
		user: auth.UserOf(ctx), tokenID: auth.TokenIDOf(ctx), requestID: requestID, digest: digest[:16], bytes: len(encoded),
	}, nil
}

// plan loads the data that a write's commands need, so that deciding needs no I/O. Refusals found
// while loading are delayed until the decision. That way a retry still gets its original answer,
// and a caller without access learns nothing about the board.
func (s Service) plan(ctx context.Context, write *pendingWrite, commands []*boardlogv1.Command) error {
	if err := rule.CheckCommands(commands); err != nil {
		return err
	}
	if err := s.findFiles(ctx, write, commands); err != nil {
		return err
	}
	needs := board.NeedsOf(commands)
	undone, undoErr := s.findUndone(ctx, write, commands)
	userErr := s.checkUsers(ctx, len(commands), func(i int) *boardlogv1.SetMember { return commands[i].GetSetMember() })
	past, pastErr := s.findPast(ctx, write, commands)
	if err := cmp.Or(transientOnly(undoErr), transientOnly(userErr), pastErr); err != nil {
		return err
	}

	others := slices.Concat(needs.OtherBoards, undone.otherBoards)
	others = slices.DeleteFunc(others, func(id string) bool { return id == write.key.BoardID() })
	slices.Sort(others)
	others = slices.Compact(others)
	if len(others) > 1 {
		return refusal.New(refusal.Invalid, "a request may move cards to or from one other board, and this one names %d", len(others))
	}
	if len(others) == 1 {
		write.other = eventlog.Board(others[0])
	}
	if err := s.readModeration(ctx, write, undone); err != nil {
		return err
	}
	if err := s.readRemovals(ctx, write, commands); err != nil {
		return err
	}
	write.workspaces = slices.Concat(needs.Workspaces, undone.workspaces)
	write.createsBoard = len(commands) > 0 && commands[0].GetCreateBoard() != nil
	write.confirm = s.confirmOnBoard
	write.decide = func(state *board.State, request board.Request) (board.Decision, error) {
		if undoErr != nil {
			return board.Decision{}, undoErr
		}
		request.Undone, request.Past = undone.blanked(state, request.Other.State), past
		decision, err := board.Decide(state, request, commands)
		return decision, cmp.Or(err, userErr)
	}
	return nil
}

// checkUsers refuses the first command that gives a role to a user who doesn't exist.
func (s Service) checkUsers(ctx context.Context, commands int, setMember func(int) *boardlogv1.SetMember) error {
	for i := range commands {
		if setMember(i) == nil {
			continue
		}
		userID := setMember(i).GetUserId()
		if exists, err := s.Users.Exists(ctx, userID); err != nil {
			return err
		} else if !exists {
			return auth.NoUser(userID).AtCommand(i)
		}
	}
	return nil
}

// transientOnly returns err if a retry could succeed, and nil for a refusal of the request itself.
func transientOnly(err error) error {
	switch refusal.ReasonOf(err) {
	case refusal.Unavailable, refusal.Busy, boardlogv1.Reason_REASON_UNSPECIFIED:
		return err
	default:
		return nil
	}
}
