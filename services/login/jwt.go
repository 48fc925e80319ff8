package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/services/users"
)

// algorithms are all asymmetric, so the keys that verify a token cannot forge one.
var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// VerifyJWT verifies a bearer JWT, and returns the identity of its subject.
func (i *Issuer) VerifyJWT(ctx context.Context, jwt string) (users.Identity, error) {
	token, err := i.verify(ctx, jwt, i.config.Audience)
	if err != nil {
		return users.Identity{}, err
	}
	return i.identity(token, token), nil
}

func (i *Issuer) verify(ctx context.Context, jwt, audience string) (*oidc.IDToken, error) {
	if _, err := i.current(ctx); err != nil {
		return nil, err
	}
	expected := &oidc.Config{ClientID: audience, SupportedSigningAlgs: algorithms}
	token, err := oidc.NewVerifier(i.config.URL, rotatingKeys{i}, expected).Verify(ctx, jwt)
	if err == nil && token.Subject == "" {
		err = errors.New("it names no subject")
	}
	if err != nil {
		return nil, refusal.New(refusal.Unauthenticated,
			"the JWT is refused: %.300s", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	return token, nil
}

// rotatingKeys fetches the issuer's keys again when no known key matches a signature.
type rotatingKeys struct{ issuer *Issuer }

func (k rotatingKeys) VerifySignature(ctx context.Context, jwt string) ([]byte, error) {
	known := k.issuer.known.Load()
	payload, err := known.keys.VerifySignature(ctx, jwt)
	if err != nil {
		if fresh := k.issuer.refresh(ctx); fresh != known {
			return fresh.keys.VerifySignature(ctx, jwt)
		}
	}
	return payload, err
}

// claimer is an ID token, or the issuer's user info.
type claimer interface{ Claims(into any) error }

// identity returns the identity of a token's subject. It takes each detail from the first source that has it. It
// accepts an e-mail address only if the issuer has verified it, because people are invited to boards by address.
func (i *Issuer) identity(token *oidc.IDToken, sources ...claimer) users.Identity {
	identity := users.Identity{Issuer: i.config.URL, Subject: token.Subject, Expiry: token.Expiry}
	var username string
	for _, source := range sources {
		var claims struct {
			Name     string `json:"name"`
			Username string `json:"preferred_username"`
			Email    string `json:"email"`
			Verified any    `json:"email_verified"` // Some issuers send a string.
		}
		_ = source.Claims(&claims) // Ignore a claim that has an unexpected type.
		identity.Name = cmp.Or(identity.Name, strings.TrimSpace(claims.Name))
		username = cmp.Or(username, strings.TrimSpace(claims.Username))
		if fmt.Sprint(claims.Verified) == "true" && len(claims.Email) <= 256 {
			identity.Email = cmp.Or(identity.Email, claims.Email)
		}
	}
	identity.Name = fmt.Sprintf("%.256s", cmp.Or(identity.Name, username))
	return identity
}
