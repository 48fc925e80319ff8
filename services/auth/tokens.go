package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

// OperatorToken returns previous if it is still a valid token of the first operator. Otherwise it creates a new
// token. It revokes existing tokens only if the account is damaged, because the damage may have lost a revocation.
func (a *Authenticator) OperatorToken(ctx context.Context, previous string) (string, error) {
	ctx = natsconn.Essential(ctx)
	repaired, err := a.users.Store().RepairIfLockedOut(ctx)
	if err != nil {
		return "", err
	}
	for _, fault := range repaired {
		a.config.Logger.ErrorContext(ctx, "repaired the users; run `boardlog verify` to check the rest", "fault", fault)
		a.users.Forget(accounts.OperatorID, badToken())
	}
	if presented, err := ParseToken(previous); err == nil && presented.userID == accounts.OperatorID {
		if _, err := a.Verify(ctx, presented); refusal.ReasonOf(err) != refusal.Unauthenticated {
			return previous, err
		}
	}
	var token string
	var joined bool
	info := &boardlogv1.TokenInfo{Name: "made by serve"}
	operator, err := a.users.Update(ctx, accounts.OperatorID, func(operator *stored.Account) error {
		joined = operator.GetUser() != nil
		if !joined {
			operator.User = &boardlogv1.User{
				Id: accounts.OperatorID, Name: "operator", Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR,
				CreatedAt: timestamppb.Now(),
			}
		}
		// Ignore the limit on tokens per user, because a server must always be able to start.
		token = addToken(operator, info)
		return nil
	})
	if err == nil {
		err = a.config.Audit.Record(ctx, aboutToken(operator.GetUser(), auditlog.TokenCreated, info))
	}
	if err == nil && joined && !a.config.Conn.Embedded() {
		a.config.Logger.WarnContext(ctx, "joined the installation that this NATS already holds, "+
			"and made an operator's token for it; for an installation of its own, give this server a --nats-namespace")
	}
	return token, err
}

// addToken completes info and adds its token, and drops those that have expired.
func addToken(to *stored.Account, info *boardlogv1.TokenInfo) string {
	token := "blt." + to.GetUser().GetId() + "." + rand.Text()
	hash := sha256.Sum256([]byte(token))
	info.Id, info.CreatedAt = ids.New(), timestamppb.Now()
	to.Tokens = append(slices.DeleteFunc(to.Tokens, hasExpired), &stored.Token{Info: info, Sha256: hash[:]})
	users.SettleImported(to)
	return token
}

func hasExpired(token *stored.Token) bool {
	at := token.GetInfo().GetExpiresAt()
	return at != nil && time.Now().After(at.AsTime())
}

// CreateToken implements UserService.
func (s Service) CreateToken(
	ctx context.Context, request *boardlogv1.CreateTokenRequest,
) (*boardlogv1.CreateTokenResponse, error) {
	allowed, err := s.authorityOver(ctx, request.GetUserId())
	if err == nil {
		request, err = allowed.narrow(UserOf(ctx).GetId(), request)
	}
	if err != nil {
		return nil, err
	}
	userID, workspaceID := allowed.userID, request.GetScope().GetWorkspaceId()
	response := &boardlogv1.CreateTokenResponse{Info: &boardlogv1.TokenInfo{Name: request.GetName()}}
	if userID != UserOf(ctx).GetId() {
		response.Info.CreatedBy = UserOf(ctx).GetId()
	}
	if response.Info.ExpiresAt, err = tokenExpiry(request.GetExpiresIn(), loginEnd(ctx, userID)); err != nil {
		return nil, err
	}
	if proto.Size(request.GetScope()) > 0 {
		response.Info.Scope = request.GetScope()
	}
	owner, err := s.updateExisting(ctx, userID, func(owner *stored.Account) error {
		if err := checkWorkspaceScope(owner.GetUser(), workspaceID); err != nil {
			return err
		}
		response.Token = addToken(owner, response.GetInfo())
		if !allowed.whole {
			dropOldMemberToken(owner, workspaceID)
		}
		if err := limits.UserTokens.Check(len(owner.GetTokens())); err != nil {
			return err
		}
		return limits.UserTokenBytes.Check(proto.Size(owner))
	})
	if err == nil {
		err = Record(ctx, s.Audit, aboutToken(owner.GetUser(), auditlog.TokenCreated, response.GetInfo()))
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// loginEnd returns the latest expiry of a credential that the caller makes for a user, or zero for
// no limit. A credential for the caller must not outlast their session or JWT. Otherwise they would
// keep their access after being removed at the issuer.
func loginEnd(ctx context.Context, userID string) time.Time {
	if userID != UserOf(ctx).GetId() {
		return time.Time{}
	}
	return callerOf(ctx).Expiry()
}

// tokenExpiry returns when a new token ends, or nil for never.
func tokenExpiry(lifetime *durationpb.Duration, loginEnd time.Time) (*timestamppb.Timestamp, error) {
	asked := time.Now().Add(lifetime.AsDuration())
	switch {
	case lifetime == nil && loginEnd.IsZero():
		return nil, nil
	case lifetime == nil:
		return timestamppb.New(loginEnd), nil
	case !loginEnd.IsZero() && asked.After(loginEnd):
		return nil, refusal.New(refusal.Forbidden,
			"a token cannot outlast the session or JWT that makes it, which ends in %v; ask an operator for a longer one",
			time.Until(loginEnd).Truncate(time.Second))
	}
	return timestamppb.New(asked), nil
}

// ListTokens implements UserService.
func (s Service) ListTokens(
	ctx context.Context, request *boardlogv1.ListTokensRequest,
) (*boardlogv1.ListTokensResponse, error) {
	allowed, err := s.authorityOver(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	userID := allowed.userID
	owner, err := s.Users.Current(ctx, userID)
	if err != nil {
		return nil, err
	}
	if owner.GetUser() == nil {
		return nil, NoUser(userID)
	}
	response := new(boardlogv1.ListTokensResponse)
	for _, token := range owner.GetTokens() {
		if !hasExpired(token) && allowed.covers(token.GetInfo()) {
			response.Tokens = append(response.Tokens, token.GetInfo())
		}
	}
	return response, nil
}

// RevokeToken implements UserService.
func (s Service) RevokeToken(
	ctx context.Context, request *boardlogv1.RevokeTokenRequest,
) (*boardlogv1.RevokeTokenResponse, error) {
	allowed, err := s.authorityOver(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	ctx = natsconn.Essential(context.WithoutCancel(ctx)) // Once it is recorded, it goes on if the caller leaves.
	userID, audit := allowed.userID, s.newRecorder()
	_, err = s.updateExisting(ctx, userID, func(owner *stored.Account) error {
		at := slices.IndexFunc(owner.GetTokens(), func(token *stored.Token) bool {
			return token.GetInfo().GetId() == request.GetTokenId() && allowed.covers(token.GetInfo())
		})
		if at < 0 {
			return refusal.New(refusal.NotFound, "user %q has no token with the id %q", userID, request.GetTokenId())
		}
		revoked := owner.GetTokens()[at].GetInfo()
		owner.Tokens = slices.Delete(owner.Tokens, at, at+1)
		return audit.record(ctx, aboutToken(owner.GetUser(), auditlog.TokenRevoked, revoked))
	})
	return &boardlogv1.RevokeTokenResponse{}, err
}
