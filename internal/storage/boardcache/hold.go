package boardcache

import "github.com/boardlog/boardlog/internal/storage/eventlog"

// Hold keeps a recent view of a board available for a reader that sends it to a client, which may be slow. The
// view is stored in the board's cache entry, and shares most of its memory with that entry. The view is dropped
// when the entry is evicted, or once the board has changed a lot. So a slow client cannot keep a board in
// memory.
type Hold struct {
	cache *Cache
	key   eventlog.Key
}

// Hold starts to hold a view that the cache has just returned. The caller must call Release on the result.
func (c *Cache) Hold(key eventlog.Key, view View) *Hold {
	hold := &Hold{cache: c, key: key}
	hold.inEntry(func(e *entry) {
		if e.view.Head.Seq >= view.Head.Seq {
			e.held.put(hold, view)
		}
	})
	return hold
}

// View returns the view, unless it has been dropped.
func (h *Hold) View() (view View, ok bool) {
	h.inEntry(func(e *entry) { view, ok = e.held.get(h) })
	return view, ok
}

// Release drops the view.
func (h *Hold) Release() { h.inEntry(func(e *entry) { e.held.remove(h) }) }

func (h *Hold) inEntry(do func(*entry)) {
	if e := h.cache.peek(h.key); e != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		do(e)
	}
}

// heldViews holds an entry's held views, in two generations. The memory that they do not share with the current
// view is estimated as the size of the commits added since.
type heldViews struct{ newer, older heldGeneration }

type heldGeneration struct {
	views map[*Hold]View
	// logBytes is how much the board's log grew while this was the newer generation.
	logBytes int
}

// leastHeldBytes is the minimum growth of a board's log before a held view is dropped. It matters for small boards.
const leastHeldBytes = 4 << 20

func (h *heldViews) put(hold *Hold, view View) {
	if h.newer.views == nil {
		h.newer.views = map[*Hold]View{}
	}
	h.newer.views[hold] = view
}

func (h *heldViews) get(hold *Hold) (View, bool) {
	view, ok := h.newer.views[hold]
	if !ok {
		view, ok = h.older.views[hold]
	}
	return view, ok
}

func (h *heldViews) remove(hold *Hold) {
	delete(h.newer.views, hold)
	delete(h.older.views, hold)
	if h.isEmpty() {
		*h = heldViews{}
	}
}

// age adds a commit's size to the newer generation. Each time that the log has grown by half the board's size,
// it drops the older generation and starts a new one.
func (h *heldViews) age(commitBytes, boardBytes int) {
	if h.isEmpty() {
		*h = heldViews{}
		return
	}
	h.newer.logBytes += commitBytes
	if h.newer.logBytes > max(boardBytes/2, leastHeldBytes) {
		h.newer, h.older = heldGeneration{}, h.newer
	}
}

func (h *heldViews) isEmpty() bool { return len(h.newer.views)+len(h.older.views) == 0 }

func (h *heldViews) bytes() int { return h.newer.logBytes + h.older.logBytes }
