package natsconn

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type messageRequest struct {
	Sequence      uint64 `json:"seq,omitempty"`
	LastBySubject string `json:"last_by_subj,omitempty"`
	NextBySubject string `json:"next_by_subj,omitempty"`
}

// get asks a stream's leader for one message. The client library would ask any replica, which may
// be stale. A nil message proves nothing: NATS gives the same answer when it cannot read its files.
func (c *Conn) get(ctx context.Context, stream string, request messageRequest) (*jetstream.RawStreamMsg, error) {
	read := c.getFromLeader
	if c.embedded != nil && c.configOf(stream).AllowDirect {
		read = c.getDirect
	}
	bounded, cancel := Bound(ctx, Timeout)
	defer cancel()
	message, err := read(bounded, stream, request)
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, Unavailable(ctx, err)
	}
	return message, nil
}

// getDirect uses a direct get, which avoids encoding the message as JSON. It is safe with the embedded server,
// which has no replicas that could be stale.
func (c *Conn) getDirect(ctx context.Context, stream string, request messageRequest) (*jetstream.RawStreamMsg, error) {
	if request.LastBySubject != "" {
		return c.opened(stream).GetLastMsgForSubject(ctx, request.LastBySubject)
	}
	return c.opened(stream).GetMsg(ctx, request.Sequence, jetstream.WithGetMsgSubject(request.NextBySubject))
}

func (c *Conn) getFromLeader(ctx context.Context, stream string, request messageRequest) (*jetstream.RawStreamMsg, error) {
	var response struct {
		Message struct {
			Subject  string    `json:"subject"`
			Sequence uint64    `json:"seq"`
			Header   []byte    `json:"hdrs"`
			Data     []byte    `json:"data"`
			Time     time.Time `json:"time"`
		} `json:"message"`
		apiResponse
	}
	if err := c.call(ctx, "STREAM.MSG.GET."+stream, request, &response); err != nil {
		return nil, err
	}
	found := response.Message
	message := &jetstream.RawStreamMsg{Subject: found.Subject, Sequence: found.Sequence, Data: found.Data, Time: found.Time}
	if len(found.Header) == 0 {
		return message, nil
	}
	var err error
	message.Header, err = nats.DecodeHeadersMsg(found.Header)
	return message, err
}

// Info describes a stream as its leader sees it. NATS answers from memory, so this works while it
// cannot read its files. With a filter, State.Subjects counts the messages on each matching subject.
func (c *Conn) Info(ctx context.Context, stream, filter string) (*jetstream.StreamInfo, error) {
	info, err := c.infoPage(ctx, stream, filter, 0)
	for err == nil && len(info.State.Subjects) < info.Total {
		var more *infoPage
		if more, err = c.infoPage(ctx, stream, filter, len(info.State.Subjects)); err != nil {
			break
		}
		known := len(info.State.Subjects)
		for subject, count := range more.State.Subjects {
			info.State.Subjects[subject] = count
		}
		if len(info.State.Subjects) == known {
			err = Unavailable(ctx, errors.New("the subjects changed while they were listed"))
		}
	}
	if err != nil {
		return nil, err
	}
	return &info.StreamInfo, nil
}

// infoPage is one page of a stream's info. It lists up to 100,000 subjects, in order. Total counts those of all pages.
type infoPage struct {
	jetstream.StreamInfo
	Total int `json:"total"`
	apiResponse
}

func (c *Conn) infoPage(ctx context.Context, stream, filter string, offset int) (*infoPage, error) {
	const attempts = 10
	for attempt := range attempts {
		if err := pause(ctx, time.Duration(attempt)*10*time.Millisecond); err != nil {
			return nil, err
		}
		page := new(infoPage)
		bounded, cancel := Bound(ctx, Timeout)
		err := c.call(bounded, "STREAM.INFO."+stream, map[string]any{"subjects_filter": filter, "offset": offset}, page)
		cancel()
		if err != nil {
			return nil, Unavailable(ctx, err)
		}
		if fromLeader(&page.StreamInfo) {
			return page, nil
		}
	}
	return nil, Unavailable(ctx, errors.New("stream "+stream+" has no leader"))
}

// fromLeader reports whether info came from the stream's leader. A follower also answers while it is starting
// or sees no leader. A server lists every replica except itself, so the leader is missing from the list only in
// the leader's own answer.
func fromLeader(info *jetstream.StreamInfo) bool {
	group := info.Cluster
	return info.Config.Replicas <= 1 || group != nil && group.Leader != "" &&
		!slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return peer.Name == group.Leader })
}

// ConfirmLeader returns once the stream's leader has completed a Raft round, so that later reads include every
// write acknowledged before the call. This is needed because a leader that is cut off from its peers keeps
// answering for some seconds. It costs one flush.
func (c *Conn) ConfirmLeader(ctx context.Context, stream string) error {
	info, err := c.Info(ctx, stream, "")
	if err != nil || info.Config.Replicas <= 1 {
		return err
	}
	// NATS has no read that goes through Raft. A purge that matches nothing is the only call that does so
	// without changing anything.
	if err := c.purge(ctx, stream, jetstream.StreamPurgeRequest{Subject: noSubject, Sequence: 1}, Timeout); err != nil {
		return Unavailable(ctx, err)
	}
	return nil
}

// noSubject is a subject that no stream of boardlog listens on.
const noSubject = "boardlog.nothing"

func (c *Conn) purge(ctx context.Context, stream string, request jetstream.StreamPurgeRequest, timeout time.Duration) error {
	bounded, cancel := Bound(ctx, timeout)
	defer cancel()
	return c.call(bounded, "STREAM.PURGE."+stream, request, new(apiResponse))
}

type apiResponse struct {
	Error *jetstream.APIError `json:"error"`
}

func (r *apiResponse) err() error {
	if r.Error == nil {
		return nil
	}
	return r.Error
}

// call makes one call to JetStream's API. Unlike the client library's stream handles, it is safe
// for concurrent use.
func (c *Conn) call(ctx context.Context, name string, request any, response interface{ err() error }) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	reply, err := c.JetStream.Conn().RequestWithContext(ctx, c.api(name), body)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply.Data, response); err != nil {
		return err
	}
	return response.err()
}

func pause(ctx context.Context, length time.Duration) error {
	if length == 0 {
		return nil
	}
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
