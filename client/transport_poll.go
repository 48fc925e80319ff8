package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// poller polls with plain requests, and converts the responses to the frames that a stream would send.
type poller struct {
	client *Client
	topic  topic
	long   bool
	emit   func(*frame) error

	// caughtUp starts as false, so that the first poll returns without waiting. That quickly confirms that
	// polling works.
	caughtUp bool
	etag     string
	// role is the last role that the server has sent. A poll ends at once if the user has another.
	role boardlogv1.Role

	presence     *boardlogv1.Presence
	presenceRead time.Time
}

func (p *poller) run(ctx context.Context) error {
	if p.topic.boardID == "" {
		return p.pollHome(ctx)
	}
	for {
		step := p.pollEvents
		if p.topic.after == "" {
			step = p.readRecords
		}
		if err := step(ctx); err != nil {
			return err
		}
		if err := p.pollPresence(ctx); err != nil {
			return err
		}
		if p.caughtUp && !p.long {
			if err := sleep(ctx, p.client.config.PollInterval); err != nil {
				return err
			}
		}
	}
}

func (p *poller) readRecords(ctx context.Context) error {
	request := &boardlogv1.GetBoardRequest{BoardId: p.topic.boardID}
	for p.topic.after == "" {
		page, err := p.client.Replay.GetBoard(ctx, request)
		if needsReset(err) {
			return errors.New("the board's history was replaced while its records were being read")
		}
		if err != nil {
			return err
		}
		next := &frame{BoardId: p.topic.boardID, FirstRecords: request.GetPageToken() == "", Records: page.GetRecords()}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			next.Cursor, p.topic.after = page.GetCursor(), page.GetCursor()
		}
		if err := p.emit(next); err != nil {
			return err
		}
	}
	return nil
}

func (p *poller) pollEvents(ctx context.Context) error {
	page, err := p.nextPage(ctx)
	if needsReset(err) {
		p.topic.after, p.caughtUp, p.etag = "", false, ""
		return p.emit(&frame{BoardId: p.topic.boardID, Reset_: &boardlogv1.Reset{Reason: api.RefusalOf(err).GetReason()}})
	}
	if err != nil || page == nil {
		return err
	}
	p.topic.after, p.caughtUp = page.GetCursor(), !page.GetMore()
	p.role = cmp.Or(page.GetRole(), p.role)
	return p.emit(&frame{
		BoardId: p.topic.boardID, Events: page.GetEvents(), Cursor: page.GetCursor(), CaughtUp: p.caughtUp, Role: page.GetRole(),
	})
}

// nextPage returns nil if nothing is new.
func (p *poller) nextPage(ctx context.Context) (*boardlogv1.ReplayResponse, error) {
	query, header := url.Values{"after": {p.topic.after}, "role": {p.role.String()}}, http.Header{"Accept": {"application/json"}}
	wait := time.Duration(0)
	if p.caughtUp && p.long {
		wait = p.client.config.Timeout
		if p.topic.presence {
			wait = min(wait, p.client.config.PollInterval)
		}
		query.Set("wait", wait.String())
		// Ask for status 204 when there are no new events. A 504 then always means that a gateway failed.
		query.Set("idle", "204")
	} else if p.etag != "" {
		header.Set("If-None-Match", p.etag)
	}
	watchdogOf(ctx).allow(wait + p.client.config.Timeout)
	response, err := p.client.getEvents(ctx, p.topic.boardID, query, header)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if p.caughtUp && (response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified) {
		return nil, nil
	}
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxMessageBytes))
	if err != nil {
		return nil, err
	}
	page := new(boardlogv1.ReplayResponse)
	if err := lenientJSON.Unmarshal(body, page); err != nil {
		return nil, err
	}
	if page.GetCursor() == "" {
		return nil, errors.New("the answer to a poll has no cursor; the URL may not be a boardlog server's")
	}
	// Keep the ETag only if the cursor is unchanged. An ETag is valid for one URL, and the URL contains the cursor.
	p.etag = ""
	if page.GetCursor() == p.topic.after {
		p.etag = response.Header.Get("ETag")
	}
	return page, nil
}

func (p *poller) pollPresence(ctx context.Context) error {
	if !p.topic.presence || time.Since(p.presenceRead) < p.client.config.PollInterval {
		return nil
	}
	p.presenceRead = time.Now()
	answer, err := p.client.Presence.GetPresence(ctx, &boardlogv1.GetPresenceRequest{BoardId: p.topic.boardID})
	if api.RefusalOf(err) != nil {
		// Continue without presence. If the refusal also applies to events, the next poll for events will get it.
		return nil
	}
	if err != nil || proto.Equal(answer.GetPresence(), p.presence) {
		return err
	}
	p.presence = answer.GetPresence()
	return p.emit(&frame{BoardId: p.topic.boardID, Presence: p.presence})
}

// pollHome emulates the home channel, which cannot be polled. Every Config.Timeout, it reports that boards and
// cards may have changed. Each time, it first calls GetCaller to check that the server is reachable and still
// accepts the token.
func (p *poller) pollHome(ctx context.Context) error {
	for {
		if _, err := p.client.User.GetCaller(ctx, &boardlogv1.GetCallerRequest{}); err != nil {
			return err
		}
		if err := p.emit(&frame{Home: &boardlogv1.HomeChange{Boards: true, Cards: true, Notifications: true}}); err != nil {
			return err
		}
		if err := sleep(ctx, p.client.config.Timeout); err != nil {
			return err
		}
	}
}
