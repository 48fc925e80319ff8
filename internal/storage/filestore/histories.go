package filestore

import (
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// The cache keeps this many boards, with this many files and redactions together. A larger board is kept alone.
const cachedBoards, cachedItems = 4096, 50_000

// histories caches which files the boards' histories can show. A board is read once, from the board index, and after
// that only its new commits are.
type histories struct {
	log *eventlog.Log

	mu     sync.Mutex
	boards *simplelru.LRU[string, *cachedHistory]
	items  int
}

type cachedHistory struct {
	// items is this board's share of histories.items, whose mutex guards it.
	items int

	// turn guards the fields below.
	turn    chan struct{}
	at      uint64
	history board.FileHistory
}

func newHistories(log *eventlog.Log) *histories {
	h := &histories{log: log}
	// NewLRU fails only on a size below 1.
	h.boards, _ = simplelru.NewLRU(cachedBoards, func(_ string, evicted *cachedHistory) { h.items -= evicted.items })
	return h
}

func (h *histories) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.boards.Purge()
}

// finding is what a board's history says about one file.
type finding struct {
	// file is nil unless the history can show it.
	file   *boardlogv1.File
	purged bool
	// redactions has only the board's redaction records.
	redactions *board.State
}

// erased reports whether a purge or a redaction has covered the attachment that a hold was stored for.
func (f finding) erased(hold *stored.FileHold) bool {
	return f.purged || f.redactions.KeyRedactedAfter(hold.GetKey(), hold.GetAfterSeq())
}

// look reads a board up to its latest commit.
func (h *histories) look(ctx context.Context, boardID, fileID string) (finding, error) {
	head, err := h.log.Head(ctx, eventlog.Board(boardID))
	if err != nil {
		return finding{}, err
	}
	if head == nil || head.Purged || head.Level <= schema.FirstLevel {
		return finding{purged: head != nil && head.Purged, redactions: board.Empty()}, nil
	}
	cached := h.get(boardID)
	select {
	case cached.turn <- struct{}{}:
		defer func() { <-cached.turn }()
	case <-ctx.Done():
		return finding{}, ctx.Err()
	}
	purged, err := h.catchUp(ctx, cached, head)
	redactions := cached.history.Redactions()
	h.resize(boardID, cached, cached.history.Len()+redactions.Len())
	if purged || err != nil {
		return finding{purged: purged, redactions: redactions}, err
	}
	return finding{file: cached.history.Find(fileID), redactions: redactions}, nil
}

func (h *histories) catchUp(ctx context.Context, cached *cachedHistory, head *eventlog.Commit) (purged bool, _ error) {
	for commit, err := range h.log.ReadEncoded(ctx, head.Key, head.Mark, cached.at+1, head.Seq) {
		if err != nil || commit.Purged {
			return err == nil, err
		}
		if commit.Level > schema.FirstLevel && (commit.MayContain("/attachments/") || commit.MayContain(api.RedactionKey(""))) {
			if err := commit.Decode(); err != nil {
				return false, err
			}
			cached.history.Add(commit.Events...)
		}
		cached.at = commit.Seq
	}
	return false, nil
}

func (h *histories) get(boardID string) *cachedHistory {
	h.mu.Lock()
	defer h.mu.Unlock()
	cached, ok := h.boards.Get(boardID)
	if !ok {
		cached = &cachedHistory{turn: make(chan struct{}, 1)}
		h.boards.Add(boardID, cached)
	}
	return cached
}

func (h *histories) resize(boardID string, cached *cachedHistory, items int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if current, _ := h.boards.Get(boardID); current != cached {
		return
	}
	h.items += items - cached.items
	cached.items = items
	for h.items > cachedItems && h.boards.Len() > 1 {
		h.boards.RemoveOldest()
	}
}
