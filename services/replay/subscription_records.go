package replay

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/services/history"
)

// sending tracks how many of a board's records have been sent. It does not keep the board's state in memory,
// because a client may take any amount of time to read each chunk.
type sending struct {
	at      api.Cursor
	hold    *boardcache.Hold
	lastKey string
}

func (s *subscription) stopSending() {
	if s.sending != nil {
		s.sending.hold.Release()
		s.sending = nil
	}
}

// nextRecords returns the next chunk of the board as it was when the first chunk went out.
func (s *subscription) nextRecords(ctx context.Context, now boardcache.View) (*Frame, error) {
	if s.sending == nil {
		s.sending = &sending{at: now.Head.Cursor(), hold: s.session.service.config.Boards.Hold(s.key, now)}
		return s.chunkOf(now, now), nil
	}
	if view, ok := s.sending.hold.View(); ok {
		view.State = now.State.BlankPast(view.State)
		return s.chunkOf(view, now), nil
	}
	return s.recordsFromPast(ctx)
}

// recordsFromPast is nextRecords once the cache has dropped the state.
func (s *subscription) recordsFromPast(ctx context.Context) (frame *Frame, err error) {
	boards, at := s.session.service.config.Boards, s.sending.at
	present := func(ctx context.Context) (boardcache.View, error) { return s.authorize(ctx, boards.Cached) }
	visit := boardcache.Visit{Key: s.key, Present: present, Points: []boardcache.Point{{Seq: &at.Seq}}}
	err = boards.Visit(ctx, visit, func(now boardcache.View, views []boardcache.View) error {
		if err := history.CheckTag(at, views[0].Head.Tag, now); err != nil {
			return err
		}
		frame = s.chunkOf(views[0], now)
		return nil
	})
	if reason := refusal.ReasonOf(err); reason == refusal.CursorAhead || reason == refusal.CursorDiverged {
		// The log has been replaced. The subscription's next turn starts the records again.
		s.stopSending()
		return nil, nil
	}
	return frame, err
}

func (s *subscription) chunkOf(view, now boardcache.View) *Frame {
	records, more := s.session.service.history.RecordsAfter(view.State, s.sending.lastKey, s.filter)
	message := &boardlogv1.WatchResponse{FirstRecords: s.sending.lastKey == "", Records: records}
	if more {
		s.sending.lastKey = records[len(records)-1].GetKey()
		return s.frame(message)
	}
	s.cursor, s.wantsRecords = s.sending.at, false
	s.stopSending()
	message.Cursor, message.CaughtUp = s.cursor.String(), s.cursor.Seq == now.Head.Seq
	return s.frame(message)
}
