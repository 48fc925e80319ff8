package client_test

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// fault is what a proxy does with the next bytes of an answer.
type fault int

const (
	pass fault = iota
	// cut passes half of them on, and closes the connection.
	cut
	// drop closes the connection instead, so the server has acted and the client cannot know.
	drop
	// stall keeps the connection open, and passes nothing on ever again.
	stall
)

// proxy is a TCP proxy on loopback that spreads connections over nodes, and spoils answers.
type proxy struct {
	URL string

	mu    sync.Mutex
	nodes []string
	turn  int
	// spoil gets the first line of the request that is being answered.
	spoil func(request string) fault
}

func startProxy(t testing.TB, urls ...string) *proxy {
	listener := servertest.Must(net.Listen("tcp", "127.0.0.1:0"))
	p := &proxy{URL: "http://" + listener.Addr().String()}
	p.pointAt(urls...)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.carry(t.Context(), near) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return p
}

func (p *proxy) pointAt(urls ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nodes = urls
}

// spoilWith sets the rule for faults, which is called for one answer at a time. Nil means none.
func (p *proxy) spoilWith(rule func(request string) fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spoil = rule
}

func (p *proxy) faultFor(request string) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spoil == nil {
		return pass
	}
	return p.spoil(request)
}

func (p *proxy) nextNode() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turn++
	return strings.TrimPrefix(p.nodes[p.turn%len(p.nodes)], "http://")
}

func (p *proxy) carry(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", p.nextNode())
	if err != nil {
		return
	}
	var requests sync.WaitGroup
	defer requests.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })

	var request atomic.Value
	request.Store("")
	requests.Go(func() {
		defer hangUp()
		eachRead(near, func(chunk []byte) bool {
			if line, _, _ := bytes.Cut(chunk, []byte("\r\n")); bytes.HasSuffix(line, []byte(" HTTP/1.1")) {
				request.Store(string(line))
			}
			_, err := far.Write(chunk)
			return err == nil
		})
	})
	eachRead(far, func(chunk []byte) bool {
		line, _ := request.Load().(string)
		switch p.faultFor(line) {
		case pass:
			_, err := near.Write(chunk)
			return err == nil
		case cut:
			_, _ = near.Write(chunk[:len(chunk)/2])
		case stall:
			<-ctx.Done()
		case drop:
		}
		return false
	})
}

func eachRead(conn net.Conn, use func([]byte) bool) {
	buffer := make([]byte, 32<<10)
	for {
		if n, err := conn.Read(buffer); err != nil || !use(buffer[:n]) {
			return
		}
	}
}
