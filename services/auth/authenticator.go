// Package auth says who a caller is. It issues and checks credentials (tokens, sessions, tickets and
// an issuer's JWTs), and serves UserService. Only hashes of tokens are stored.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/ephemeral"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/users"
)

const cachedJWTs = 20_000

// Config is what an Authenticator needs. Zero limits mean the defaults.
type Config struct {
	Conn  *natsconn.Conn
	Users *users.Directory
	Site  Site
	// VerifyJWT is nil if there is no issuer.
	VerifyJWT func(ctx context.Context, jwt string) (users.Identity, error)
	// Identify is nil unless a program that embeds the server has a login of its own.
	Identify func(*http.Request) (*Identity, error)
	Audit    *auditlog.Log
	Logger   *slog.Logger

	// TicketLifetime is how long a ticket lasts after it is made or last extended.
	TicketLifetime time.Duration
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime time.Duration
	// Lookups bounds the unknown credentials that are being read from NATS or checked with the issuer.
	Lookups int
	// Rechecks bounds the known credentials that are being read again because their cache entry is old.
	Rechecks int
}

// Authenticator issues and checks credentials.
type Authenticator struct {
	config    Config
	users     *users.Directory
	ephemeral *ephemeral.Store
	lookups   admission.Slots
	rechecks  admission.Slots
	jwts      *lru.Cache[[sha256.Size]byte, knownJWT]
	// identities holds the users of the identities that Config.Identify gave.
	identities *lru.Cache[[sha256.Size]byte, knownJWT]
}

// Open returns an Authenticator.
func Open(ctx context.Context, config Config) (*Authenticator, error) {
	config.TicketLifetime = min(cmp.Or(config.TicketLifetime, defaults.TicketLifetime), ephemeral.Lifetime)
	config.SessionLifetime = cmp.Or(config.SessionLifetime, defaults.SessionLifetime)
	jwts, err := lru.New[[sha256.Size]byte, knownJWT](cachedJWTs)
	if err != nil {
		return nil, err
	}
	identities, err := lru.New[[sha256.Size]byte, knownJWT](cachedJWTs)
	if err != nil {
		return nil, err
	}
	keys, err := ephemeral.Open(ctx, config.Conn)
	if err != nil {
		return nil, err
	}
	return &Authenticator{
		config: config, users: config.Users, ephemeral: keys, jwts: jwts, identities: identities,
		lookups:  make(admission.Slots, cmp.Or(config.Lookups, defaults.AnonymousConnections)),
		rechecks: make(admission.Slots, cmp.Or(config.Rechecks, defaults.CallsInFlight)),
	}, nil
}

// Verify checks a credential. It accepts from the cache, but reads the store before it refuses,
// because the token may just have been made on another node.
func (a *Authenticator) Verify(ctx context.Context, presented Credential) (Grant, error) {
	defer telemetry.TraceOf(ctx).Spent(telemetry.Auth, time.Now())
	presented = a.recallJWT(presented)
	cached, fresh := a.users.Cached(presented.userID)
	granted, err := presented.check(cached)
	if err == nil && fresh {
		return granted, nil
	}
	// Credentials that were valid when last seen have a separate concurrency limit, so that a flood of invalid
	// credentials cannot block them.
	slots := a.lookups
	if err == nil {
		slots = a.rechecks
	}
	done, err := beginLookup(slots)
	if err != nil {
		return Grant{}, err
	}
	defer done()
	if presented.jwt != "" {
		if presented, err = a.verifyJWT(ctx, presented.jwt); err != nil {
			return Grant{}, err
		}
	}
	found, err := a.users.Current(ctx, presented.userID)
	if err != nil {
		return Grant{}, err
	}
	return presented.check(found)
}

// BeginLookup bounds the I/O done for callers who are not yet known, since no rate limit applies to them.
func (a *Authenticator) BeginLookup() (done func(), err error) { return beginLookup(a.lookups) }

func beginLookup(slots admission.Slots) (done func(), err error) {
	if !slots.Take() {
		return nil, refusal.New(refusal.Busy, "the server is checking too many credentials; try again shortly")
	}
	return slots.Free, nil
}
