package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/stored"
)

// jwtTrustedFor is how long a JWT is accepted without a new look at its issuer's keys.
const jwtTrustedFor = 5 * time.Minute

// Identity is a person as an issuer vouches for them. Issuer and Subject alone say who they are.
type Identity struct {
	Issuer, Subject string
	// Name and Email are empty if the issuer doesn't say, as in many access tokens.
	Name, Email string
	Expiry      time.Time
}

type knownJWT struct {
	credential Credential
	verifiedAt time.Time
}

// recallJWT returns a JWT's credential as it was lately verified, and any other as it is.
func (d *Directory) recallJWT(presented Credential) Credential {
	if presented.jwt != "" {
		if known, ok := d.jwts.Get(sha256.Sum256([]byte(presented.jwt))); ok && time.Since(known.verifiedAt) < jwtTrustedFor {
			return known.credential
		}
	}
	return presented
}

func (d *Directory) verifyJWT(ctx context.Context, jwt string) (Credential, error) {
	if d.config.VerifyJWT == nil {
		return Credential{}, refusal.New(refusal.Unauthenticated, "this is not one of the server's tokens, and it takes JWTs only with --oidc-issuer")
	}
	identity, err := d.config.VerifyJWT(ctx, jwt)
	if err != nil {
		return Credential{}, err
	}
	userID, err := d.UserFor(ctx, identity)
	if err != nil {
		return Credential{}, err
	}
	verified := Credential{userID: userID, jwtExpiry: identity.Expiry}
	d.jwts.Add(sha256.Sum256([]byte(jwt)), knownJWT{verified, time.Now()})
	return verified, nil
}

// UserFor returns the id of an identity's user, and adds the user on first sight. Nodes that race
// agree on one, and a sign-in that was cut short is finished by the next.
func (d *Directory) UserFor(ctx context.Context, identity Identity) (string, error) {
	key := accounts.LoginKey(identity.Issuer, identity.Subject)
	userID, err := d.accounts.ClaimLogin(ctx, key)
	if err != nil {
		return "", err
	}
	if userID == "" {
		return "", refusal.New(refusal.Unauthenticated, "this user has been erased, and cannot sign in again")
	}
	_, err = d.update(ctx, userID, func(entry *stored.Account) error {
		before := entry.GetUser()
		if entry.User = identity.describe(userID, before); proto.Equal(entry.GetUser(), before) {
			return errUnchanged
		}
		if before == nil {
			entry.LoginKeys, entry.User.CreatedAt = []string{key}, timestamppb.Now()
		}
		return d.accounts.IndexEmail(ctx, entry.GetUser())
	})
	return userID, err
}

// describe returns a user, who may be new, with what the issuer says of them. The address follows
// the issuer's. A name is taken only once, so that an operator's change to it stays.
func (i Identity) describe(userID string, known *boardlogv1.User) *boardlogv1.User {
	if known.GetErased() {
		return known
	}
	standIn := fmt.Sprintf("%.256s", i.Subject)
	user := &boardlogv1.User{Id: userID, Name: standIn, Role: boardlogv1.ServerRole_SERVER_ROLE_USER}
	if known != nil {
		user = proto.CloneOf(known)
	}
	if user.GetName() == standIn {
		user.Name = cmp.Or(i.Name, standIn)
	}
	user.Email = cmp.Or(i.Email, user.GetEmail())
	return user
}
