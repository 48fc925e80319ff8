package login

import (
	"context"
	"errors"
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
	return i.identity(token, claimsOf(token))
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
	// An audience of its own is meant to be used by other clients, but the client id is not.
	if err == nil && audience == i.config.ClientID {
		err = claimsOf(token).requireClient(audience)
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

// identity returns the identity of a token's subject, or refuses a person who lacks a required claim.
func (i *Issuer) identity(token *oidc.IDToken, sources ...claims) (users.Identity, error) {
	identity, err := i.config.Claims.identify(sources)
	if err != nil {
		return users.Identity{}, refusal.New(refusal.Unauthenticated, "this server does not accept your account: %v", err)
	}
	identity.Issuer, identity.Expiry = i.config.URL, token.Expiry
	return identity, nil
}
