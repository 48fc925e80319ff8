package client

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Transport is a way to receive events. All give the same events and cursors.
type Transport int

// The transports.
const (
	// Auto uses Connect. It falls back to LongPoll while streaming fails, and switches back once streaming works.
	Auto Transport = iota
	// Connect uses the stream of ReplayService.Watch.
	Connect
	// WebSocket uses binary messages on /v1/socket.
	WebSocket
	// SSE uses server-sent events. The home channel is not available over SSE, so it uses Connect.
	SSE
	// LongPoll uses requests that wait for an event.
	LongPoll
	// ShortPoll sends a request for new events every Config.PollInterval.
	ShortPoll
)

func (t Transport) String() string {
	return nameOf(int(t), "auto", "connect", "websocket", "sse", "long poll", "short poll")
}

type frame = boardlogv1.WatchResponse

// topic is what one connection asks for: a board, or the home channel if boardID is empty.
type topic struct {
	boardID string
	// after is the cursor to resume from. If it is empty, the board's records come first.
	after    string
	presence bool
}

func (t topic) request() *boardlogv1.WatchRequest {
	if t.boardID == "" {
		return &boardlogv1.WatchRequest{Home: true}
	}
	return &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: t.boardID, After: t.after}}, Presence: t.presence}
}

// receive opens one connection, and calls emit for each frame until the connection or emit fails. It never
// returns nil. The context must have a watchdog.
func (c *Client) receive(ctx context.Context, transport Transport, topic topic, emit func(*frame) error) error {
	switch {
	case transport == WebSocket:
		return c.receiveSocket(ctx, topic, emit)
	case transport == SSE && topic.boardID != "":
		return c.receiveSSE(ctx, topic, emit)
	case transport == LongPoll, transport == ShortPoll:
		return (&poller{client: c, topic: topic, long: transport == LongPoll, emit: emit}).run(ctx)
	default:
		return c.receiveConnect(ctx, topic, emit)
	}
}

func (c *Client) receiveConnect(ctx context.Context, topic topic, emit func(*frame) error) error {
	stream, err := c.Replay.Watch(ctx, topic.request())
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		next, err := stream.Receive()
		if err != nil {
			return err
		}
		if err := emit(next); err != nil {
			return err
		}
	}
}
