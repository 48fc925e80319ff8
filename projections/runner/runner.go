// Package runner feeds each projector every event, in order, and keeps its checkpoint beside its
// documents. Live running and rebuilding use the same code, so they give the same documents.
//
// Four types do the writing, each within the one before:
//
//   - A projection is one projector in this process. It competes for the lease, and answers queries.
//   - A worker runs for one lease term. It decides which generation gets the next turn.
//   - A follower takes one generation through the log.
//   - A batchWriter projects one batch of commits, and stores the documents.
//
// Work that may take long runs as a task beside the worker, so that the live generation keeps up: a deferred board,
// a rebuild of one board, and each step of a building generation.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/verify"
	"github.com/boardlog/boardlog/projections/store"
)

const defaultBatchCommits = 10_000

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
	// Files, if set, checks the uploaded files in a Verify.
	Files verify.FileCheck
	// Summaries, if set, is emptied when Verify repairs a snapshot.
	Summaries *boardsummary.Cache
}

// Runner keeps projections up to date, and answers queries from them. Any number of runners may
// share a store: each projection is written by the one that holds its lease, and read by all.
type Runner struct {
	config      Config
	projections []*projection
}

var projectionName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// Check refuses projectors that cannot run together.
func Check(projectors ...projections.Projector) error {
	seen := map[string]bool{}
	for _, projector := range projectors {
		spec := projector.Spec()
		switch {
		case !projectionName.MatchString(spec.Name):
			return fmt.Errorf(
				`%q cannot name a projection: start with a lower-case letter, and use up to 64 of those, digits, "_" and "-"`,
				spec.Name)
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
	if config.BatchCommits <= 0 {
		config.BatchCommits = defaultBatchCommits
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	runner := &Runner{config: config}
	holder, window := lease.NewHolder(), config.Log.Window()
	for _, projector := range config.Projectors {
		runner.projections = append(runner.projections, newProjection(config, projector, holder, window))
	}
	return runner
}

// Run works until ctx ends, and then gives up its leases. It survives any failure of the store
// or the log.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, p := range r.projections {
		running.Go(func() { p.run(ctx, p.newCandidate(), nil) })
	}
	running.Wait()
}

// TakeOver takes the lease of one projection, or of all if name is "", from whoever holds it. It then
// works until release is called, so rebuilds run in this process and not on a server. Use it in
// place of Run.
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
		candidate := p.newCandidate()
		term, err := candidate.Seize(ctx)
		if err != nil {
			release()
			return release, failure.Unavailable(ctx, err)
		}
		running.Go(func() { p.run(ctx, candidate, term) })
	}
	return release, nil
}

// CheckLog refuses a store whose documents were made from another log. Run would replace them,
// which is right for a server whose log was restored, and wrong for a mistyped address.
func (r *Runner) CheckLog(ctx context.Context) error {
	for _, p := range r.projections {
		current, err := p.checkpoints.Read(ctx)
		if err != nil {
			return failure.Unavailable(ctx, err)
		}
		if current.Live != nil && current.Live.LogID != p.log.ID() {
			return refusal.New(refusal.Invalid,
				"the documents in this database come from another log; name the NATS and the MongoDB that the servers use")
		}
	}
	return nil
}

// chosen returns the projection with a name, or all of them if name is "".
func (r *Runner) chosen(name string) ([]*projection, error) {
	if name == "" {
		return r.projections, nil
	}
	one, err := r.named(name)
	return []*projection{one}, err
}

func (r *Runner) named(name string) (*projection, error) {
	var names []string
	for _, p := range r.projections {
		if p.spec.Name == name {
			return p, nil
		}
		names = append(names, p.spec.Name)
	}
	return nil, refusal.New(refusal.NotFound, "there is no projection %q; there are: %s", name, strings.Join(names, ", "))
}
