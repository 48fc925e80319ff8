// Package runner feeds each projector every event, in order, and keeps its checkpoint beside its
// documents. Live running and rebuilding are the same code, so they cannot drift.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/store"
)

// Config is what a Runner works with. Only a server can fill it in; other programs get their
// Runner from package standalone.
type Config struct {
	Log        *eventlog.Log
	Feed       *eventlog.Feed
	Boards     *boardcache.Cache
	Store      store.Store
	Projectors []projections.Projector
	Logger     *slog.Logger
	// BatchCommits is the most commits between two checkpoints. Zero means 10,000.
	BatchCommits int
	// Audits check what is stored beside the log, as part of a Verify of the whole install.
	Audits []Audit
}

// timing holds the runner's waits.
type timing struct {
	// beat is how often the holder of a lease renews it and checks its generations, and expiry
	// how long others wait for a beat.
	beat, expiry time.Duration
	// release is how long a runner that stops tries to give up its lease.
	release time.Duration
	// poll is how often a waiting query or a runner without the lease reads the checkpoint.
	poll, standby time.Duration
	// retry is the pause after a failure.
	retry time.Duration
	// A query waits positionWait for its MinPosition or, with none, rebuildWait for a rebuild.
	positionWait, rebuildWait time.Duration
	// tidy is how often leftover collections are dropped, and abandoned how long another version
	// of a projection keeps its collections with nobody running it.
	tidy, abandoned time.Duration
	// gather is the longest that commits wait to make a larger batch, unless a query waits for them.
	gather time.Duration
	// fresh is how long queries go by a checkpoint without reading it again, or matching it with the log.
	fresh time.Duration
	// An operator waits this long for a projection that no runner works on, for one whose runner
	// keeps failing, and for one that makes no progress.
	unattended, failing, stalled time.Duration
}

var defaultTiming = timing{
	beat: time.Second, expiry: 3 * time.Second, release: 2 * time.Second,
	poll: 25 * time.Millisecond, standby: 250 * time.Millisecond, retry: 500 * time.Millisecond,
	positionWait: 10 * time.Second, rebuildWait: time.Second,
	tidy: 10 * time.Second, abandoned: 10 * time.Minute,
	gather: 300 * time.Millisecond, fresh: 100 * time.Millisecond,
	unattended: 30 * time.Second, failing: 30 * time.Second, stalled: 10 * time.Minute,
}

// Runner keeps projections up to date, and answers queries from them. Any number of runners may
// share a store: each projection is written by the one that holds its lease, and read by all.
type Runner struct {
	config      Config
	projections []*projection
}

// projection is one Projector in one Runner.
type projection struct {
	Config
	projector projections.Projector
	spec      projections.Spec
	// id names the checkpoint, and holder this runner in the lease.
	id, holder string
	timing     timing
	// window is shared by the projections of a Runner.
	window *eventlog.Window

	// changed fires when this process writes the checkpoint, nudge when it has work for the holder
	// of the lease, and hurry when a query waits for a position.
	changed, nudge, hurry signal
	// seen is the checkpoint as this process last read or wrote it.
	seen atomic.Pointer[glimpse]
	// holding is true during a tenure.
	holding atomic.Bool
	// trusted is the last checkpoint whose live generation a query found to match the log.
	trusted atomic.Pointer[glimpse]
	// lastWorkspaces remembers the workspaces of boards that cannot be read to their end.
	lastWorkspaces *lru.Cache[parkedIn, string]
	// hasServed is true once this runner has had a live generation.
	hasServed bool
	// warnedAt is when a failure was last logged, or zero while the runner works.
	warnedAt time.Time
	// losses counts the leases that were taken from this runner in quick succession, the last at lostAt.
	losses int
	lostAt time.Time
}

var projectionName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// Check refuses projectors that cannot run together.
func Check(projectors ...projections.Projector) error {
	seen := map[string]bool{}
	for _, projector := range projectors {
		spec := projector.Spec()
		switch {
		case !projectionName.MatchString(spec.Name):
			return fmt.Errorf(`%q cannot name a projection: start with a lower-case letter, and use up to 64 of those, digits, "_" and "-"`, spec.Name)
		case spec.Version < 0:
			return fmt.Errorf("the version of the %s projection is negative", spec.Name)
		case seen[spec.Name]:
			return fmt.Errorf("two projections are named %s", spec.Name)
		}
		seen[spec.Name] = true
	}
	return nil
}

// New returns a Runner that does nothing until Run. It panics if Check refuses the projectors.
func New(config Config) *Runner {
	if err := Check(config.Projectors...); err != nil {
		panic(err)
	}
	config.BatchCommits = cmp.Or(max(config.BatchCommits, 0), 10_000)
	logger := cmp.Or(config.Logger, slog.Default())
	host, _ := os.Hostname() // It only helps people find the holder.
	holder := fmt.Sprintf("%s/%d/%s", host, os.Getpid(), strings.ToLower(rand.Text()[:8]))
	config.Logger = logger
	runner, window := &Runner{config: config}, config.Log.Window()
	for _, projector := range config.Projectors {
		spec := projector.Spec()
		config.Logger = logger.With("projection", spec.Name)
		lastWorkspaces, _ := lru.New[parkedIn, string](parkedCounted) // It fails only on a size below 1.
		runner.projections = append(runner.projections, &projection{
			Config: config, projector: projector, spec: spec, id: checkpointID(spec), holder: holder, timing: defaultTiming,
			window: window, lastWorkspaces: lastWorkspaces,
		})
	}
	return runner
}

// Run works until ctx ends, and then gives up its leases. It outlasts any failure of the store
// or the log.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, p := range r.projections {
		running.Go(func() { p.run(ctx, nil) })
	}
	running.Wait()
}

// TakeOver takes the lease of a projection or, given "", of all from whoever holds it, and works
// until release is called. The jobs that are asked for meanwhile fall on this process, and not on
// a server. Use it in place of Run.
func (r *Runner) TakeOver(ctx context.Context, name string) (release func(), err error) {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	release = func() {
		stop()
		running.Wait()
	}
	chosen, err := r.chosen(name)
	if err != nil {
		return release, err
	}
	for _, p := range chosen {
		held, err := p.acquire(ctx, true)
		if err != nil {
			release()
			return release, unavailable(ctx, err)
		}
		running.Go(func() { p.run(ctx, held) })
	}
	return release, nil
}

// CheckLog refuses a store whose documents were made from another log. Run would replace them,
// which is right for a server whose log was restored, and wrong for a mistyped address.
func (r *Runner) CheckLog(ctx context.Context) error {
	for _, p := range r.projections {
		current, err := p.load(ctx)
		if err != nil {
			return unavailable(ctx, err)
		}
		if current.Live != nil && current.Live.LogID != p.Log.ID() {
			return refusal.New(refusal.Invalid, "the documents in this database come from another log; name the NATS and the MongoDB that the servers use")
		}
	}
	return nil
}

// chosen returns the projection of a name or, given "", all of them.
func (r *Runner) chosen(name string) ([]*projection, error) {
	if name == "" {
		return r.projections, nil
	}
	one, err := r.named(name)
	return []*projection{one}, err
}

func (r *Runner) named(name string) (*projection, error) {
	var names []string
	for _, projection := range r.projections {
		if projection.spec.Name == name {
			return projection, nil
		}
		names = append(names, projection.spec.Name)
	}
	return nil, refusal.New(refusal.NotFound, "there is no projection %q; there are: %s", name, strings.Join(names, ", "))
}

// run takes the lease whenever it can. After any failure it starts again from the checkpoint in a
// new term, so recovering from an error is the same code as recovering from a crash.
// If it is given a tenure, it starts with that one.
func (p *projection) run(ctx context.Context, held *tenure) {
	defer p.release(ctx)
	for ; ; held = nil {
		err := fault.Catch(func() (err error) {
			if held == nil {
				if held, err = p.acquire(ctx, false); err != nil {
					return err
				}
			}
			return held.serve(ctx)
		})
		_, panicked := errors.AsType[*fault.Panic](err)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errLeaseLost), errors.Is(err, store.ErrFenced):
			p.Logger.Info("the lease passed to another runner, or the checkpoint was removed")
			p.noteLoss()
			continue
		case panicked:
			p.Logger.Error("the projection's runner failed, and will start again", "error", err)
		case time.Since(p.warnedAt) >= time.Minute:
			p.Logger.Warn("the projection has stopped, and will catch up when it can", "error", err)
			p.warnedAt = time.Now()
		}
		if pause(ctx, p.timing.retry, nil) != nil {
			return
		}
	}
}

func (p *projection) working() {
	if !p.warnedAt.IsZero() {
		p.Logger.Info("the projection is running again")
		p.warnedAt = time.Time{}
	}
}
