package projections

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

	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/projections/store"
)

// Config is what a Runner works with.
type Config struct {
	Log        *eventlog.Log
	Feed       *eventlog.Feed
	Boards     *boardcache.Cache
	Store      store.Store
	Projectors []Projector
	Logger     *slog.Logger
	// BatchCommits is the most commits between two checkpoints. Zero means 10,000.
	BatchCommits int
}

// timing holds the runner's waits.
type timing struct {
	// beat is how often the holder of a lease renews it and checks its generations, and expiry
	// how long others wait for a beat.
	beat, expiry time.Duration
	// poll is how often a waiting query or a runner without the lease reads the checkpoint.
	poll, standby time.Duration
	// retry is the pause after a failure.
	retry time.Duration
	// A query waits positionWait for its MinPosition or, with none, rebuildWait for a rebuild.
	positionWait, rebuildWait time.Duration
	// tidy is how often leftover collections are dropped, and abandoned how long another version
	// of a projection keeps its collections with nobody running it.
	tidy, abandoned time.Duration
}

var defaultTiming = timing{
	beat: time.Second, expiry: 3 * time.Second,
	poll: 25 * time.Millisecond, standby: 250 * time.Millisecond, retry: 500 * time.Millisecond,
	positionWait: 10 * time.Second, rebuildWait: time.Second,
	tidy: 10 * time.Second, abandoned: 10 * time.Minute,
}

// Runner keeps projections up to date, and answers queries from them. Any number of runners may
// share a store: each projection is written by the one that holds its lease, and read by all.
type Runner struct {
	projections []*projection
}

// projection is one Projector in one Runner.
type projection struct {
	Config
	projector Projector
	spec      Spec
	// id names the checkpoint, and holder this runner in the lease.
	id, holder string
	timing     timing

	// changed fires when this process writes the checkpoint, and nudge when it has work for the
	// holder of the lease.
	changed, nudge signal
	// trusted is the id of the last generation that a query found to match the log.
	trusted atomic.Value
	// warnedAt is when a failure was last logged, or zero while the runner works.
	warnedAt time.Time
}

var projectionName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// NewRunner returns a Runner that does nothing until Run. It panics unless the projectors have
// different names, made of lower-case letters, digits, "_" and "-".
func NewRunner(config Config) *Runner {
	config.BatchCommits = cmp.Or(max(config.BatchCommits, 0), 10_000)
	logger := cmp.Or(config.Logger, slog.Default())
	host, _ := os.Hostname() // It only helps people find the holder.
	holder := fmt.Sprintf("%s/%d/%s", host, os.Getpid(), strings.ToLower(rand.Text()[:8]))
	runner := &Runner{}
	for _, projector := range config.Projectors {
		spec := projector.Spec()
		if _, err := runner.named(spec.Name); err == nil || !projectionName.MatchString(spec.Name) || spec.Version < 0 {
			panic(fmt.Sprintf("projections: %q, version %d, is malformed or given twice", spec.Name, spec.Version))
		}
		config.Logger = logger.With("projection", spec.Name)
		runner.projections = append(runner.projections, &projection{
			Config: config, projector: projector, spec: spec, id: checkpointID(spec), holder: holder, timing: defaultTiming,
		})
	}
	return runner
}

// Run works until ctx ends, and then gives up its leases. It outlasts any failure of the store
// or the log.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, projection := range r.projections {
		running.Go(func() { projection.run(ctx) })
	}
	running.Wait()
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
func (p *projection) run(ctx context.Context) {
	defer p.release(ctx)
	for {
		held, err := p.acquire(ctx)
		if err == nil {
			err = held.serve(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errLeaseLost), errors.Is(err, store.ErrFenced):
			p.Logger.Info("the lease passed to another runner, or the checkpoint was removed")
			continue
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
