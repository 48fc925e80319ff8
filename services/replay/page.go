package replay

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/history"
)

// loggedEvents come from the log, with redacted text blanked.
type loggedEvents []eventlog.EncodedEvent

func (l loggedEvents) decode() ([]*boardlogv1.Event, error) {
	events := make([]*boardlogv1.Event, len(l))
	for i, encoded := range l {
		var err error
		events[i], err = encoded.Decode()
		if err != nil {
			return nil, err
		}
	}
	return events, nil
}

// blank decodes only the events that a redaction can reach.
func (l loggedEvents) blank(now *board.State) error {
	for i := 0; i < len(l) && l[i].Seq <= now.RedactedThrough(); i++ {
		event, err := l[i].Decode()
		if err != nil {
			return err
		}
		if blanked := now.Blank(event); blanked != event {
			l[i], err = eventlog.Encode(blanked)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// page reads from the log the events after a cursor, up to the head of the view now. It also returns the cursor of
// the last event. It splits the events of one request only if that is needed to stay within limit.
func (s *Service) page(
	ctx context.Context, key eventlog.Key, now boardcache.View, after api.Cursor, limit int,
) (loggedEvents, api.Cursor, error) {
	if after.Seq > now.Head.Seq {
		return nil, after, s.config.Boards.Ahead(ctx, key, after.Seq)
	}
	if after.Seq == now.Head.Seq {
		return nil, now.Head.Cursor(), history.CheckTag(after, now.Head.Tag, now)
	}
	page, until := eventPage{limit: limit, maxBytes: s.config.FrameBytes}, now.Head.Seq
	if limit > 0 {
		until = min(until, after.Seq+uint64(limit))
	}
	for commit, err := range s.config.Log.ReadEncoded(ctx, key, now.Head, after.Seq+1, until) {
		var events []eventlog.EncodedEvent
		if err == nil {
			events, err = eventsAfter(commit, after, now)
		}
		if err != nil {
			return nil, after, err
		}
		if !page.add(events, commit.EndsFetch) {
			break
		}
	}
	last := page.events[len(page.events)-1]
	return page.events, api.Cursor{Seq: last.Seq, Tag: last.Tag}, page.events.blank(now.State)
}

// eventsAfter returns a commit's events that come after a cursor. If the cursor points into the commit or just
// before it, it also checks the cursor's tag.
func eventsAfter(commit *eventlog.Commit, after api.Cursor, now boardcache.View) ([]eventlog.EncodedEvent, error) {
	if commit.Purged {
		return nil, refusal.NoBoard(commit.Key.BoardID())
	}
	events, err := commit.Encoded()
	switch {
	case err != nil || commit.First > after.Seq+1:
		return events, err
	case commit.First == after.Seq+1:
		return events, history.CheckTag(after, commit.Prev, now)
	}
	return events[after.Seq+1-commit.First:], history.CheckTag(after, commit.Tag, now)
}

// eventPage collects whole requests up to maxBytes, and events up to a limit if that is not zero.
type eventPage struct {
	limit, maxBytes int
	events          loggedEvents
	bytes           int
}

// add takes what fits of a commit's events, and reports whether there is room left.
func (p *eventPage) add(events []eventlog.EncodedEvent, endsFetch bool) bool {
	whole := len(p.events)
	for _, event := range events {
		p.events, p.bytes = append(p.events, event), p.bytes+event.Size()
		if p.bytes > p.maxBytes && whole > 0 {
			p.events = p.events[:whole]
			return false
		}
		if len(p.events) == p.limit {
			return false
		}
		if !event.RequestContinues {
			whole = len(p.events)
		}
	}
	// At the end of a fetch from NATS, stop if the page is at least half full. Most of another fetch might be
	// wasted.
	return p.bytes < p.maxBytes && (!endsFetch || p.bytes < p.maxBytes/2)
}
