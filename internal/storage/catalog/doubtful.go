package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Doubtful returns the ids of the boards that have a commit which is unreadable or lost, in order. That commit may have
// put the board into any workspace. Its cost grows with the number of boards in the log.
func (c *Catalog) Doubtful(ctx context.Context) ([]string, error) {
	if err := c.Sync(ctx); err != nil {
		return nil, err
	}
	found := map[string]bool{}
	c.mu.RLock()
	tally := c.contents.tally.Clone()
	for boardID, entry := range c.contents.boards {
		if entry.unreadable || entry.workspaceID == "" {
			found[boardID] = true
		}
	}
	c.mu.RUnlock()

	note := func(key eventlog.Key, err error) error {
		if reason := refusal.ReasonOf(err); reason != refusal.Quarantined && reason != refusal.UpgradeNeeded {
			return err
		}
		if key.BoardID() != "" {
			found[key.BoardID()] = true
		}
		return nil
	}
	if err := c.log.Reconcile(ctx, tally, note); err != nil {
		return nil, err
	}
	if err := c.log.CheckHeads(ctx, tally, note); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(found)), nil
}
