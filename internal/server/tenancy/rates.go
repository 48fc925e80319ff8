package tenancy

import (
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/catalog"
)

const (
	trackedWorkspaces = 100_000
	// burstSeconds is how many seconds' worth of requests a workspace may make at once.
	burstSeconds = 2
)

// Rates is a token bucket for each workspace that has a rate limit. It does no I/O.
type Rates struct {
	catalog *catalog.Catalog
	buckets *lru.Cache[bucketKey, *rate.Limiter]
}

// bucketKey includes the limit, so that a changed limit gets a new bucket.
type bucketKey struct {
	workspaceID string
	perSecond   uint32
}

// NewRates returns Rates that follow the limits in a running catalog.
func NewRates(workspaces *catalog.Catalog) *Rates {
	buckets, _ := lru.New[bucketKey, *rate.Limiter](trackedWorkspaces) // New fails only if the size is below 1.
	return &Rates{catalog: workspaces, buckets: buckets}
}

// Allow counts one request against a workspace of the caller's, or refuses it. boardID and workspaceID are what
// the request names, and may be empty. Operators and auditors are exempt.
func (r *Rates) Allow(caller *boardlogv1.User, boardID, workspaceID string) error {
	if hasServerRole(caller) {
		return nil
	}
	key := bucketKey{workspaceID: r.payer(caller, boardID, workspaceID)}
	key.perSecond = r.catalog.Limits(key.workspaceID).GetRequestsPerSecond()
	if key.perSecond == 0 {
		return nil
	}
	bucket, known := r.buckets.Get(key)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(key.perSecond), burstSeconds*int(key.perSecond))
		if earlier, raced, _ := r.buckets.PeekOrAdd(key, bucket); raced {
			bucket = earlier
		}
	}
	if bucket.Allow() {
		return nil
	}
	return refusal.New(refusal.Busy, "too many requests: the limit is %d a second for workspace %q; slow down",
		key.perSecond, key.workspaceID).WithRetryAfter(time.Second)
}

// payer returns the workspace that a request counts against, or "". It is always one of the caller's own, so that
// an outsider cannot use up a workspace's rate.
func (r *Rates) payer(caller *boardlogv1.User, boardID, workspaceID string) string {
	own := r.catalog.WorkspacesOf(caller.GetId())
	if only := access.OnlyWorkspace(caller); only != "" {
		workspaceID = only
	} else if len(own) == 1 {
		return own[0]
	} else if holder, _ := r.catalog.Board(boardID); holder != "" {
		workspaceID = holder
	}
	if slices.Contains(own, workspaceID) {
		return workspaceID
	}
	return ""
}
