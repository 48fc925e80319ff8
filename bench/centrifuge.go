package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/centrifugal/centrifuge"
	"github.com/centrifugal/protocol"
	"github.com/coder/websocket"
)

// tunedDelay is the write delay at which Centrifuge makes the most deliveries per CPU second.
const tunedDelay = 50 * time.Millisecond

// mountCentrifuge serves the Centrifuge library, tuned for speed, with its history in memory. It stores nothing
// on disk and checks no token. Each connection is subscribed to the channel named in its connect request's Name
// field.
func mountCentrifuge(mux *http.ServeMux, writeDelay time.Duration) error {
	node, err := centrifuge.New(centrifuge.Config{ClientQueueMaxSize: 64 * mib})
	if err != nil {
		return err
	}
	node.OnConnecting(func(_ context.Context, event centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		return centrifuge.ConnectReply{
			Credentials:        &centrifuge.Credentials{UserID: event.Token},
			Subscriptions:      map[string]centrifuge.SubscribeOptions{event.Name: {EnableRecovery: true}},
			MaxMessagesInFrame: -1,
			WriteDelay:         writeDelay,
		}, nil
	})
	mux.Handle("GET /socket", centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{
		ReadBufferSize: 512, UseWriteBufferPool: true, ProcessCommandsOffReadLoop: true, WriteTimeout: time.Minute,
		PingPongConfig: centrifuge.PingPongConfig{PingInterval: 25 * time.Second, PongTimeout: -1},
	}))
	mux.HandleFunc("POST /publish/{channel}", func(w http.ResponseWriter, r *http.Request) {
		var published centrifuge.PublishResult
		payload, err := io.ReadAll(r.Body)
		if err == nil {
			published, err = node.Publish(r.PathValue("channel"), payload, centrifuge.WithHistory(10_000, time.Hour))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, published.Offset)
	})
	return node.Run()
}

// centrifugeHub is the client's side of mountCentrifuge.
type centrifugeHub struct {
	*process
	payload []byte
}

func startCentrifuge(ctx context.Context, writeDelay time.Duration, payload []byte) (centrifugeHub, error) {
	peer, err := startPeer(ctx, centrifugePeer, writeDelay.String())
	return centrifugeHub{peer, payload}, err
}

func (h centrifugeHub) publish(ctx context.Context, channel, _ int) (uint64, error) {
	offset, err := h.call(ctx, http.MethodPost, fmt.Sprint("/publish/", channel), h.payload)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(string(offset), 10, 64)
}

func (h centrifugeHub) subscribe(ctx context.Context, channel, n int) (*subscriber, error) {
	name := strconv.Itoa(channel)
	connect := &protocol.Command{Id: 1, Connect: &protocol.ConnectRequest{Name: name, Token: fmt.Sprint("user-", n%teamSize)}}
	hello, err := protocol.NewProtobufCommandEncoder().Encode(connect)
	if err != nil {
		return nil, err
	}
	conn, err := dialSocket(ctx, h.URL+"/socket", &websocket.DialOptions{Subprotocols: []string{"centrifuge-protobuf"}}, hello)
	if err != nil {
		return nil, err
	}
	s := &subscriber{conn: conn, numbersIn: offsetInReply.eachDelimited}
	_, answer, err := conn.Read(ctx)
	if err != nil {
		return s, err
	}
	reply, err := protocol.NewProtobufReplyDecoder(answer).Decode()
	if err != nil {
		return s, err
	}
	subscription := reply.GetConnect().GetSubs()[name]
	if !subscription.GetRecoverable() {
		return s, fmt.Errorf("the subscription has no history: %v", reply)
	}
	s.last = subscription.GetOffset()
	return s, nil
}
