package client

import (
	"bytes"
	"context"
	"net/http"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (c *Client) receiveSocket(ctx context.Context, topic topic, emit func(*frame) error) error {
	socket, err := c.subscribe(ctx, topic)
	if err != nil {
		return err
	}
	defer func() { _ = socket.CloseNow() }()
	dog := watchdogOf(ctx)
	var buffer bytes.Buffer
	for {
		dog.arm()
		_, reader, err := socket.Reader(ctx)
		if err != nil {
			return err
		}
		buffer.Reset()
		if _, err := buffer.ReadFrom(dog.watch(reader)); err != nil {
			return err
		}
		message := new(boardlogv1.SocketResponse)
		if err := proto.Unmarshal(buffer.Bytes(), message); err != nil {
			return err
		}
		switch kind := message.GetKind().(type) {
		case *boardlogv1.SocketResponse_Watch:
			err = emit(kind.Watch)
		case *boardlogv1.SocketResponse_Refused:
			err = failureError(kind.Refused)
		case *boardlogv1.SocketResponse_Closing:
			err = failureError(kind.Closing)
		}
		if err != nil {
			return err
		}
	}
}

// subscribe opens a socket and asks for the topic.
func (c *Client) subscribe(ctx context.Context, topic topic) (*websocket.Conn, error) {
	request, err := proto.Marshal(&boardlogv1.SocketRequest{Kind: &boardlogv1.SocketRequest_Subscribe{Subscribe: topic.request()}})
	if err != nil {
		return nil, err
	}
	options := &websocket.DialOptions{
		HTTPClient:   c.config.HTTPClient,
		HTTPHeader:   http.Header{},
		Subprotocols: []string{"boardlog.v1.proto"},
	}
	if err := c.authorize(ctx, options.HTTPHeader); err != nil {
		return nil, err
	}
	socket, response, err := websocket.Dial(ctx, c.config.URL+"/v1/socket", options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		if response == nil || response.StatusCode < http.StatusBadRequest {
			return nil, err
		}
		if err := proxyError(response); err != nil {
			return nil, err
		}
		return nil, statusError(response)
	}
	socket.SetReadLimit(maxMessageBytes)
	if err := socket.Write(ctx, websocket.MessageBinary, request); err != nil {
		_ = socket.CloseNow()
		return nil, err
	}
	return socket, nil
}
