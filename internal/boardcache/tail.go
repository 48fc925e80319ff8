package boardcache

import (
	"context"
	"sync"
	"time"

	"github.com/boardlog/boardlog/internal/eventlog"
)

const (
	// blockBytes is what JetStream loads to read one message.
	blockBytes = 8 << 20
	// A board's tail falls due once its new commits are spread over tailSpread of the log.
	tailSpread = 8 * blockBytes
	// Tails rest for tailRest times as long as they work, since they read under the writers' lock.
	tailRest = 10
)

// spread counts how far this node's commit lies from the board's last, and queues the board's
// tail if that falls due. Commits that lie close together are cheap to read, and don't count.
func (c *Cache) spread(entry *entry) {
	fed := c.fedBytes.Load()
	entry.mu.Lock()
	defer entry.mu.Unlock()
	if gap := fed - entry.fedAtLastCommit; gap >= blockBytes/8 {
		entry.unsavedSpread += min(gap, blockBytes)
	}
	entry.fedAtLastCommit = fed
	if entry.unsavedSpread < tailSpread || entry.view.Purged || !c.tailTurn.take() {
		return
	}
	if c.offer(c.tailSave(entry.key, entry.view)) {
		entry.unsavedSpread = 0
	} else {
		c.tailTurn.release(0)
	}
}

func (c *Cache) tailSave(key eventlog.Key, view View) chore {
	return func(ctx context.Context) error {
		started := time.Now()
		defer func() { c.tailTurn.release(tailRest * time.Since(started)) }()
		first, err := c.log.Locate(ctx, key, view.Head, view.Head.Seq-min(view.Head.Seq, eventlog.TailEvents)+1)
		if err != nil || first.Purged {
			return err
		}
		commits := []*eventlog.Commit{first}
		for commit, err := range c.log.Read(ctx, key, first.Mark, view.Head) {
			if err != nil || commit.Purged {
				return err
			}
			commits = append(commits, commit)
		}
		// No copy is made of what came before a redaction.
		for i := len(commits) - 1; i >= 0; i-- {
			if Redacts(commits[i].Events) {
				commits = commits[i+1:]
				break
			}
		}
		if err := c.log.SaveTail(ctx, key, commits); err != nil {
			return err
		}
		return c.dropIfErased(ctx, key, view)
	}
}

// restingTurn is a turn that may not be taken again until a rest is over.
type restingTurn struct {
	mu     sync.Mutex
	taken  bool
	freeAt time.Time
}

func (t *restingTurn) take() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken || time.Now().Before(t.freeAt) {
		return false
	}
	t.taken = true
	return true
}

func (t *restingTurn) release(rest time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.taken, t.freeAt = false, time.Now().Add(rest)
}
