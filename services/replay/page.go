package replay

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
)

// loggedEvents come from the log, with redacted text blanked.
type loggedEvents []eventlog.EncodedEvent

func (l loggedEvents) decode() ([]*boardlogv1.Event, error) {
	events := make([]*boardlogv1.Event, len(l))
	for i, encoded := range l {
		var err error
		if events[i], err = encoded.Decode(); err != nil {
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
			if l[i], err = eventlog.Encode(blanked); err != nil {
				return err
			}
		}
	}
	return nil
}

// page reads the events after a cursor from the log, up to now, and returns where they end.
// It splits a request only to keep to a limit, if there is one.
func (s *Service) page(ctx context.Context, key eventlog.Key, now boardcache.View, after api.Cursor, limit int) (loggedEvents, api.Cursor, error) {
	if after.Seq > now.Head.Seq {
		return nil, after, s.config.Boards.Ahead(ctx, key, after.Seq)
	}
	if after.Seq == now.Head.Seq {
		return nil, now.Head.Cursor(), checkTag(after, now.Head.Tag, now)
	}
	first, err := s.config.Log.Locate(ctx, key, now.Head, after.Seq+1)
	if err != nil {
		return nil, after, err
	}
	if first.Purged {
		return nil, after, refusal.NoBoard(key.BoardID())
	}
	tag := first.Tag
	if first.First == after.Seq+1 {
		tag = first.Prev
	}
	if err := checkTag(after, tag, now); err != nil {
		return nil, after, err
	}
	page := eventPage{limit: limit, maxBytes: s.config.FrameBytes}
	if err := s.fill(ctx, &page, first, after.Seq, now); err != nil {
		return nil, after, err
	}
	last := page.events[len(page.events)-1]
	return page.events, api.Cursor{Seq: last.Seq, Tag: last.Tag}, page.events.blank(now.State)
}

// fill adds the events after a seq, beginning in the commit that holds the next.
func (s *Service) fill(ctx context.Context, page *eventPage, first *eventlog.Commit, after uint64, now boardcache.View) error {
	events, err := first.Encoded()
	if err != nil || !page.add(events[after+1-first.First:]) {
		return err
	}
	until := now.Head
	if page.limit > 0 {
		until.Seq = min(until.Seq, after+uint64(page.limit))
	}
	for commit, err := range s.config.Log.ReadEncoded(ctx, first.Key, first.Mark, until) {
		if err == nil {
			events, err = commit.Encoded()
		}
		switch {
		case err != nil:
			return err
		case commit.Purged:
			return refusal.NoBoard(first.Key.BoardID())
		case !page.add(events):
			return nil
		}
	}
	return nil
}

// eventPage collects whole requests up to maxBytes, and events up to a limit if that is not zero.
type eventPage struct {
	limit, maxBytes int
	events          loggedEvents
	bytes, commits  int
}

// add takes what fits of a commit's events, and reports whether there is room left.
func (p *eventPage) add(events []eventlog.EncodedEvent) bool {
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
	// A page that is more than half full ends with a fetch, rather than use only part of the next.
	endsFetch := p.commits > 0 && p.commits%eventlog.FetchCommits == 0
	p.commits++
	return p.bytes < p.maxBytes && (!endsFetch || p.bytes < p.maxBytes/2)
}
