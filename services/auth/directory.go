// Package auth manages users and their tokens, and says who a caller is. Only hashes of tokens are
// stored. A change to a user reaches every node's open streams as soon as the store's watch does.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/ephemeral"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	cachedAccounts = 20_000
	// cacheFor bounds how long a revoked token works on a node whose watch has fallen behind.
	cacheFor = 5 * time.Second
)

// Directory is the users of one installation.
type Directory struct {
	conn      *natsconn.Conn
	accounts  *accounts.Store
	ephemeral *ephemeral.Store
	rates     *admission.Rates
	gate      *admission.Gate
	lookups   admission.Slots
	rechecks  admission.Slots
	jwts      *lru.Cache[[sha256.Size]byte, knownJWT]
	config    Config
	// held counts the streams that are not yet released.
	held sync.WaitGroup

	mu      sync.Mutex
	cache   *simplelru.LRU[string, account]
	streams map[string]map[*Stream]struct{}
	// ending is why no stream may open any more, if none may.
	ending error
}

// Config sets a Directory's limits. Zero values mean the defaults.
type Config struct {
	// StreamsPerUser bounds the streams, sockets and waiting polls of a user on this node.
	StreamsPerUser int
	// TicketLifetime is how long a ticket lasts after it is made or last extended.
	TicketLifetime time.Duration
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime time.Duration
	// RequestsPerSecond is each user's rate on this node, after a burst of RequestBurst.
	RequestsPerSecond, RequestBurst int
	// CallsInFlight and BytesInFlight bound the calls under way on this node, and their requests.
	CallsInFlight, BytesInFlight int
	// Lookups bounds the credentials that are being read from NATS or checked with the issuer.
	Lookups int
	Site    Site
	// VerifyJWT is nil if there is no issuer.
	VerifyJWT func(ctx context.Context, jwt string) (Identity, error)
	Logger    *slog.Logger
}

// account is a user's entry at one revision. That of an unknown user has revision 0 and no content.
type account struct {
	*stored.Account
	revision uint64
	readAt   time.Time
}

// Open returns the Directory. Call its Run.
func Open(ctx context.Context, conn *natsconn.Conn, store *accounts.Store, config Config) (*Directory, error) {
	config.StreamsPerUser = cmp.Or(config.StreamsPerUser, 1000)
	config.TicketLifetime = min(cmp.Or(config.TicketLifetime, 5*time.Minute), ephemeral.Lifetime)
	config.SessionLifetime = cmp.Or(config.SessionLifetime, 7*24*time.Hour)
	config.CallsInFlight = cmp.Or(config.CallsInFlight, 8192)
	jwts, err := lru.New[[sha256.Size]byte, knownJWT](cachedAccounts)
	if err != nil {
		return nil, err
	}
	keys, err := ephemeral.Open(ctx, conn)
	if err != nil {
		return nil, err
	}
	cache, err := simplelru.NewLRU[string, account](cachedAccounts, nil)
	return &Directory{
		conn: conn, accounts: store, ephemeral: keys, config: config, jwts: jwts,
		rates:    admission.NewRates(cmp.Or(config.RequestsPerSecond, 5000), cmp.Or(config.RequestBurst, 50_000)),
		gate:     admission.NewGate(config.CallsInFlight, cmp.Or(config.BytesInFlight, 256<<20)),
		lookups:  make(admission.Slots, cmp.Or(config.Lookups, 2000)),
		rechecks: make(admission.Slots, config.CallsInFlight),
		cache:    cache, streams: map[string]map[*Stream]struct{}{},
	}, err
}

// Exists reports whether a user is known and not erased.
func (d *Directory) Exists(ctx context.Context, userID string) (bool, error) {
	found, err := d.recent(ctx, userID)
	return found.GetUser() != nil && !found.GetUser().GetErased(), err
}

// recent returns an account as it was within the last few seconds.
func (d *Directory) recent(ctx context.Context, userID string) (account, error) {
	if cached, ok := d.cached(userID); ok {
		return cached, nil
	}
	return d.current(ctx, userID)
}

// cached returns an account as it was last read, however long ago, and whether that was lately.
func (d *Directory) cached(userID string) (last account, fresh bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	cached, ok := d.cache.Get(userID)
	return cached, ok && time.Since(cached.readAt) < cacheFor
}

func (d *Directory) current(ctx context.Context, userID string) (account, error) {
	found, revision, err := d.accounts.Get(ctx, userID)
	if errors.Is(err, accounts.ErrDamaged) {
		d.forget(userID, err)
	}
	if found == nil {
		return account{}, err
	}
	return d.learn(userID, found, revision), nil
}

// forget stops trusting what is known of a user, and ends their streams.
func (d *Directory) forget(userID string, reason error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cache.Remove(userID)
	for stream := range d.streams[userID] {
		stream.end(reason)
	}
}

// learn takes an account as stored, and ends the streams that it no longer allows.
func (d *Directory) learn(userID string, content *stored.Account, revision uint64) account {
	found := account{Account: content, revision: revision, readAt: time.Now()}
	d.mu.Lock()
	defer d.mu.Unlock()
	if cached, ok := d.cache.Peek(userID); ok && cached.revision > revision && time.Since(cached.readAt) < cacheFor {
		return cached
	}
	d.cache.Add(userID, found)
	for stream := range d.streams[userID] {
		stream.judge(found)
	}
	return found
}

// errUnchanged is how a change says that there is nothing to store.
var errUnchanged = errors.New("unchanged")

// update applies a change to a copy of an account and stores it, unless someone else stored one
// first; it then tries again. The account of an unknown user has no User.
func (d *Directory) update(ctx context.Context, userID string, change func(*stored.Account) error) (*stored.Account, error) {
	const attempts = 50
	for range attempts {
		found, err := d.current(ctx, userID)
		if err != nil {
			return nil, err
		}
		changed := new(stored.Account)
		if found.Account != nil {
			changed = proto.CloneOf(found.Account)
		}
		if err := change(changed); errors.Is(err, errUnchanged) {
			return changed, nil
		} else if err != nil {
			return nil, err
		}
		revision, err := d.accounts.Update(ctx, userID, changed, found.revision)
		if err == nil {
			d.learn(userID, proto.CloneOf(changed), revision)
			return changed, nil
		}
		if !natsconn.IsSequenceConflict(err) {
			return nil, err
		}
	}
	return nil, refusal.New(refusal.Busy, "too many changes to user %q at once; try again", userID)
}
