package consumer

import (
	"context"
	"sync"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// inboxBytes bounds the commits that wait between the feed and the consumers.
const inboxBytes = 8 << 20

// inbox holds the newest commits from the feed, so that the consumers need no read of their own.
type inbox struct {
	mu      sync.Mutex
	commits []*eventlog.Commit
	bytes   int
}

func (in *inbox) add(commit *eventlog.Commit) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bytes > inboxBytes {
		in.commits, in.bytes = nil, 0 // The commits that are dropped are read from the log.
	}
	// The commit is copied, because it is decoded on another goroutine.
	in.commits, in.bytes = append(in.commits, new(*commit)), in.bytes+commit.Size
}

// take removes and returns the commits after a stream sequence, as far as they have no gap.
func (in *inbox) take(after uint64) (commits []*eventlog.Commit) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.commits) > 0 && in.commits[0].StreamSeq <= after+1 {
		next := in.commits[0]
		in.commits[0] = nil
		in.commits, in.bytes = in.commits[1:], in.bytes-next.Size
		if next.StreamSeq > after {
			commits, after = append(commits, next), next.StreamSeq
		}
	}
	return commits
}

// followTail moves the shared position along the log. It never passes the feed, so a summary always includes the
// commits that have been given out.
func (t *Term) followTail(ctx context.Context) error {
	for reader := newReader(t); ; {
		at := t.position().Seq
		end, err := t.config.Feed.Wait(ctx, at)
		if err != nil {
			return err
		}
		commits := t.inbox.take(at)
		if len(commits) > 0 {
			end = commits[len(commits)-1].StreamSeq
		} else if commits, end, err = t.config.Log.Unchecked(ctx, at, end); err != nil {
			return err
		}
		to := api.Cursor{Seq: end}
		if len(commits) > 0 && commits[len(commits)-1].StreamSeq == end {
			to = commits[len(commits)-1].Position()
		}
		if !t.advance(reader.spans(ctx, commits), to) {
			<-ctx.Done()
			return ctx.Err()
		}
	}
}

// advance gives commits to the consumers that follow the shared position, and moves it. It returns false if the
// term is stopping.
func (t *Term) advance(spans []*span, to api.Cursor) bool {
	t.tailTurn.Lock()
	defer t.tailTurn.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopping {
		return false
	}
	for _, s := range spans {
		t.offerTo(t.followers[scope{}], s)
		t.offerTo(t.followers[scope{boardID: s.boardID}], s)
		if s.workspaceID != "" {
			t.offerTo(t.followers[scope{workspaceID: s.workspaceID}], s)
		} else if s.inAnyWorkspace {
			t.offerToWorkspaces(s)
		}
		if s.taken {
			t.recent.add(s.boardID, s.events)
		}
	}
	t.at = to
	t.moved.Notify()
	return true
}

func (t *Term) offerTo(followers []*Consumer, s *span) {
	for _, c := range followers {
		if !c.offer(s) {
			c.fallBehind(s.streamSeq - 1)
		}
	}
}

func (t *Term) offerToWorkspaces(s *span) {
	for where, followers := range t.followers {
		if where.workspaceID != "" {
			t.offerTo(followers, s)
		}
	}
}

// catchUp reads older parts of the log for the consumers that are behind the shared position. They take turns, and
// each read serves all of those that have got to it.
func (t *Term) catchUp(ctx context.Context) error {
	reader := newReader(t)
	for {
		from, found := t.nextToCatchUp()
		if found {
			if err := t.catchUpFrom(ctx, reader, from); err != nil && !sleep(ctx, time.Second) {
				return err
			}
			continue
		}
		select {
		case <-t.lagging:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Term) nextToCatchUp() (position uint64, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for range t.catchingUp {
		c := t.catchingUp[0]
		t.catchingUp = append(t.catchingUp[1:], c)
		if c.hasRoom() && !t.stopping {
			return c.position, true
		}
	}
	return 0, false
}

func (t *Term) catchUpFrom(ctx context.Context, reader *reader, from uint64) (err error) {
	// For the last few commits the shared position stands still. Otherwise a busy log could stay ahead for ever.
	const lastCommits = 200
	if t.position().Seq <= from+lastCommits {
		t.tailTurn.Lock()
		defer t.tailTurn.Unlock()
	}
	var commits []*eventlog.Commit
	to := from
	if end := t.position().Seq; from < end {
		if commits, to, err = t.config.Log.Unchecked(ctx, from, end); err != nil {
			return err
		}
	}
	reader.moveTo(from, to)
	spans := reader.spans(ctx, commits)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range append([]*Consumer(nil), t.catchingUp...) {
		if c.position >= from && c.position <= to && c.hasRoom() && !t.stopping {
			c.catchUpWith(spans, to)
		}
	}
	return ctx.Err()
}

// catchUpWith takes the commits up to a stream sequence. The caller must hold the term's lock.
func (c *Consumer) catchUpWith(spans []*span, to uint64) {
	c.touch()
	for _, s := range spans {
		if s.isIn(c.run.spec.scope()) && !c.offer(s) {
			c.position = s.streamSeq - 1
			return
		}
	}
	c.position = to
	if to >= c.term.at.Seq {
		c.follow()
	}
}
