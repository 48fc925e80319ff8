package notification

import (
	"context"
	"sync"

	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// watchIndex knows which boards may have watchers, so that the events of all other boards cost no I/O. It caches
// the watchers of a board from the board's next event until the next refresh.
type watchIndex struct {
	table statestore.Table[*stored.BoardWatches]

	mu     sync.Mutex
	boards map[string]*watchedBoard
}

// watchedBoard is replaced when the board's watches change, so a read that was under way is not cached.
type watchedBoard struct{ watchers notice.Watchers }

// refresh finds every watched board in the store, and empties the cache.
func (x *watchIndex) refresh(ctx context.Context) error {
	keys, err := x.table.Keys(ctx, watchKey(anyID, anyID))
	for _, key := range keys {
		boardID, _ := splitWatchKey(key)
		x.changed(boardID)
	}
	return err
}

func (x *watchIndex) changed(boardID string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.boards == nil {
		x.boards = map[string]*watchedBoard{}
	}
	x.boards[boardID] = new(watchedBoard)
}

// clear forgets everything, when this node stops running the consumers.
func (x *watchIndex) clear() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.boards = nil
}

func (x *watchIndex) has(boardID string) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.boards[boardID] != nil
}

// watchers returns a board's watchers. Only one goroutine may call it.
func (x *watchIndex) watchers(ctx context.Context, boardID string) (notice.Watchers, error) {
	x.mu.Lock()
	watched := x.boards[boardID]
	x.mu.Unlock()
	if watched == nil {
		return nil, nil
	}
	if watched.watchers != nil {
		return watched.watchers, nil
	}
	watchers, err := x.read(ctx, boardID)
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(watchers) == 0 && x.boards[boardID] == watched {
		delete(x.boards, boardID)
	}
	watched.watchers = watchers
	return watchers, nil
}

// read returns a board's watchers from the store.
func (x *watchIndex) read(ctx context.Context, boardID string) (notice.Watchers, error) {
	watchers := notice.Watchers{}
	for entry, err := range x.table.All(ctx, watchKey(boardID, anyID)) {
		if err != nil {
			return nil, err
		}
		_, userID := splitWatchKey(entry.Key)
		watchers[userID] = entry.Value
	}
	return watchers, nil
}
