package eventlog

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardindex"
	"github.com/boardlog/boardlog/internal/system/broadcast"
)

const (
	// indexFormat is part of the index's source. Change it with the index's format, so that an older or a newer
	// build fills the index again.
	indexFormat = 1
	// indexInterval is how long new commits wait, so that they are copied in batches.
	indexInterval = 100 * time.Millisecond
	// After a fault, the wait before the next attempt doubles up to longestIndexRetry.
	longestIndexRetry = 30 * time.Second
	// indexedEnds is how many boards' last commits the Indexer keeps in memory.
	indexedEnds = 32 << 10
)

// IndexConfig says where a node keeps its board index.
type IndexConfig struct {
	// Dir is the index's directory. If it is empty or in use, the index goes in a temporary directory.
	Dir string
	// Lazy leaves the index empty until a board is first read. It is for a job that may never need one.
	Lazy bool
}

// Indexer copies the log into the node's board index. If the index has a fault or no room, the Indexer discards it
// and fills it again. Reads use JetStream meanwhile.
type Indexer struct {
	log   *Log
	feed  *Feed
	dir   string
	index *boardindex.Index

	wanted     chan struct{}
	markWanted sync.Once

	position boardindex.Position
	ends     *simplelru.LRU[Key, indexedEnd]
	// erasuresDue is false if the index is known to have no unfinished erasures.
	erasuresDue bool
	nextErasure time.Time
	progress    fillProgress
	snapshots   snapshotQueue

	// failing is true from a fault until the next step that succeeds.
	failing atomic.Bool
	stepped broadcast.Notifier
}

// OpenIndex gives the log a board index. An index that is up to date is usable at once. The caller must call the
// Indexer's Run, and Close after that has returned.
func (l *Log) OpenIndex(ctx context.Context, feed *Feed, config IndexConfig) *Indexer {
	ends, _ := simplelru.NewLRU[Key, indexedEnd](indexedEnds, nil) // It fails only on a size below 1.
	x := &Indexer{log: l, feed: feed, dir: config.Dir, ends: ends, wanted: make(chan struct{})}
	l.index.indexer.Store(x)
	if !config.Lazy {
		x.start()
		x.noteOutcome(ctx, x.prepare(ctx))
	}
	return x
}

// start ends the wait of a lazy Indexer. x may be nil.
func (x *Indexer) start() {
	if x != nil {
		x.markWanted.Do(func() { close(x.wanted) })
	}
}

// Run keeps the index up to date until ctx ends.
func (x *Indexer) Run(ctx context.Context) {
	select {
	case <-x.wanted:
	case <-ctx.Done():
	}
	for retry := indexInterval; ctx.Err() == nil; {
		more, err := x.step(ctx)
		x.noteOutcome(ctx, err)
		pause := indexInterval
		switch {
		case err != nil && !isLogFault(err):
			pause, retry = retry, min(2*retry, longestIndexRetry)
		case more:
			continue
		case err == nil:
			retry = indexInterval
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Close saves the index and releases its directory.
func (x *Indexer) Close() {
	x.log.index.confirmed.Store(nil)
	if x.index == nil {
		return
	}
	if x.index.IsOpen() && x.storeEra(context.Background()) != nil {
		_ = x.index.Discard() // The next start finds any damage.
	}
	x.index.Close()
}

// step copies one batch of commits, and reports whether more are waiting.
func (x *Indexer) step(ctx context.Context) (more bool, err error) {
	if err := x.prepare(ctx); err != nil {
		return false, err
	}
	if err := x.storeEra(ctx); err != nil {
		return false, err
	}
	if err := x.dropDistrusted(ctx); err != nil {
		return false, err
	}
	if more, err = x.copyNext(ctx); err != nil {
		return false, err
	}
	if err := x.storeSnapshots(ctx, x.snapshots.take()); err != nil {
		return false, err
	}
	x.reportProgress(ctx)
	if x.isFilling() {
		// Erasures wait for the end of a fill, so that a board with many redactions is rewritten only once.
		return more, nil
	}
	return more, x.finishErasures(ctx)
}

// isLogFault reports whether an error came from reading the log, and not from the index.
func isLogFault(err error) bool { return errors.As(err, new(*refusal.Error)) }

func (x *Indexer) noteOutcome(ctx context.Context, err error) {
	defer x.stepped.Notify()
	failed := err != nil && ctx.Err() == nil
	if !x.failing.Swap(failed) && failed && !isLogFault(err) {
		x.log.logger.WarnContext(ctx, "the board index is not usable, so boards that are not in memory load slowly "+
			"until it has been filled again", "error", err)
	}
}

// prepare makes sure that the index is open, healthy, and a copy of the start of this log.
func (x *Indexer) prepare(ctx context.Context) (err error) {
	if x.index == nil {
		if err := x.claim(ctx); err != nil {
			return err
		}
	}
	if !x.index.IsOpen() {
		x.position, err = x.index.Open()
		x.snapshots.era.Add(x.position.SnapshotEra)
		x.erasuresDue = true
	}
	if err == nil {
		err = x.index.Check()
	}
	if err != nil {
		return errors.Join(err, x.discard())
	}
	if x.log.usableIndex() != nil {
		return nil
	}
	return x.confirm(ctx)
}

func (x *Indexer) claim(ctx context.Context) (err error) {
	x.index, err = boardindex.New(x.dir)
	if err != nil && x.dir != "" {
		x.log.logger.WarnContext(ctx, "keeping the board index in a temporary directory, so it is filled at each start",
			"wanted", x.dir, "error", err)
		x.dir = ""
		x.index, err = boardindex.New("")
	}
	return err
}

func (x *Indexer) discard() error {
	x.log.index.confirmed.Store(nil)
	x.log.index.through.Store(0)
	x.position = boardindex.Position{}
	x.ends.Purge()
	return x.index.Discard()
}
