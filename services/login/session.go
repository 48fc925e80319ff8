// Package login signs browsers in, by one-time link or by OpenID Connect, and verifies an issuer's JWTs. A page
// from another origin cannot start, read or end a session. If the issuer is down, that affects only the people who
// sign in through it.
package login

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/storage/ephemeral"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/pipeline"
	"github.com/boardlog/boardlog/services/users"
)

// Routes serves /v1/session and /v1/login.
type Routes struct {
	Users         *users.Directory
	Authenticator *auth.Authenticator
	Keys          *ephemeral.Store
	Site          auth.Site
	// Issuer is nil if there is none.
	Issuer *Issuer
	// Join makes an account for someone who has an invitation, and returns its id.
	Join func(ctx context.Context, code, name string) (userID string, _ error)
	// Attempts bounds the sign-ins that anonymous callers begin, since each is stored for a while.
	Attempts *admission.Rates
	Logger   *slog.Logger
}

// Mount adds the routes.
func (l Routes) Mount(p *pipeline.Pipeline) {
	p.Handle("GET /v1/session", pipeline.Always(pipeline.Endpoint{
		Kind: pipeline.Control, Serve: l.getSession, Refuse: l.refuseSession,
	}))
	p.Handle("POST /v1/session", l.redeemLink)
	p.Handle("DELETE /v1/session", l.signOut)
	p.Handle("GET /v1/login", l.forPeople(l.begin))
	p.Handle("GET "+callbackPath, l.forPeople(l.finish))
}

func (l Routes) getSession(ctx context.Context, w http.ResponseWriter, _ *http.Request) error {
	return l.writeSession(w, auth.UserOf(ctx))
}

// refuseSession answers a caller who is not signed in with an empty session, and not with an error.
func (l Routes) refuseSession(w http.ResponseWriter, r *http.Request, err error) {
	if refusal.ReasonOf(err) == refusal.Unauthenticated {
		err = l.writeSession(w, nil)
	}
	if err != nil {
		reply.Write(w, reply.Report(r.Context(), l.Logger, r.Pattern, err))
	}
}

// redeemLink reads the body before the request is admitted, so that a slow sender holds no slot.
func (l Routes) redeemLink(w http.ResponseWriter, r *http.Request) (pipeline.Endpoint, error) {
	if err := l.Site.RequireOwnOrigin(r); err != nil {
		return pipeline.Endpoint{}, err
	}
	var request struct {
		Code       string `json:"code"`
		Invitation string `json:"invitation"`
		Name       string `json:"name"`
	}
	const bodyBytes, codeBytes = 4 << 10, 256
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, bodyBytes)).Decode(&request)
	if err != nil || (request.Code == "") == (request.Invitation == "") || len(request.Code)+len(request.Invitation) > codeBytes {
		return pipeline.Endpoint{}, refusal.New(refusal.Invalid,
			`the body must be {"code": CODE}, with the code from a login link, or {"invitation": CODE, "name": NAME}`)
	}
	redeem := func(ctx context.Context) (string, error) {
		if request.Invitation != "" {
			return l.Join(ctx, request.Invitation, request.Name)
		}
		return l.Authenticator.RedeemLink(ctx, request.Code)
	}
	serve := func(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
		userID, err := redeem(ctx)
		if err != nil {
			return err
		}
		user, err := l.Authenticator.SignIn(w, r, userID)
		if err != nil {
			return err
		}
		return l.writeSession(w, user)
	}
	return pipeline.Endpoint{Kind: pipeline.SignIn, Serve: serve}, nil
}

func (l Routes) signOut(_ http.ResponseWriter, r *http.Request) (pipeline.Endpoint, error) {
	serve := func(_ context.Context, w http.ResponseWriter, r *http.Request) error {
		if err := l.Authenticator.SignOut(w, r); err != nil {
			return err
		}
		return l.writeSession(w, nil)
	}
	return pipeline.Endpoint{Kind: pipeline.SignIn, Serve: serve}, l.Site.RequireOwnOrigin(r)
}

func (l Routes) writeSession(w http.ResponseWriter, user *boardlogv1.User) (err error) {
	session := struct {
		User json.RawMessage `json:"user,omitempty"`
		OIDC bool            `json:"oidc"`
	}{OIDC: l.Issuer.signsIn()}
	if user != nil {
		if session.User, err = protojson.Marshal(user); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(session) // Only a client that has gone makes this fail.
	return nil
}
