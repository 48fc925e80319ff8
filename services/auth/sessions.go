package auth

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

const (
	linkPrefix   = "link."
	linkLifetime = 15 * time.Minute
	// sessionsPerUser is how many browsers a user may be signed in on. One more ends the oldest.
	sessionsPerUser = 20
)

// CreateLoginLink implements UserService.
func (s Service) CreateLoginLink(
	ctx context.Context, request *boardlogv1.CreateLoginLinkRequest,
) (*boardlogv1.CreateLoginLinkResponse, error) {
	allowed, err := s.authorityOver(ctx, request.GetUserId())
	if err != nil {
		return nil, err
	}
	if !allowed.whole {
		return nil, notManaged()
	}
	userID := allowed.userID
	if !loginEnd(ctx, userID).IsZero() {
		return nil, refusal.New(refusal.Forbidden,
			"a session or a JWT cannot renew itself with a login link; sign in again, or ask an operator for one")
	}
	owner, err := s.Users.Current(ctx, userID)
	switch {
	case err != nil:
		return nil, err
	case owner.GetUser() == nil || owner.GetUser().GetErased():
		return nil, NoUser(userID)
	case owner.GetUser().GetDisabled():
		return nil, refusal.New(refusal.Forbidden, "user %q is disabled; enable them first", userID)
	}
	response := &boardlogv1.CreateLoginLinkResponse{Code: rand.Text(), ExpiresIn: durationpb.New(linkLifetime)}
	if site := s.Authenticator.config.Site; site.Origin != "" {
		response.Url = site.Origin + site.BasePath + "/#login=" + response.GetCode()
	}
	link := &stored.LoginLink{UserId: userID, ExpiresAt: timestamppb.New(time.Now().Add(linkLifetime))}
	if IsOperator(UserOf(ctx)) {
		ctx = natsconn.Essential(ctx)
	}
	if err := s.Authenticator.ephemeral.Put(ctx, linkPrefix+response.GetCode(), link); err != nil {
		return nil, err
	}
	if err := Record(ctx, s.Audit, About(owner.GetUser(), auditlog.LoginLinkCreated)); err != nil {
		return nil, err
	}
	return response, nil
}

// RedeemLink uses up a one-time code, and returns the id of its user.
func (a *Authenticator) RedeemLink(ctx context.Context, code string) (string, error) {
	link := new(stored.LoginLink)
	found, err := a.ephemeral.Take(natsconn.Essential(ctx), linkPrefix+code, link)
	if err != nil {
		return "", err
	}
	if !found || time.Now().After(link.GetExpiresAt().AsTime()) {
		return "", refusal.New(refusal.Unauthenticated,
			"the login link has been used or has expired; an operator can make another with `boardlog user login-link USER`")
	}
	return link.GetUserId(), nil
}

// SignIn gives the browser that sent r a session of a user, in place of the one that it had.
func (a *Authenticator) SignIn(w http.ResponseWriter, r *http.Request, userID string) (*boardlogv1.User, error) {
	if err := a.endSession(r); err != nil {
		return nil, err
	}
	var secret string
	ctx := natsconn.Essential(r.Context())
	owner, err := a.users.Update(ctx, userID, func(owner *stored.Account) error {
		if owner.GetUser() == nil || owner.GetUser().GetDisabled() {
			return disabled()
		}
		secret = addToken(owner, &boardlogv1.TokenInfo{
			Name: "browser session", Session: true, ExpiresAt: timestamppb.New(time.Now().Add(a.config.SessionLifetime)),
		})
		if sessions := sessionsOf(owner); len(sessions) > sessionsPerUser {
			owner.Tokens = slices.DeleteFunc(owner.Tokens, func(token *stored.Token) bool { return token == sessions[0] })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	signedIn := aboutToken(owner.GetUser(), auditlog.SignedIn, owner.GetTokens()[len(owner.GetTokens())-1].GetInfo())
	if err := Record(WithUser(ctx, owner.GetUser()), a.config.Audit, signedIn); err != nil {
		return nil, err
	}
	a.config.Site.SetCookie(w, r, sessionCookie, secret, a.config.SessionLifetime, http.SameSiteStrictMode)
	return owner.GetUser(), nil
}

// SignOut ends the session of the browser that sent r, if it has one, and its open streams.
func (a *Authenticator) SignOut(w http.ResponseWriter, r *http.Request) error {
	if err := a.endSession(r); err != nil {
		return err
	}
	a.config.Site.SetCookie(w, r, sessionCookie, "", 0, http.SameSiteStrictMode)
	return nil
}

func (a *Authenticator) endSession(r *http.Request) error {
	presented, _ := ParseToken(a.config.Site.Cookie(r, sessionCookie))
	if presented.userID == "" {
		return nil
	}
	_, err := a.users.Update(natsconn.Essential(r.Context()), presented.userID, func(owner *stored.Account) error {
		at := slices.IndexFunc(owner.GetTokens(), func(token *stored.Token) bool {
			return token.GetInfo().GetSession() && presented.matches(token)
		})
		if at < 0 {
			return users.ErrUnchanged
		}
		owner.Tokens = slices.Delete(owner.Tokens, at, at+1)
		return nil
	})
	return err
}

func sessionsOf(owner *stored.Account) []*stored.Token {
	return slices.DeleteFunc(slices.Clone(owner.GetTokens()), func(token *stored.Token) bool {
		return !token.GetInfo().GetSession()
	})
}
