package boardcache

import "github.com/boardlog/boardlog/internal/storage/eventlog"

// Hold keeps a recent view of a board at hand, for a reader that goes through it at a client's
// pace. The view belongs to the board's entry, with which it shares most of its memory. It is
// dropped with that entry, or once the board has changed a lot, so a slow client keeps no board alive.
type Hold struct {
	cache *Cache
	key   eventlog.Key
}

// Hold starts to hold a view that the cache has just returned. Call its Release.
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

// heldViews are an entry's held views, in two generations. What they don't share with the
// present is about as large as the log that has come since.
type heldViews struct{ newer, older heldGeneration }

type heldGeneration struct {
	views map[*Hold]View
	// logBytes is how much the board's log grew while this generation was the newer.
	logBytes int
}

// leastHeldBytes is how much log a view of a small board is held through.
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

// age counts a commit, and drops the older views each time the log has grown by half the board.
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
