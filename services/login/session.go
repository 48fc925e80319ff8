// Package login signs browsers in, by one-time link or by OpenID Connect, and verifies an issuer's
// JWTs. No other origin can start, read or end a session, and the server needs its issuer only
// for those who come through it.
package login

import (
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
)

// Routes serves /v1/session and /v1/login.
type Routes struct {
	Users *auth.Directory
	Keys  *ephemeral.Store
	Site  auth.Site
	// Issuer is nil if there is none.
	Issuer *Issuer
	// Attempts bounds the sign-ins that strangers begin, since each is stored for a while.
	Attempts *admission.Rates
	Logger   *slog.Logger
}

// Mount adds the routes to a mux.
func (l Routes) Mount(mux *http.ServeMux) {
	mux.Handle("GET /v1/session", l.forScripts(l.getSession))
	mux.Handle("POST /v1/session", l.forScripts(l.fromOwnPage(l.redeemLink)))
	mux.Handle("DELETE /v1/session", l.forScripts(l.fromOwnPage(l.signOut)))
	mux.Handle("GET /v1/login", l.forPeople(l.begin))
	mux.Handle("GET "+callbackPath, l.forPeople(l.finish))
}

type handler func(http.ResponseWriter, *http.Request) error

func (l Routes) forScripts(serve handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			reply.Write(w, reply.Report(r.Context(), l.Logger, r.Pattern, err))
		}
	})
}

func (l Routes) fromOwnPage(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := l.Site.RequireOwnOrigin(r); err != nil {
			return err
		}
		return serve(w, r)
	}
}

// bounded counts a stranger's request among the credentials being checked.
func (l Routes) bounded(work func() error) error {
	done, err := l.Users.BeginLookup()
	if err != nil {
		return err
	}
	defer done()
	return work()
}

func (l Routes) getSession(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	presented, err := l.Users.CredentialOf(r)
	if err == nil {
		ctx, err = l.Users.Authenticate(ctx, presented)
	}
	switch {
	case err == nil:
		return l.writeSession(w, auth.UserOf(ctx))
	case refusal.ReasonOf(err) == refusal.Unauthenticated:
		return l.writeSession(w, nil)
	default:
		return err
	}
}

func (l Routes) redeemLink(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Code string `json:"code"`
	}
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&request) != nil || request.Code == "" {
		return refusal.New(refusal.Invalid, `the body must be {"code": CODE}, with the code from a login link`)
	}
	return l.bounded(func() error {
		userID, err := l.Users.RedeemLink(r.Context(), request.Code)
		if err != nil {
			return err
		}
		user, err := l.Users.SignIn(w, r, userID)
		if err != nil {
			return err
		}
		return l.writeSession(w, user)
	})
}

func (l Routes) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := l.bounded(func() error { return l.Users.SignOut(w, r) }); err != nil {
		return err
	}
	return l.writeSession(w, nil)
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
