// Package invitation serves InvitationService. An invitation gives one person a role, once, on the authority of its
// inviter at the moment when it is accepted. Only hashes of its codes are stored, and its address never enters the log.
package invitation

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/mail"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/users"
)

// Config is what a Service needs.
type Config struct {
	State  *statestore.Store
	Users  *users.Directory
	Log    *eventlog.Log
	Boards *boardcache.Cache
	Writer *command.Writer
	Audit  *auditlog.Log
	Site   auth.Site
	// Mail is nil if the server sends no e-mail.
	Mail *mail.Sender
	// Isolated is true if each workspace is a tenant.
	Isolated bool
	// SignInElsewhere is true if people get their accounts from an issuer, so that an invitation must not make one.
	SignInElsewhere bool
	Logger          *slog.Logger
}

// Service implements InvitationService.
type Service struct {
	config Config
	// table holds each invitation at KIND.ID.HASH: board or workspace, the id of that, and a hash of the address.
	table statestore.Table[*stored.Invitation]
	mails *admission.Rates
	// purged gets a signal when a board or a workspace has been purged.
	purged chan struct{}
}

// New returns a Service. The caller must register it as an observer of the feed, and call its Run.
func New(config Config) *Service {
	const mailsPerSecond, mailBurst = 1, 100
	return &Service{
		config: config, mails: admission.NewRates(mailsPerSecond, mailBurst), purged: make(chan struct{}, 1),
		// Invitations soon expire, so they should not keep an older build from restoring a backup.
		table: statestore.NewTable[*stored.Invitation](config.State, statestore.Optional, "invitation"),
	}
}

// located is a message that names a board or a workspace.
type located interface {
	GetBoardId() string
	GetWorkspaceId() string
}

func placeOf(message located) eventlog.Key {
	if message.GetBoardId() != "" {
		return eventlog.Board(message.GetBoardId())
	}
	return eventlog.Workspace(message.GetWorkspaceId())
}

func keyOf(place eventlog.Key, email string) string { return string(place) + "." + addressHash(email) }

func addressHash(email string) string {
	return ids.Derived("invitation", strings.ToLower(strings.TrimSpace(email)))
}

// newCode returns a code for the invitation at a key, and its hash. A code names its key, so one read finds it.
func newCode(key string) (code string, hash []byte) {
	code = key + "." + rand.Text()
	return code, hashOf(code)
}

func hashOf(code string) []byte {
	hash := sha256.Sum256([]byte(code))
	return hash[:]
}

func hasExpired(invitation *stored.Invitation) bool {
	return !time.Now().Before(invitation.GetInfo().GetExpiresAt().AsTime())
}

func isOpen(invitation *stored.Invitation) bool {
	return !invitation.GetFinished() && !hasExpired(invitation)
}

// authorize refuses a user who is not an admin of the board or the workspace. It returns the state of that.
func (s *Service) authorize(ctx context.Context, user *boardlogv1.User, at located) (*board.State, error) {
	boardID, workspaceID := at.GetBoardId(), at.GetWorkspaceId()
	switch {
	case (boardID == "") == (workspaceID == ""):
		return nil, refusal.New(refusal.Invalid, "give either boardId or workspaceId")
	case boardID != "":
		view, err := access.Authorize(ctx, s.config.Boards.Current, user, boardID, boardlogv1.Role_ROLE_ADMIN)
		return view.State, err
	case board.IsPersonalWorkspace(workspaceID):
		return nil, refusal.New(refusal.Invalid, "a personal workspace has no other members; invite people to one of its boards")
	}
	caller, err := access.Caller(ctx, s.config.Boards.Current, user, workspaceID)
	if err != nil {
		return nil, err
	}
	return caller.Workspaces[workspaceID], caller.RequireInWorkspace(workspaceID, boardlogv1.Role_ROLE_ADMIN)
}

// CreateInvitation implements InvitationService.
func (s *Service) CreateInvitation(
	ctx context.Context, request *boardlogv1.CreateInvitationRequest,
) (*boardlogv1.CreateInvitationResponse, error) {
	inviter := auth.UserOf(ctx)
	state, err := s.authorize(ctx, inviter, request)
	if err != nil {
		return nil, err
	}
	if s.config.Isolated && request.GetBoardId() != "" {
		return nil, refusal.New(refusal.Forbidden, "on this server, only a workspace's members can be on its boards; "+
			"an admin of the workspace can invite them to it, and you can then add them to the board")
	}
	key := keyOf(placeOf(request), request.GetEmail())
	if err := s.requireRoom(ctx, placeOf(request), key); err != nil {
		return nil, err
	}
	now := time.Now()
	info := &boardlogv1.Invitation{
		BoardId: request.GetBoardId(), WorkspaceId: request.GetWorkspaceId(), Email: request.GetEmail(),
		Role: cmp.Or(request.GetRole(), boardlogv1.Role_ROLE_EDITOR), InviterId: inviter.GetId(), CreatedAt: timestamppb.New(now),
		ExpiresAt: timestamppb.New(now.Add(cmp.Or(request.GetExpiresIn().AsDuration(), defaults.InvitationLifetime))),
	}
	made := &stored.Invitation{Info: info, NewUserId: ids.New(), ByUnlimitedOperator: auth.IsUnlimitedOperator(ctx)}
	response := &boardlogv1.CreateInvitationResponse{Invitation: info}
	var mailedCode string
	response.Code, made.LinkSha256 = newCode(key)
	response.Url = s.link(response.GetCode())
	if s.config.Mail != nil && !request.GetWithoutEmail() {
		mailedCode, made.MailedSha256 = newCode(key)
	}
	if err := s.record(ctx, auditlog.InvitationCreated, inviter.GetId(), "", info, state); err != nil {
		return nil, err
	}
	_, err = s.table.Update(ctx, key, func(earlier *stored.Invitation) error {
		earlier.Reset()
		proto.Merge(earlier, made)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if mailedCode != "" {
		response.EmailProblem = s.send(ctx, letter(info, inviter.GetName(), nameOf(state), s.link(mailedCode)))
		response.Emailed = response.GetEmailProblem() == ""
	}
	return response, nil
}

// requireRoom refuses a new invitation to a place that has too many. It first removes those that are no longer open.
func (s *Service) requireRoom(ctx context.Context, place eventlog.Key, key string) error {
	keys, err := s.table.Keys(ctx, string(place)+".*")
	if err != nil || len(keys) < limits.Invitations.Max || slices.Contains(keys, key) {
		return err
	}
	open := 0
	for entry, err := range s.table.All(ctx, string(place)+".*") {
		switch {
		case err != nil:
		case isOpen(entry.Value):
			open++
		default:
			err = s.table.DeleteAt(ctx, entry.Key, entry.Revision)
		}
		if err != nil {
			return err
		}
	}
	return limits.Invitations.Check(open + 1)
}

// link returns "" if the server does not know its public URL.
func (s *Service) link(code string) string {
	if s.config.Site.Origin == "" {
		return ""
	}
	return s.config.Site.Origin + s.config.Site.BasePath + "/#invitation=" + code
}

func nameOf(state *board.State) string {
	return cmp.Or(state.Board().GetName(), state.Get(api.WorkspaceKey).GetWorkspace().GetName())
}

// ListInvitations implements InvitationService.
func (s *Service) ListInvitations(
	ctx context.Context, request *boardlogv1.ListInvitationsRequest,
) (*boardlogv1.ListInvitationsResponse, error) {
	if _, err := s.authorize(ctx, auth.UserOf(ctx), request); err != nil {
		return nil, err
	}
	var open []*boardlogv1.Invitation
	for entry, err := range s.table.All(ctx, string(placeOf(request))+".*") {
		if err != nil {
			return nil, err
		}
		if isOpen(entry.Value) {
			open = append(open, entry.Value.GetInfo())
		}
	}
	slices.SortFunc(open, func(a, b *boardlogv1.Invitation) int {
		return a.GetCreatedAt().AsTime().Compare(b.GetCreatedAt().AsTime())
	})
	return &boardlogv1.ListInvitationsResponse{Invitations: open}, nil
}

// RevokeInvitation implements InvitationService.
func (s *Service) RevokeInvitation(
	ctx context.Context, request *boardlogv1.RevokeInvitationRequest,
) (*boardlogv1.RevokeInvitationResponse, error) {
	state, err := s.authorize(ctx, auth.UserOf(ctx), request)
	if err != nil {
		return nil, err
	}
	entry, err := s.table.Get(ctx, keyOf(placeOf(request), request.GetEmail()))
	if err != nil {
		return nil, err
	}
	if !isOpen(entry.Value) {
		return nil, refusal.New(refusal.NotFound,
			"%q has no open invitation here; if they have accepted one, remove them as a member", request.GetEmail())
	}
	if err := s.record(ctx, auditlog.InvitationRevoked, auth.UserOf(ctx).GetId(), "", entry.Value.GetInfo(), state); err != nil {
		return nil, err
	}
	return &boardlogv1.RevokeInvitationResponse{}, s.table.Delete(ctx, entry.Key)
}

// record adds an entry to the audit log. state is that of the invitation's board or workspace.
func (s *Service) record(
	ctx context.Context, action, actorID, userID string, info *boardlogv1.Invitation, state *board.State,
) error {
	return s.config.Audit.Record(ctx, &boardlogv1.AuditEntry{
		Action: action, ActorId: actorID, UserId: userID, BoardId: info.GetBoardId(), WorkspaceId: workspaceOf(info, state),
		Details: map[string]string{"role": info.GetRole().String()},
	})
}

func workspaceOf(info *boardlogv1.Invitation, state *board.State) string {
	return cmp.Or(info.GetWorkspaceId(), state.Board().GetWorkspaceId())
}
