package invitation

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/users"
)

// Accepting takes three steps: claim the invitation for one user, give the role, and mark the invitation as finished.
// The same user may repeat an attempt that was interrupted.

type entry = statestore.Entry[*stored.Invitation]

// offer is an open invitation whose inviter is still an admin.
type offer struct {
	entry
	inviter *boardlogv1.User
	// state is that of the invitation's board or workspace.
	state *board.State
}

func gone() error {
	return refusal.New(refusal.NotFound, "this invitation has expired, or has been used or revoked; ask for a new one")
}

// find returns the invitation that a code belongs to, and whether the code is the one that was sent by e-mail.
func (s *Service) find(ctx context.Context, code string) (found entry, mailed bool, _ error) {
	key := code[:max(strings.LastIndexByte(code, '.'), 0)]
	if statestore.CheckKey(key) != nil {
		return found, false, gone()
	}
	found, err := s.table.Get(ctx, key)
	if err != nil {
		return found, false, err
	}
	mailed = subtle.ConstantTimeCompare(found.Value.GetMailedSha256(), hashOf(code)) == 1
	if !mailed && subtle.ConstantTimeCompare(found.Value.GetLinkSha256(), hashOf(code)) != 1 || hasExpired(found.Value) {
		return found, false, gone()
	}
	return found, mailed, nil
}

// offerOf refuses an invitation that has been used, or whose inviter could no longer make it.
func (s *Service) offerOf(ctx context.Context, found entry) (offer, error) {
	inviter, err := s.config.Users.ResolveCurrent(ctx, found.Value.GetInfo().GetInviterId())
	if err != nil {
		return offer{}, err
	}
	crossesTenants := s.config.Isolated && found.Value.GetInfo().GetBoardId() != ""
	if !isOpen(found.Value) || crossesTenants || inviter.GetUser() == nil || inviter.GetUser().GetDisabled() {
		return offer{}, gone()
	}
	state, err := s.authorize(ctx, inviter.GetUser(), found.Value.GetInfo())
	if reason := refusal.ReasonOf(err); reason == refusal.BoardNotFound || reason == refusal.NotFound || reason == refusal.Forbidden {
		err = gone()
	}
	return offer{found, inviter.GetUser(), state}, err
}

// AcceptInvitation implements InvitationService.
func (s *Service) AcceptInvitation(
	ctx context.Context, request *boardlogv1.AcceptInvitationRequest,
) (*boardlogv1.AcceptInvitationResponse, error) {
	user := auth.UserOf(ctx)
	found, _, err := s.find(ctx, request.GetCode())
	if err != nil {
		return nil, err
	}
	response := &boardlogv1.AcceptInvitationResponse{Invitation: found.Value.GetInfo()}
	if found.Value.GetFinished() && found.Value.GetAcceptedBy() == user.GetId() {
		return response, nil
	}
	open, err := s.offerOf(ctx, found)
	if err != nil {
		return nil, err
	}
	if err := s.requireInvitee(ctx, open, user); err != nil {
		return nil, err
	}
	if open, err = s.claim(ctx, open, user.GetId()); err != nil {
		return nil, err
	}
	return response, s.grant(ctx, open)
}

// requireInvitee refuses a user who is evidently not the person invited. A user with no address may be.
func (s *Service) requireInvitee(ctx context.Context, open offer, user *boardlogv1.User) error {
	info := open.Value.GetInfo()
	forAnother := refusal.New(refusal.Forbidden, "this invitation is for someone else; sign in as them, or ask for one of your own")
	switch {
	case user.GetWorkspaceId() != "" && user.GetWorkspaceId() != workspaceOf(info, open.state):
		return refusal.New(refusal.Forbidden, "your account reaches only its own workspace")
	case users.SameAddress(user.GetEmail(), info.GetEmail()):
		return nil
	case user.GetEmail() != "" || user.GetId() == open.inviter.GetId():
		return forAnother
	case s.config.Isolated:
		return nil // A refusal would show that someone in another tenant has the address.
	}
	holders, err := s.config.Users.Holders(ctx, info.GetEmail(), "")
	if len(holders) > 0 {
		return forAnother
	}
	return err
}

// Join accepts an invitation for someone who has no account, and returns the id of their new user. It succeeds at most
// once for an invitation, so the caller may sign them in.
func (s *Service) Join(ctx context.Context, code, name string) (userID string, _ error) {
	const nameCharacters = 256
	name = strings.TrimSpace(name)
	if utf8.RuneCountInString(name) > nameCharacters {
		return "", refusal.New(refusal.Invalid, "a name may have at most %d characters", nameCharacters)
	}
	if s.config.SignInElsewhere {
		return "", refusal.New(refusal.Unauthenticated, "sign in first, and then open the invitation again")
	}
	found, mailed, err := s.find(ctx, code)
	if err != nil {
		return "", err
	}
	open, err := s.offerOf(ctx, found)
	if err != nil {
		return "", err
	}
	user, err := s.newcomer(ctx, open, name, mailed)
	if err != nil {
		return "", err
	}
	if open, err = s.claim(ctx, open, user.GetId()); err != nil {
		return "", err
	}
	_, err = s.config.Users.UpdateWithAddress(ctx, user.GetId(), user.GetEmail(), func(account *stored.Account) error {
		if account.GetUser() != nil {
			return users.ErrUnchanged
		}
		account.User = user
		return nil
	})
	if err != nil {
		return "", s.unclaim(ctx, open, err)
	}
	return user.GetId(), s.grant(ctx, open)
}

// newcomer returns the user to make for an invitation. The inviter has seen its link, and could open it themselves. So
// the user gets the address only if the code came by e-mail, or if the inviter could give them any address anyway.
func (s *Service) newcomer(ctx context.Context, open offer, name string, mailed bool) (*boardlogv1.User, error) {
	info := open.Value.GetInfo()
	mailbox, _, _ := strings.Cut(info.GetEmail(), "@")
	// Each code has its own id, so that after an interrupted attempt the other code cannot sign in to the account.
	userID := board.UserIDPrefix + ids.Derived("invited user", open.Value.GetNewUserId(), strconv.FormatBool(mailed))
	user := &boardlogv1.User{
		Id: userID, Name: cmp.Or(name, mailbox), Role: boardlogv1.ServerRole_SERVER_ROLE_USER,
		CreatedAt: timestamppb.Now(),
	}
	proven := mailed || open.Value.GetByUnlimitedOperator() && auth.IsOperator(open.inviter)
	if s.config.Isolated && !proven {
		user.WorkspaceId = workspaceOf(info, open.state)
	}
	if s.config.Isolated || proven {
		user.Email = info.GetEmail()
	}
	holders, err := s.config.Users.Holders(ctx, info.GetEmail(), user.GetWorkspaceId())
	if len(holders) > 0 && holders[0].GetUser().GetId() != user.GetId() {
		return nil, refusal.New(refusal.Unauthenticated, "this address has an account; sign in to it, and then open the invitation again")
	}
	return user, err
}

// claim reserves an invitation for a user.
func (s *Service) claim(ctx context.Context, open offer, userID string) (_ offer, err error) {
	switch open.Value.GetAcceptedBy() {
	case userID:
		return open, nil
	case "":
		open.Value.AcceptedBy = userID
		open.Revision, err = s.table.Put(ctx, open.Key, open.Value, open.Revision)
		return open, goneIfChanged(err)
	default:
		return open, gone()
	}
}

// unclaim opens an invitation to others again, if cause shows that the role was not given. It returns cause.
func (s *Service) unclaim(ctx context.Context, open offer, cause error) error {
	if reason := refusal.ReasonOf(cause); reason != refusal.Unavailable && reason != boardlogv1.Reason_REASON_UNSPECIFIED {
		open.Value.AcceptedBy = ""
		_, _ = s.table.Put(ctx, open.Key, open.Value, open.Revision) // If this fails, the inviter can invite them again.
	}
	return cause
}

// grant gives the role to the user who has claimed an invitation, and marks it as finished.
func (s *Service) grant(ctx context.Context, open offer) error {
	info, userID := open.Value.GetInfo(), open.Value.GetAcceptedBy()
	if err := s.record(ctx, auditlog.InvitationAccepted, userID, userID, info, open.state); err != nil {
		return err
	}
	if err := s.config.Writer.RaiseRole(ctx, placeOf(info), open.inviter, userID, info.GetRole()); err != nil {
		return s.unclaim(ctx, open, err)
	}
	open.Value.Finished, info.Email = true, ""
	_, err := s.table.Put(ctx, open.Key, open.Value, open.Revision)
	return goneIfChanged(err)
}

func goneIfChanged(err error) error {
	if errors.Is(err, statestore.ErrConflict) {
		return gone()
	}
	return err
}

// Welcome accepts the invitations to the address that a user has just got, so that they need no link. Between tenants
// it does nothing, because joining would show one tenant a person who may belong to another.
func (s *Service) Welcome(ctx context.Context, user *boardlogv1.User) {
	const atMost = 100
	if s.config.Isolated || user.GetWorkspaceId() != "" {
		return
	}
	seen := 0
	for found, err := range s.table.All(ctx, "*.*."+addressHash(user.GetEmail())) {
		if err == nil && found.Value.GetAcceptedBy() == "" && users.SameAddress(found.Value.GetInfo().GetEmail(), user.GetEmail()) {
			err = s.acceptFor(ctx, found, user.GetId())
		}
		if err != nil && refusal.ReasonOf(err) != refusal.NotFound {
			s.config.Logger.WarnContext(ctx, "could not accept an invitation for a new user; its link still works",
				"user", user.GetId(), "error", err)
		}
		seen++
		if seen == atMost {
			return
		}
	}
}

func (s *Service) acceptFor(ctx context.Context, found entry, userID string) error {
	open, err := s.offerOf(ctx, found)
	if err != nil {
		return err
	}
	if open, err = s.claim(ctx, open, userID); err != nil {
		return err
	}
	return s.grant(ctx, open)
}
