package auth

import (
	"context"
	"slices"

	"connectrpc.com/connect/v2"

	rpc "github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/refusal"
)

// A scoped token may make only the calls that are listed for it, so a new call is closed to it
// until someone has looked.
var (
	// readingCalls change nothing that is stored, though the schema doesn't mark them so.
	readingCalls = []string{
		rpc.ReplayServiceWatchProcedure, rpc.ReplayServiceReplayLogProcedure,
		rpc.UserServiceCreateTicketProcedure, rpc.PresenceServiceSetPresenceProcedure,
	}
	// boardCalls reach no board, or judge each by board.Caller, which knows the token's boards.
	boardCalls = []string{
		rpc.BoardServiceSubmitProcedure, rpc.BoardServicePurgeBoardProcedure,
		rpc.ReplayServiceGetBoardProcedure, rpc.ReplayServiceDiffBoardProcedure, rpc.ReplayServiceReplayProcedure,
		rpc.ReplayServiceWatchProcedure, rpc.ReplayServiceGetCursorsProcedure,
		rpc.PresenceServiceSetPresenceProcedure, rpc.PresenceServiceGetPresenceProcedure,
		rpc.QueryServiceGetCardProcedure, rpc.QueryServiceSearchCardsProcedure, rpc.QueryServiceListBoardsProcedure,
		rpc.QueryServiceListCommentsProcedure, rpc.QueryServiceListActivityProcedure, rpc.QueryServiceListDescriptionVersionsProcedure,
		rpc.UserServiceGetCallerProcedure, rpc.UserServiceGetUserNamesProcedure, rpc.UserServiceCreateTicketProcedure,
	}
	// grantingCalls hand out access that would outlast a token that expires.
	grantingCalls = []string{
		rpc.UserServiceCreateTokenProcedure, rpc.UserServiceCreateLoginLinkProcedure,
		rpc.UserServiceCreateUserProcedure, rpc.UserServiceUpdateUserProcedure,
	}
)

// RequireScope refuses a call that the caller's token is not for.
func RequireScope(ctx context.Context, call connect.Spec) error {
	switch token := callerOf(ctx).token; {
	case token.GetScope().GetReadOnly() && call.IdempotencyLevel != connect.IdempotencyNoSideEffects && !slices.Contains(readingCalls, call.Procedure):
		return readOnly()
	case len(token.GetScope().GetBoardIds()) > 0 && !slices.Contains(boardCalls, call.Procedure):
		return refusal.New(refusal.Forbidden, "this token is limited to some boards, and this call reaches beyond them")
	case token.GetExpiresAt() != nil && !token.GetSession() && slices.Contains(grantingCalls, call.Procedure):
		return refusal.New(refusal.Forbidden, "a token that expires cannot make tokens or login links, nor add or change users")
	}
	return nil
}

// RequireWritable refuses a token that may not change a board, whatever role its user has there.
func RequireWritable(ctx context.Context, boardID string) error {
	switch scope := UserOf(ctx).GetTokenScope(); {
	case scope.GetReadOnly():
		return readOnly()
	case len(scope.GetBoardIds()) > 0 && !slices.Contains(scope.GetBoardIds(), boardID):
		return refusal.NoBoard(boardID)
	}
	return nil
}

func readOnly() error { return refusal.New(refusal.Forbidden, "this token may only read") }
