package services

import (
	"context"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Drain prepares the node to stop. It makes the readiness check fail, and keeps serving for Config.DrainDelay. Then
// it tells every stream to reconnect, spreading them over Config.DrainSpread. It stops waiting when ctx ends. Call
// it before http.Server.Shutdown, which waits for streams but does not end them.
func (s *Server) Drain(ctx context.Context) {
	s.ending.Store(true)
	select {
	case <-time.After(s.config.DrainDelay):
	case <-ctx.Done():
	}
	s.streams.EndAll(ctx, shuttingDown(), s.config.DrainSpread)
}

func shuttingDown() error {
	return refusal.New(refusal.Unavailable, "this server is shutting down; connect again")
}

// Close finishes the writes that it has accepted, hands over its leases, and releases everything.
func (s *Server) Close() {
	s.closing.Do(func() {
		s.ending.Store(true)
		s.streams.EndAll(context.Background(), shuttingDown(), 0)
		s.streams.Wait()
		s.writer.Close()
		s.stopWorkers()
		s.workers.Wait()
		s.indexer.Close()
		s.store.Close()
		if s.blobs != nil {
			s.blobs.Close()
		}
		s.conn.Close()
	})
}

// ready returns an error unless this node can both read and write the log. It does not check MongoDB, because
// writes and replay work without it.
func (s *Server) ready() error {
	if err := s.storage.Writable(); err != nil {
		return err
	}
	return s.readyForReads()
}

// readyForReads refuses while this node should get no traffic at all. A full disk doesn't count: all
// nodes share one store, so taking them out of a proxy would also stop reads, backups and purges.
func (s *Server) readyForReads() error {
	if s.ending.Load() {
		return shuttingDown()
	}
	return s.feed.Check()
}

// Failed is closed once the node has had 10 panics within a minute. It then fails readiness, and
// should be drained and started again.
func (s *Server) Failed() <-chan struct{} { return s.panics.tooMany }

// panicked drops the board from the cache, since the work that panicked may have left it half changed.
func (s *Server) panicked(boardID string) {
	if boardID != "" {
		s.boards.Forget(eventlog.Board(boardID))
	}
	if s.panics.add(time.Now()) {
		s.ending.Store(true)
	}
}

// recentPanics notices when panics keep coming.
type recentPanics struct {
	tooMany chan struct{}

	mu     sync.Mutex
	times  [9]time.Time
	next   int
	failed bool
}

// add counts a panic, and reports whether there have been too many.
func (p *recentPanics) add(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.failed && now.Sub(p.times[p.next]) < time.Minute {
		p.failed = true
		close(p.tooMany)
	}
	p.times[p.next], p.next = now, (p.next+1)%len(p.times)
	return p.failed
}
