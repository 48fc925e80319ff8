package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/users"
)

// ownerOf parses a token of the form blt.USER.SECRET. A token names its user, so one read finds its
// hash. The secret has 130 random bits, so a plain hash is enough.
func ownerOf(token string) (userID string, ok bool) {
	const secretLength, secretAlphabet = 26, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	rest, ok := strings.CutPrefix(token, "blt.")
	userID, secret, _ := strings.Cut(rest, ".")
	return userID, ok && api.ValidID(userID) && len(secret) == secretLength && strings.TrimLeft(secret, secretAlphabet) == ""
}

// Credential is a token, a session or an issuer's JWT, that has not been verified yet. The caller
// presented either the credential itself or a ticket for it.
type Credential struct {
	userID string
	hash   [sha256.Size]byte
	ticket *ticket
	// jwt holds a JWT that has not been verified yet. Verifying it sets userID and jwtExpiry.
	jwt       string
	jwtExpiry time.Time
}

// Grant is a verified credential, with the account that it was checked against.
type Grant struct {
	credential Credential
	account    users.Account
	// token is nil for a JWT.
	token *boardlogv1.TokenInfo
}

// User returns the grant's user. Don't change it.
func (g Grant) User() *boardlogv1.User { return g.account.GetUser() }

// Account returns the account as it was when the credential was checked.
func (g Grant) Account() users.Account { return g.account }

// Scope is nil unless the token is restricted.
func (g Grant) Scope() *boardlogv1.TokenScope { return g.token.GetScope() }

// Recheck refuses if another revision of the account no longer accepts the credential.
func (g Grant) Recheck(against users.Account) error {
	_, err := g.credential.check(against)
	return err
}

// Expiry is zero if the grant never expires.
func (g Grant) Expiry() time.Time {
	if at := g.token.GetExpiresAt(); at != nil {
		return at.AsTime()
	}
	return g.credential.jwtExpiry
}

// CredentialOf finds a request's credential, on any route: its Authorization header or, if it has
// none and comes from the server's own origin, its session cookie. An embedding program's login comes before both.
func (a *Authenticator) CredentialOf(r *http.Request) (Credential, error) {
	if a.config.Identify != nil {
		if presented, found, err := a.identify(r); found || err != nil {
			return presented, err
		}
	}
	header := r.Header.Get("Authorization")
	if header == "" {
		return a.config.Site.session(r)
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

// Expired is the refusal for a credential whose time is up.
func Expired() error {
	return refusal.New(refusal.Unauthenticated, "the token or session has expired; get a new one, or sign in again")
}

func disabled() error {
	return refusal.New(refusal.Unauthenticated, "this user is disabled; an operator can enable them")
}

func (c Credential) matches(token *stored.Token) bool {
	return subtle.ConstantTimeCompare(token.GetSha256(), c.hash[:]) == 1
}

func (c Credential) check(against users.Account) (Grant, error) {
	granted := Grant{credential: c, account: against}
	for _, token := range against.GetTokens() {
		if c.matches(token) {
			granted.token = token.GetInfo()
		}
	}
	switch expiry, scope := granted.Expiry(), granted.token.GetScope(); {
	case against.GetUser() == nil || granted.token == nil && c.jwtExpiry.IsZero():
		return Grant{}, badToken()
	case against.GetUser().GetDisabled():
		return Grant{}, disabled()
	case !expiry.IsZero() && !time.Now().Before(expiry):
		return Grant{}, Expired()
	case scope != nil && len(scope.ProtoReflect().GetUnknown()) > 0:
		return Grant{}, refusal.New(refusal.UpgradeNeeded,
			"the token has a restriction that needs a newer build of the server")
	case scope.GetWorkspaceId() != "" && against.GetUser().GetRole() != boardlogv1.ServerRole_SERVER_ROLE_USER:
		return Grant{}, refusal.New(refusal.Unauthenticated,
			"the token is limited to a workspace, and its user has since been given a server role; get a new one")
	}
	return granted, nil
}
