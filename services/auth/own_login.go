package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/services/users"
)

const (
	// ownIssuer is the issuer of an Identity that names none. It is part of stored login keys.
	ownIssuer = "boardlog:embedded"
	// identityLifetime is how long an Identity with no expiry holds.
	identityLifetime = time.Hour
)

// Identity is services.Identity, which describes the fields.
type Identity struct {
	UserID          string
	Issuer, Subject string
	Name, Email     string
	Expiry          time.Time
}

// identify asks the embedding program who sent a request. found is false if it does not know, or must not be asked.
func (a *Authenticator) identify(r *http.Request) (presented Credential, found bool, err error) {
	header := r.Header.Get("Authorization")
	_, token, _ := strings.Cut(header, " ")
	// The program may rely on a cookie, which a browser would also send for a page of another origin.
	if strings.HasPrefix(strings.TrimSpace(token), "blt.") || header == "" && a.config.Site.RequireOwnOrigin(r) != nil {
		return Credential{}, false, nil
	}
	identity, err := a.config.Identify(r)
	if err != nil {
		return Credential{}, false, refusal.New(refusal.Unavailable, "the server cannot check who you are just now; try again").
			WithCause(err)
	}
	if identity == nil {
		return Credential{}, false, nil
	}
	presented.jwtExpiry = identity.Expiry
	if identity.Expiry.IsZero() {
		presented.jwtExpiry = time.Now().Add(identityLifetime)
	}
	presented.userID, err = a.userOf(r.Context(), *identity)
	return presented, true, err
}

func (a *Authenticator) userOf(ctx context.Context, identity Identity) (string, error) {
	if identity.Subject == "" && api.ValidID(identity.UserID) {
		return identity.UserID, nil
	}
	if identity.Subject == "" || identity.UserID != "" {
		return "", fmt.Errorf("the embedding program gave an identity with UserID %.80q and Subject %.80q; "+
			"it needs a valid user id or a subject, and not both", identity.UserID, identity.Subject)
	}
	person := users.Identity{
		Issuer: cmp.Or(identity.Issuer, ownIssuer), Subject: identity.Subject,
		Name: storable(identity.Name), Email: storable(identity.Email),
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", person.Issuer, person.Subject, person.Name, person.Email))
	if known, ok := a.identities.Get(key); ok && a.stillHolds(known) {
		return known.credential.userID, nil
	}
	done, err := a.BeginLookup()
	if err != nil {
		return "", err
	}
	defer done()
	userID, err := a.users.UserFor(ctx, person)
	if err == nil {
		a.identities.Add(key, knownJWT{Credential{userID: userID}, time.Now()})
	}
	return userID, err
}

// storable returns text as valid UTF-8, cut to the length that a name or an address may have.
func storable(text string) string { return fmt.Sprintf("%.256s", strings.ToValidUTF8(text, "\uFFFD")) }

// CredentialOfToken is CredentialOf for a token that came in a socket's message.
func (a *Authenticator) CredentialOfToken(ctx context.Context, token string) (Credential, error) {
	if a.config.Identify != nil && token != "" {
		r := &http.Request{Method: http.MethodGet, URL: new(url.URL), Header: http.Header{"Authorization": {"Bearer " + token}}}
		if presented, found, err := a.identify(r.WithContext(ctx)); found || err != nil {
			return presented, err
		}
	}
	return ParseToken(token)
}
