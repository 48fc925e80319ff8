package presence

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
)

const listedVisitors = 200

var (
	visitsInAll  = limits.Limit{Name: "presences in all", Max: 200_000, Reason: refusal.Busy}
	visitsOfUser = limits.Limit{Name: "presences of a user", Max: 1_000, Reason: refusal.Busy}
)

// rooms records who is present on each board, and who subscribes to changes of that.
type rooms struct {
	mu      sync.Mutex
	byBoard map[string]*room
	changed map[*room]struct{}
	perUser map[string]int
	total   int
	// nextExpiry is at or before the time at which the next visit ends.
	nextExpiry time.Time
}

type room struct {
	visits    map[visitKey]visit
	followers map[*func()]struct{}
	// listed caches the list of visitors. It is reset to nil whenever visits changes.
	listed *boardlogv1.Presence
}

type visitKey struct{ userID, clientID string }

type visit struct {
	visitor *boardlogv1.Visitor
	expires time.Time
	// own marks a visit that was last set on this node.
	own bool
}

func newRooms() *rooms {
	return &rooms{byBoard: map[string]*room{}, changed: map[*room]struct{}{}, perUser: map[string]int{}}
}

func keyOf(note *stored.PresenceNote) visitKey {
	return visitKey{note.GetVisitor().GetUserId(), note.GetVisitor().GetClientId()}
}

func isGone(note *stored.PresenceNote) bool {
	return note.GetVisitor().GetState() == boardlogv1.PresenceState_PRESENCE_STATE_GONE
}

func (r *rooms) has(note *stored.PresenceNote) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	board := r.byBoard[note.GetBoardId()]
	return board != nil && board.visits[keyOf(note)].visitor != nil
}

func (r *rooms) put(note *stored.PresenceNote, own bool, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	board, key := r.open(note.GetBoardId()), keyOf(note)
	defer r.closeIfEmpty(note.GetBoardId())
	before, known := board.visits[key]
	if isGone(note) {
		if known {
			r.remove(board, key)
		}
		return nil
	}
	if !known {
		if err := visitsInAll.Check(r.total + 1); err != nil {
			return err
		}
		if err := visitsOfUser.Check(r.perUser[key.userID] + 1); err != nil {
			return err
		}
		r.total++
		r.perUser[key.userID]++
	}
	expires := now.Add(note.GetExpiresIn().AsDuration())
	board.visits[key] = visit{visitor: note.GetVisitor(), expires: expires, own: own}
	if expires.Before(r.nextExpiry) {
		r.nextExpiry = expires
	}
	if !proto.Equal(before.visitor, note.GetVisitor()) {
		board.listed, r.changed[board] = nil, struct{}{}
	}
	return nil
}

func (r *rooms) expire(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Before(r.nextExpiry) {
		return
	}
	r.nextExpiry = now.Add(time.Hour)
	for boardID, board := range r.byBoard {
		for key, held := range board.visits {
			if !now.Before(held.expires) {
				r.remove(board, key)
			} else if held.expires.Before(r.nextExpiry) {
				r.nextExpiry = held.expires
			}
		}
		r.closeIfEmpty(boardID)
	}
}

func (r *rooms) on(boardID string) *boardlogv1.Presence {
	r.mu.Lock()
	defer r.mu.Unlock()
	board := r.byBoard[boardID]
	if board == nil {
		return &boardlogv1.Presence{}
	}
	if board.listed == nil {
		visitors := make([]*boardlogv1.Visitor, 0, len(board.visits))
		for _, held := range board.visits {
			visitors = append(visitors, held.visitor)
		}
		slices.SortFunc(visitors, func(a, b *boardlogv1.Visitor) int {
			return cmp.Or(cmp.Compare(a.GetState(), b.GetState()),
				cmp.Compare(a.GetUserId(), b.GetUserId()), cmp.Compare(a.GetClientId(), b.GetClientId()))
		})
		board.listed = &boardlogv1.Presence{
			Visitors: visitors[:min(len(visitors), listedVisitors)], Total: uint32(len(visitors)),
		}
	}
	return board.listed
}

func (r *rooms) own(now time.Time) (notes []*stored.PresenceNote) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for boardID, board := range r.byBoard {
		for _, held := range board.visits {
			if held.own {
				notes = append(notes, &stored.PresenceNote{
					BoardId: boardID, Visitor: held.visitor, ExpiresIn: durationpb.New(held.expires.Sub(now)),
				})
			}
		}
	}
	return notes
}

func (r *rooms) follow(boardID string, changed func()) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	board := r.open(boardID)
	board.followers[&changed] = struct{}{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(board.followers, &changed)
		r.closeIfEmpty(boardID)
	}
}

func (r *rooms) tellFollowers() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for board := range r.changed {
		for changed := range board.followers {
			(*changed)()
		}
	}
	clear(r.changed)
}

// The caller of any method below must hold the mutex.

func (r *rooms) open(boardID string) *room {
	if r.byBoard[boardID] == nil {
		r.byBoard[boardID] = &room{visits: map[visitKey]visit{}, followers: map[*func()]struct{}{}}
	}
	return r.byBoard[boardID]
}

func (r *rooms) closeIfEmpty(boardID string) {
	if board := r.byBoard[boardID]; board != nil && len(board.visits)+len(board.followers) == 0 {
		delete(r.byBoard, boardID)
	}
}

func (r *rooms) remove(board *room, key visitKey) {
	delete(board.visits, key)
	board.listed, r.changed[board] = nil, struct{}{}
	r.total--
	r.perUser[key.userID]--
	if r.perUser[key.userID] == 0 {
		delete(r.perUser, key.userID)
	}
}
