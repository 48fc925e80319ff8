package auth

import (
	"context"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	rpc "github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// RequireScope refuses a call that the caller's token is not for.
func RequireScope(ctx context.Context, call connect.Spec) error {
	return checkScope(callerOf(ctx).token, call)
}

func checkScope(token *boardlogv1.TokenInfo, call connect.Spec) error {
	if token.GetScope() == nil && token.GetExpiresAt() == nil {
		return nil
	}
	open := openToTokens(call)
	changes := call.IdempotencyLevel != connect.IdempotencyNoSideEffects
	grants := changes && strings.HasPrefix(call.Procedure, "/"+rpc.UserServiceName+"/") && !open.GetExpiring()
	switch {
	case token.GetScope().GetReadOnly() && changes && !open.GetReadOnly():
		return readOnly()
	case len(token.GetScope().GetBoardIds()) > 0 && !open.GetSomeBoards():
		return refusal.New(refusal.Forbidden, "this token is limited to some boards, and this call reaches beyond them")
	case token.GetScope().GetWorkspaceId() != "" && !open.GetSomeBoards() && !open.GetOneWorkspace():
		return refusal.New(refusal.Forbidden, "this token is limited to one workspace, and this call reaches beyond it")
	case token.GetExpiresAt() != nil && !token.GetSession() && grants:
		return refusal.New(refusal.Forbidden,
			"a token that expires cannot make tokens or login links, nor add or change users")
	}
	return nil
}

// openToTokens returns what the call's .proto file declares. A call that declares nothing is closed to limited tokens.
func openToTokens(call connect.Spec) *boardlogv1.OpenToTokens {
	name := strings.ReplaceAll(strings.TrimPrefix(call.Procedure, "/"), "/", ".")
	method, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return nil
	}
	return proto.GetExtension(method.Options(), boardlogv1.E_OpenToTokens).(*boardlogv1.OpenToTokens)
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
