package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/pipeline"
	"github.com/boardlog/boardlog/services/users"
)

const (
	callbackPath    = "/v1/login/callback"
	browserCookie   = "boardlog_login"
	attemptLifetime = 10 * time.Minute
	nextBytes       = 2 << 10
)

// forPeople returns a route that a person's browser navigates to, so its refusals are plain text.
func (l Routes) forPeople(serve pipeline.Handler) pipeline.Route {
	endpoint := pipeline.Endpoint{Kind: pipeline.SignIn, Serve: serve, Refuse: l.refuseInWords}
	return func(http.ResponseWriter, *http.Request) (pipeline.Endpoint, error) {
		if !l.Issuer.signsIn() {
			return endpoint, refusal.New(refusal.NotFound,
				"this server has no OpenID Connect client; ask an operator for a login link")
		}
		return endpoint, nil
	}
}

func (l Routes) refuseInWords(w http.ResponseWriter, r *http.Request, err error) {
	refused := reply.Report(r.Context(), l.Logger, r.Pattern, err)
	if refused.Passes() {
		w.Header().Set("Retry-After", refused.RetryAfter())
	}
	http.Error(w, "You are not signed in: "+refused.Message+".", reply.Status(refused))
}

// attemptKey binds the OAuth state to the browser's cookie, so that finishing a sign-in needs both.
func attemptKey(browser, state string) string {
	return "attempt." + url.QueryEscape(browser) + " " + state
}

func (l Routes) begin(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	next, err := localPath(l.Site.BasePath, r.URL.Query().Get("next"))
	if err != nil {
		return err
	}
	known, err := l.Issuer.current(ctx)
	if err != nil {
		return err
	}
	if l.Attempts.Allow("") != nil {
		return refusal.New(refusal.Busy, "too many people are signing in; try again shortly")
	}
	// The cookie is kept, so that several tabs may sign in at once.
	browser, state := cmp.Or(l.Site.Cookie(r, browserCookie), rand.Text()), rand.Text()
	attempt := &stored.LoginAttempt{
		Verifier: oauth2.GenerateVerifier(), Nonce: rand.Text(), Next: next,
		ExpiresAt: timestamppb.New(time.Now().Add(attemptLifetime)),
	}
	if err := l.Keys.Put(ctx, attemptKey(browser, state), attempt); err != nil {
		return err
	}
	// The cookie is SameSite=Lax, because the browser must send it when the issuer redirects back to this server.
	l.Site.SetCookie(w, r, browserCookie, browser, attemptLifetime, http.SameSiteLaxMode)
	to := l.client(r, known).AuthCodeURL(state, oauth2.S256ChallengeOption(attempt.GetVerifier()),
		oidc.Nonce(attempt.GetNonce()))
	http.Redirect(w, r, to, http.StatusSeeOther)
	return nil
}

func (l Routes) finish(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	query, attempt := r.URL.Query(), new(stored.LoginAttempt)
	found, err := l.Keys.Take(ctx, attemptKey(l.Site.Cookie(r, browserCookie), query.Get("state")), attempt)
	switch {
	case err != nil:
		return err
	case !found || time.Now().After(attempt.GetExpiresAt().AsTime()):
		return refusal.New(refusal.Unauthenticated,
			"this sign-in has expired, or began in another browser; start again at %s/", l.Site.URL(r))
	case query.Has("error"):
		return refusal.New(refusal.Unauthenticated, "the issuer answered %.80q", query.Get("error"))
	}
	identity, err := l.exchange(r, attempt)
	if err != nil {
		return err
	}
	userID, err := l.Users.UserFor(ctx, identity)
	if err != nil {
		return err
	}
	if _, err := l.Authenticator.SignIn(w, r, userID); err != nil {
		return err
	}
	w.Header().Set("Location", attempt.GetNext())
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (l Routes) exchange(r *http.Request, attempt *stored.LoginAttempt) (users.Identity, error) {
	ctx := oidc.ClientContext(r.Context(), l.Issuer.client)
	known, err := l.Issuer.current(ctx)
	if err != nil {
		return users.Identity{}, err
	}
	tokens, err := l.client(r, known).Exchange(ctx, r.URL.Query().Get("code"), oauth2.VerifierOption(attempt.GetVerifier()))
	if turnedDown, ok := errors.AsType[*oauth2.RetrieveError](err); ok && turnedDown.ErrorCode != "" {
		return users.Identity{}, refusal.New(refusal.Unauthenticated, "the issuer answered %.80q", turnedDown.ErrorCode)
	} else if err != nil {
		return users.Identity{}, issuerDown(err)
	}
	jwt, _ := tokens.Extra("id_token").(string)
	token, err := l.Issuer.verify(ctx, jwt, l.Issuer.config.ClientID)
	if err != nil {
		return users.Identity{}, err
	}
	if token.Nonce != attempt.GetNonce() {
		return users.Identity{}, refusal.New(refusal.Unauthenticated, "the issuer's ID token is for another sign-in")
	}
	return l.describe(ctx, known, token, tokens)
}

// describe asks the issuer for the user's name, address and required claims if the ID token does not include them.
// It also asks about an address that is only trusted, because the user info may say that it is not verified.
func (l Routes) describe(
	ctx context.Context, known *published, token *oidc.IDToken, tokens *oauth2.Token,
) (users.Identity, error) {
	said := claimsOf(token)
	identity, refused := l.Issuer.identity(token, said)
	onlyTrusted := identity.Email != "" && !isVerified(said)
	if identity.Email != "" && identity.Name != "" && !onlyTrusted || known.provider.UserInfoEndpoint() == "" {
		return identity, refused
	}
	info, err := known.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil && isOutage(err) && (refused != nil || onlyTrusted) {
		return users.Identity{}, issuerDown(err)
	}
	if err != nil || info.Subject != token.Subject {
		l.Logger.WarnContext(ctx, "the OpenID Connect issuer gave no user info", "error", err)
		return identity, refused
	}
	return l.Issuer.identity(token, said, claimsOf(info))
}

// isOutage reports whether a request for user info could succeed later. Some issuers always refuse one. The library
// gives the HTTP status only as the start of the error's text.
func isOutage(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || strings.HasPrefix(err.Error(), "5") || strings.HasPrefix(err.Error(), "429")
}

func (l Routes) client(r *http.Request, known *published) *oauth2.Config {
	client := &oauth2.Config{
		ClientID: l.Issuer.config.ClientID, ClientSecret: l.Issuer.config.ClientSecret, Endpoint: known.provider.Endpoint(),
		RedirectURL: l.Site.URL(r) + callbackPath, Scopes: []string{oidc.ScopeOpenID, "profile", "email"},
	}
	if client.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return client
}

// localPath returns next as a path under basePath, which it may include or leave out.
func localPath(basePath, next string) (string, error) {
	next = cmp.Or(next, "/")
	parsed, err := url.Parse(next)
	// Browsers read a backslash as a slash, and %2e as a dot.
	if err != nil || len(next) > nextBytes || next[0] != '/' || strings.HasPrefix(parsed.Path, "//") || parsed.Host != "" ||
		strings.Contains(parsed.Path, `\`) ||
		strings.TrimSuffix(parsed.Path, "/") != strings.TrimSuffix(path.Clean(parsed.Path), "/") {
		return "", refusal.New(refusal.Invalid, "next must be a path on this site, such as /#board=roadmap")
	}
	if !strings.HasPrefix(parsed.Path+"/", basePath+"/") {
		return basePath + parsed.String(), nil
	}
	return parsed.String(), nil
}
