package client_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// slowLink is a listener whose connections have no buffers, so a slow reader holds the writer up.
type slowLink struct {
	net.Listener
	ctx   context.Context
	conns chan net.Conn
}

func (l slowLink) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (slowLink) Close() error { return nil }

func (l slowLink) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return slowReader{near}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// slowReader takes 250 KB a second at most.
type slowReader struct{ net.Conn }

func (r slowReader) Read(into []byte) (int, error) {
	n, err := r.Conn.Read(into[:min(len(into), 16<<10)])
	<-time.After(time.Duration(n) * 4 * time.Microsecond)
	return n, err
}

func TestAFrameThatOutlastsTheSendTimeoutStillArrives(t *testing.T) {
	node := servertest.Must(services.Open(t.Context(), services.Config{DataDir: t.TempDir(), Logger: testenv.Logger(t), SendTimeout: 2 * time.Second}))
	link := slowLink{ctx: t.Context(), conns: make(chan net.Conn)}
	front := &http.Server{Handler: node, ReadHeaderTimeout: testenv.Patience}
	go func() { _ = front.Serve(link) }()
	t.Cleanup(func() {
		_ = front.Close()
		node.Close()
	})
	token := servertest.Must(node.OperatorToken(t.Context(), ""))
	over := func(transport client.Transport) *client.Client {
		pipes := &http.Client{Transport: &http.Transport{DialContext: link.dial}}
		return dial(t, "http://localhost", token, client.Config{Transport: transport, HTTPClient: pipes})
	}
	card := `,{"createCard":{"listId":"todo","title":"A card","description":"` + strings.Repeat("x", 65_000) + `"}}`
	request := servertest.Request("b", `{"createBoard":{"name":"b"}}, {"createList":{"listId":"todo","name":"To do"}}%s`, strings.Repeat(card, 12))
	servertest.Must(over(client.Connect).Board.Submit(t.Context(), request))

	var readers sync.WaitGroup
	ctx := patient(t)
	for _, transport := range transports {
		c := over(transport)
		readers.Go(func() {
			for event, err := range c.Events(ctx, "b", "") {
				if err != nil {
					t.Errorf("by %s: %v", transport, err)
				} else if !event.GetRequestContinues() {
					return
				}
			}
		})
	}
	readers.Wait()
}
