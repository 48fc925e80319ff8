package auth

import (
	"context"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	rpc "github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// These lists say what is allowed, so a new call is closed to a limited token until it is listed,
// or the schema marks it as free of side effects where that is enough.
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
		rpc.QueryServiceCountEventsProcedure, rpc.QueryServiceGetFlowProcedure,
		rpc.UserServiceGetCallerProcedure, rpc.UserServiceGetUserNamesProcedure, rpc.UserServiceCreateTicketProcedure,
	}
	// passingCalls are UserService's changes that hand out no access beyond the token's own life.
	passingCalls = []string{
		rpc.UserServiceCreateTicketProcedure, rpc.UserServiceRevokeTokenProcedure, rpc.UserServiceEraseUserProcedure,
	}
)

// RequireScope refuses a call that the caller's token is not for.
func RequireScope(ctx context.Context, call connect.Spec) error {
	return checkScope(callerOf(ctx).token, call)
}

func checkScope(token *boardlogv1.TokenInfo, call connect.Spec) error {
	changes := call.IdempotencyLevel != connect.IdempotencyNoSideEffects
	grants := changes && strings.HasPrefix(call.Procedure, "/"+rpc.UserServiceName+"/") && !slices.Contains(passingCalls, call.Procedure)
	switch {
	case token.GetScope().GetReadOnly() && changes && !slices.Contains(readingCalls, call.Procedure):
		return readOnly()
	case len(token.GetScope().GetBoardIds()) > 0 && !slices.Contains(boardCalls, call.Procedure):
		return refusal.New(refusal.Forbidden, "this token is limited to some boards, and this call reaches beyond them")
	case token.GetExpiresAt() != nil && !token.GetSession() && grants:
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
