// Package users keeps the accounts of an installation: it reads them through a cache, changes them
// with conditional writes, and follows the changes that other nodes make.
package users

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/ephemeral"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	cachedAccounts = 20_000
	// CacheFor is how long a cached account counts as fresh. It bounds how long a revoked token works
	// on a node whose watch has fallen behind.
	CacheFor = 5 * time.Second
)

// Config is what a Directory needs.
type Config struct {
	Conn   *natsconn.Conn
	Store  *accounts.Store
	Logger *slog.Logger
	// Locks keeps two nodes from giving out one address, or from merging users at once.
	Locks *ephemeral.Store
	// LinkByEmail links a first sign-in to the account that has its verified address.
	LinkByEmail bool
	// Now is the clock by which cached accounts age; time.Now by default.
	Now func() time.Time
}

// Directory is the users of one installation.
type Directory struct {
	config    Config
	observers []Observer
	hooks     Hooks

	mu    sync.Mutex
	cache *simplelru.LRU[string, Account]
}

// Account is a user's entry at one revision. That of an unknown user has revision 0 and no content.
type Account struct {
	*stored.Account
	Revision uint64
	readAt   time.Time
}

// Observer is told what a Directory reads. Its methods must not block.
type Observer interface {
	// AccountRead gets an account once it is in the cache. Revisions may repeat or come out of order.
	AccountRead(userID string, account Account)
	// AccountLost says that what was known of a user can no longer be trusted.
	AccountLost(userID string, reason error)
	// UserIDs returns the users to read again if the Directory may have missed changes.
	UserIDs() []string
}

// NewDirectory returns a Directory. Call its Run and its KeepTidy.
func NewDirectory(config Config) *Directory {
	if config.Now == nil {
		config.Now = time.Now
	}
	cache, _ := simplelru.NewLRU[string, Account](cachedAccounts, nil) // New fails only if the size is below 1.
	return &Directory{config: config, cache: cache}
}

// AddObserver must be called before the Directory is used.
func (d *Directory) AddObserver(observer Observer) { d.observers = append(d.observers, observer) }

// Store returns the store behind the cache, for its indexes. Change accounts only through Update.
func (d *Directory) Store() *accounts.Store { return d.config.Store }

// Exists reports whether a user is known, and neither erased nor merged into another.
func (d *Directory) Exists(ctx context.Context, userID string) (bool, error) {
	found, err := d.Recent(ctx, userID)
	return found.GetUser() != nil && !found.GetUser().GetErased() && found.GetUser().GetMergedInto() == "", err
}

// IsErased reports whether a user has been erased.
func (d *Directory) IsErased(ctx context.Context, userID string) (bool, error) {
	found, err := d.Current(ctx, userID)
	return found.GetUser().GetErased(), err
}

// Recent returns an account as it was within the last CacheFor.
func (d *Directory) Recent(ctx context.Context, userID string) (Account, error) {
	if cached, fresh := d.Cached(userID); fresh {
		return cached, nil
	}
	return d.Current(ctx, userID)
}

// Cached returns an account as it was last read, however long ago, and whether it is still fresh.
func (d *Directory) Cached(userID string) (last Account, fresh bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	cached, ok := d.cache.Get(userID)
	return cached, ok && d.isFresh(cached)
}

func (d *Directory) isFresh(cached Account) bool { return d.config.Now().Sub(cached.readAt) < CacheFor }

// Current reads an account from the store.
func (d *Directory) Current(ctx context.Context, userID string) (Account, error) {
	found, revision, err := d.config.Store.Get(ctx, userID)
	if errors.Is(err, accounts.ErrDamaged) {
		d.Forget(userID, err)
	}
	if found == nil {
		return Account{}, err
	}
	return d.remember(userID, found, revision), nil
}

// Forget drops a user from the cache, and tells the observers why.
func (d *Directory) Forget(userID string, reason error) {
	d.mu.Lock()
	d.cache.Remove(userID)
	d.mu.Unlock()
	for _, observer := range d.observers {
		observer.AccountLost(userID, reason)
	}
}

// remember caches an account and tells the observers. If a later revision is cached and fresh, it
// uses that one instead.
func (d *Directory) remember(userID string, content *stored.Account, revision uint64) Account {
	latest := Account{Account: content, Revision: revision, readAt: d.config.Now()}
	d.mu.Lock()
	if cached, ok := d.cache.Peek(userID); ok && cached.Revision > revision && d.isFresh(cached) {
		latest = cached
	} else {
		d.cache.Add(userID, latest)
	}
	d.mu.Unlock()
	for _, observer := range d.observers {
		observer.AccountRead(userID, latest)
	}
	return latest
}

// ErrUnchanged is what a change returns to Update if there is nothing to store.
var ErrUnchanged = errors.New("unchanged")

// Update applies a change to a copy of an account and stores it. After a conflict with another
// writer it starts again. The account of an unknown user has no User.
func (d *Directory) Update(
	ctx context.Context, userID string, change func(*stored.Account) error,
) (*stored.Account, error) {
	const attempts = 50
	for range attempts {
		found, err := d.Current(ctx, userID)
		if err != nil {
			return nil, err
		}
		changed := new(stored.Account)
		if found.Account != nil {
			changed = proto.CloneOf(found.Account)
		}
		if err := change(changed); errors.Is(err, ErrUnchanged) {
			return changed, d.config.Store.Confirm(ctx, userID, changed, found.Revision)
		} else if err != nil {
			return nil, err
		}
		revision, err := d.config.Store.Update(ctx, userID, changed, found.Revision)
		if err == nil {
			d.remember(userID, proto.CloneOf(changed), revision)
			return changed, nil
		}
		if !natsconn.IsSequenceConflict(err) {
			return nil, err
		}
	}
	return nil, refusal.New(refusal.Busy, "too many changes to user %q at once; try again", userID)
}
