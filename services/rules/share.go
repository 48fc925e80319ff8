package rules

import (
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// A board's conditions may take one part in timeShare of the time, and shareBurst more than that.
	timeShare  = 4
	shareBurst = time.Second
	// sharedBoards is how many boards' use is remembered.
	sharedBoards = 1024
)

// errOverShare has a trigger delivered again later. Meanwhile the board holds no worker.
var errOverShare = errors.New("the conditions of the board's rules have used up their share of time")

// shares limits the time that each board's conditions take, so that costly ones delay their own board and not the
// others. It is safe for concurrent use.
type shares struct {
	now func() time.Time

	mu sync.Mutex
	// paidAt holds the time at which a board will have waited long enough for all that it has used.
	paidAt *simplelru.LRU[string, time.Time]
}

func newShares(now func() time.Time) *shares {
	paidAt, _ := simplelru.NewLRU[string, time.Time](sharedBoards, nil) // NewLRU fails only if the size is below 1.
	return &shares{now: now, paidAt: paidAt}
}

// spend calls evaluate and charges a board for its time, unless the board is over its share.
func (s *shares) spend(boardID string, evaluate func()) error {
	started := s.now()
	if s.charge(boardID, started, 0).Sub(started) > timeShare*shareBurst {
		return errOverShare
	}
	evaluate()
	s.charge(boardID, started, s.now().Sub(started))
	return nil
}

func (s *shares) charge(boardID string, started time.Time, used time.Duration) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	paidAt, _ := s.paidAt.Get(boardID)
	if paidAt.Before(started) {
		paidAt = started
	}
	paidAt = paidAt.Add(timeShare * used)
	s.paidAt.Add(boardID, paidAt)
	return paidAt
}
