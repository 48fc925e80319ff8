package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// ourHub is boardlog as a hub, with a board for each channel.
type ourHub struct {
	*server
	boards []string
}

// newHub starts a server with some boards. It also returns a sample event, which a baseline uses as its payload.
func (s *stage) newHub(ctx context.Context, boards int) (h ourHub, payload []byte, err error) {
	if h.server, err = s.emptyServer(ctx); err != nil {
		return h, nil, err
	}
	if h.boards, err = h.addBoards(ctx, boards, firstCards); err != nil {
		return h, nil, err
	}
	payload, err = sampleEvent(ctx, h.server, h.boards[0])
	return h, payload, err
}

func (h ourHub) publish(ctx context.Context, channel, n int) (uint64, error) {
	event, err := h.user(n).rename(ctx, h.boards[channel], n%firstCards)
	return event.GetSeq(), err
}

func (h ourHub) subscribe(ctx context.Context, channel, n int) (*subscriber, error) {
	head, err := h.head(ctx, h.boards[channel])
	if err != nil {
		return nil, err
	}
	s, err := h.resume(ctx, channel, n, head)
	for caughtUp := false; err == nil && !caughtUp; {
		var message []byte
		if _, message, err = s.conn.Read(ctx); err != nil {
			break
		}
		response := new(boardlogv1.SocketResponse)
		err = proto.Unmarshal(message, response)
		if response.GetRefused() != nil || response.GetWatch().GetClosed() != nil {
			err = fmt.Errorf("the subscription was refused: %v", response)
		}
		caughtUp = response.GetWatch().GetCaughtUp()
	}
	return s, err
}

// resume opens a socket and asks for the events after a cursor. It waits for no answer.
func (h ourHub) resume(ctx context.Context, channel, n int, after api.Cursor) (*subscriber, error) {
	watch := &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: h.boards[channel], After: after.String()}}}
	hello, err := proto.Marshal(&boardlogv1.SocketRequest{Kind: &boardlogv1.SocketRequest_Subscribe{Subscribe: watch}})
	if err != nil {
		return nil, err
	}
	conn, err := dialSocket(ctx, h.URL+"/v1/socket", &websocket.DialOptions{
		Subprotocols: []string{"boardlog.v1.proto"}, HTTPHeader: http.Header{"Authorization": {"Bearer " + h.user(n).Token}},
	}, hello)
	if err != nil {
		return nil, err
	}
	return &subscriber{conn: conn, sequence: sequence{after.Seq}, numbersIn: seqsInSocketResponse.each}, nil
}

// dialSocket opens a WebSocket, and sends its first message.
func dialSocket(ctx context.Context, url string, options *websocket.DialOptions, hello []byte) (*websocket.Conn, error) {
	options.HTTPClient = sockets
	conn, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(64 * mib)
	if err := conn.Write(ctx, websocket.MessageBinary, hello); err != nil {
		_ = conn.CloseNow()
		return nil, err
	}
	return conn, nil
}

// sockets is the HTTP client for WebSockets. It has no idle connections to reuse, so the server must accept a
// new connection for each socket.
var sockets = &http.Client{Transport: new(http.Transport)}
