package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

// CreateUser implements UserService.
func (s Service) CreateUser(
	ctx context.Context, request *boardlogv1.CreateUserRequest,
) (*boardlogv1.CreateUserResponse, error) {
	if err := RequireOperator(ctx); err != nil {
		return nil, err
	}
	if err := checkName(request.GetName()); err != nil {
		return nil, err
	}
	if id := request.GetUserId(); id != "" && (!strings.HasPrefix(id, board.UserIDPrefix) || id == board.UserIDPrefix) {
		return nil, refusal.New(refusal.Invalid, "userId: %q must start with %s, as in %[2]spat", id, board.UserIDPrefix)
	}
	loginKey, err := s.loginKeyOf(request)
	if err != nil {
		return nil, err
	}
	userID, err := s.newUserID(ctx, request.GetUserId(), loginKey)
	if err != nil {
		return nil, err
	}
	wanted := &boardlogv1.User{
		Id: userID, Name: request.GetName(), Email: request.GetEmail(),
		Role: cmp.Or(request.GetRole(), boardlogv1.ServerRole_SERVER_ROLE_USER), CreatedAt: timestamppb.Now(),
	}
	response, audit := new(boardlogv1.CreateUserResponse), s.newRecorder()
	account, err := s.Users.UpdateWithAddress(ctx, userID, wanted.GetEmail(), func(added *stored.Account) error {
		response.Token, response.AlreadyCreated = "", added.GetUser() != nil
		if response.GetAlreadyCreated() {
			return checkRetry(added, wanted, loginKey)
		}
		// Check now, so that a refused user is not recorded.
		if err := s.Users.RequireFree(ctx, wanted.GetEmail(), ""); err != nil {
			return err
		}
		added.User = proto.CloneOf(wanted)
		if loginKey != "" {
			added.LoginKeys = []string{loginKey}
		}
		response.Token = addToken(added, &boardlogv1.TokenInfo{Name: "first"})
		return audit.record(ctx, About(wanted, auditlog.UserCreated, "role", wanted.GetRole().String()))
	})
	if err != nil {
		return nil, err
	}
	response.User = account.GetUser()
	if loginKey == "" {
		return response, nil
	}
	ownerID, err := s.Users.BindLogin(ctx, userID, loginKey)
	if err == nil && ownerID != userID {
		err = refusal.New(refusal.IDTaken, "the person signed in as %s while %s was being added; merge the two", ownerID, userID)
	}
	return response, err
}

// loginKeyOf returns "" if a request names no outside login.
func (s Service) loginKeyOf(request *boardlogv1.CreateUserRequest) (string, error) {
	issuer := cmp.Or(request.GetIssuer(), s.Issuer)
	switch {
	case request.GetSubject() == "" && request.GetIssuer() == "":
		return "", nil
	case request.GetSubject() == "":
		return "", refusal.New(refusal.Invalid, "an issuer needs a subject: the person's sub claim there")
	case issuer == "":
		return "", refusal.New(refusal.Invalid, "a subject needs an issuer, since this server has none of its own")
	}
	return accounts.LoginKey(issuer, request.GetSubject()), nil
}

// newUserID returns the id for a new user: the one asked for, that of the login's owner, or one that the server picks.
func (s Service) newUserID(ctx context.Context, askedFor, loginKey string) (string, error) {
	if loginKey == "" {
		return cmp.Or(askedFor, board.UserIDPrefix+ids.New()), nil
	}
	switch ownerID, known, err := s.Users.Store().Login(ctx, loginKey); {
	case err != nil:
		return "", err
	case !known:
		// The id is derived, so that a retry finds the account even if the login was not stored.
		return cmp.Or(askedFor, board.UserIDPrefix+ids.Derived("user", loginKey)), nil
	case ownerID == "":
		return "", refusal.New(refusal.IDTaken, "the user with this issuer and subject has been erased, and cannot be added again")
	case askedFor != "" && askedFor != ownerID:
		return "", refusal.New(refusal.IDTaken, "user %s already has this issuer and subject; use that account", ownerID)
	default:
		return ownerID, nil
	}
}

// checkRetry returns users.ErrUnchanged if an existing account is the one that a request asks for.
func checkRetry(existing *stored.Account, wanted *boardlogv1.User, loginKey string) error {
	user := existing.GetUser()
	same := user.GetName() == wanted.GetName() && user.GetRole() == wanted.GetRole() && user.GetMergedInto() == "" &&
		(wanted.GetEmail() == "" || users.SameAddress(user.GetEmail(), wanted.GetEmail())) &&
		(loginKey == "" || slices.Contains(existing.GetLoginKeys(), loginKey))
	if !same {
		return refusal.New(refusal.IDTaken, "user %s exists, with other details; update that user, or choose another id", user.GetId())
	}
	return users.ErrUnchanged
}
