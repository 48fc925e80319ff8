package auth

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// jwtTrustedFor is how long a JWT is accepted without a new look at its issuer's keys.
const jwtTrustedFor = 5 * time.Minute

type knownJWT struct {
	credential Credential
	verifiedAt time.Time
}

// recallJWT returns the cached result for a JWT that was verified recently, and any other credential unchanged.
func (a *Authenticator) recallJWT(presented Credential) Credential {
	if presented.jwt != "" {
		if known, ok := a.jwts.Get(sha256.Sum256([]byte(presented.jwt))); ok && a.stillHolds(known) {
			return known.credential
		}
	}
	return presented
}

// stillHolds reports whether a cached result may be used. After a merge, the same login leads to another user.
func (a *Authenticator) stillHolds(known knownJWT) bool {
	last, _ := a.users.Cached(known.credential.userID)
	return time.Since(known.verifiedAt) < jwtTrustedFor && last.GetUser().GetMergedInto() == ""
}

func (a *Authenticator) verifyJWT(ctx context.Context, jwt string) (Credential, error) {
	if a.config.VerifyJWT == nil {
		return Credential{}, refusal.New(refusal.Unauthenticated,
			"this is not one of the server's tokens, and it takes JWTs only with --oidc-issuer")
	}
	identity, err := a.config.VerifyJWT(ctx, jwt)
	if err != nil {
		return Credential{}, err
	}
	userID, err := a.users.UserFor(ctx, identity)
	if err != nil {
		return Credential{}, err
	}
	verified := Credential{userID: userID, jwtExpiry: identity.Expiry}
	a.jwts.Add(sha256.Sum256([]byte(jwt)), knownJWT{verified, time.Now()})
	return verified, nil
}
