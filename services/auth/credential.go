package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// ownerOf reads a token of the form blt.USER.SECRET. It names its user, so that one read finds its
// hash. Its secret has 130 random bits, which is why a plain hash is enough.
func ownerOf(token string) (userID string, ok bool) {
	const secretLength, secretAlphabet = 26, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	rest, ok := strings.CutPrefix(token, "blt.")
	userID, secret, _ := strings.Cut(rest, ".")
	return userID, ok && api.ValidID(userID) && len(secret) == secretLength && strings.TrimLeft(secret, secretAlphabet) == ""
}

// Credential is a token, a session or an issuer's JWT, as a caller presented it or as a ticket
// stands in for it.
type Credential struct {
	userID string
	hash   [sha256.Size]byte
	ticket *ticket
	// jwt is a JWT that is yet to be verified. That sets userID and jwtExpiry.
	jwt       string
	jwtExpiry time.Time
}

// grant is a credential that has been found good.
type grant struct {
	credential Credential
	account    account
	// token is nil for a JWT.
	token *boardlogv1.TokenInfo
}

// expiry is zero if the grant has none.
func (g grant) expiry() time.Time {
	if at := g.token.GetExpiresAt(); at != nil {
		return at.AsTime()
	}
	return g.credential.jwtExpiry
}

// CredentialOf finds a request's credential, on any route: its Authorization header or, if it has
// none and comes from the server's own origin, its session cookie.
func (d *Directory) CredentialOf(r *http.Request) (Credential, error) {
	header := r.Header.Get("Authorization")
	if header == "" {
		return d.config.Site.session(r)
	}
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return ParseToken(strings.TrimSpace(token))
}

// ParseToken reads a token or a JWT. It checks only its form.
func ParseToken(token string) (Credential, error) {
	if token == "" {
		return Credential{}, refusal.New(refusal.Unauthenticated, "this call needs the header Authorization: Bearer TOKEN")
	}
	if userID, ok := ownerOf(token); ok {
		return Credential{userID: userID, hash: sha256.Sum256([]byte(token))}, nil
	}
	if strings.Count(token, ".") != 2 || strings.HasPrefix(token, "blt.") {
		return Credential{}, badToken()
	}
	return Credential{jwt: token}, nil
}

func badToken() error {
	return refusal.New(refusal.Unauthenticated, "the token is unknown or has been revoked; ask an operator for a new one")
}

func expired() error {
	return refusal.New(refusal.Unauthenticated, "the token or session has expired; get a new one, or sign in again")
}

func disabled() error {
	return refusal.New(refusal.Unauthenticated, "this user is disabled; an operator can enable them")
}

func (c Credential) matches(token *stored.Token) bool {
	return subtle.ConstantTimeCompare(token.GetSha256(), c.hash[:]) == 1
}

func (c Credential) check(against account) (grant, error) {
	granted := grant{credential: c, account: against}
	for _, token := range against.GetTokens() {
		if c.matches(token) {
			granted.token = token.GetInfo()
		}
	}
	switch expiry, scope := granted.expiry(), granted.token.GetScope(); {
	case against.GetUser() == nil || granted.token == nil && c.jwtExpiry.IsZero():
		return grant{}, badToken()
	case against.GetUser().GetDisabled():
		return grant{}, disabled()
	case !expiry.IsZero() && !time.Now().Before(expiry):
		return grant{}, expired()
	case scope != nil && len(scope.ProtoReflect().GetUnknown()) > 0:
		return grant{}, refusal.New(refusal.UpgradeNeeded, "the token has a restriction that needs a newer build of the server")
	}
	return granted, nil
}

// Authenticate returns a context for work on behalf of a credential's user, and counts one request
// against their rate.
func (d *Directory) Authenticate(ctx context.Context, presented Credential) (context.Context, error) {
	granted, err := d.verify(ctx, presented)
	if err != nil {
		return nil, err
	}
	ctx = withCaller(ctx, granted)
	if err := d.CountRequest(ctx); err != nil {
		return nil, err
	}
	return ctx, nil
}

// verify trusts the cache to accept but not to refuse: the token may be new on another node.
func (d *Directory) verify(ctx context.Context, presented Credential) (grant, error) {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Auth, time.Now())
	presented = d.recallJWT(presented)
	cached, fresh := d.cached(presented.userID)
	granted, err := presented.check(cached)
	if err == nil && fresh {
		return granted, nil
	}
	// A credential that was good when last seen doesn't compete with a flood of bad ones.
	slots := d.lookups
	if err == nil {
		slots = d.rechecks
	}
	done, err := beginLookup(slots)
	if err != nil {
		return grant{}, err
	}
	defer done()
	if presented.jwt != "" {
		if presented, err = d.verifyJWT(ctx, presented.jwt); err != nil {
			return grant{}, err
		}
	}
	found, err := d.current(ctx, presented.userID)
	if err != nil {
		return grant{}, err
	}
	return presented.check(found)
}
