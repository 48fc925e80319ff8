package runner

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/boardlog/boardlog/projections/store"
)

// tapped is a real store that calls a function before each of a runner's writes, which it may
// delay or fail.
type tapped struct {
	store.Store
	tap func(ctx context.Context, step string) error
}

func tapping(tap func(ctx context.Context, step string) error) func(*projection) {
	return func(p *projection) { p.useStore(tapped{p.store, tap}) }
}

func (s tapped) Swap(ctx context.Context, old store.Checkpoint, state store.Document) (store.Checkpoint, error) {
	if err := s.tap(ctx, "swap"); err != nil {
		return old, err
	}
	return s.Store.Swap(ctx, old, state)
}

func (s tapped) Publish(ctx context.Context, view, collection string, hidden []string) error {
	if err := s.tap(ctx, "publish"); err != nil {
		return err
	}
	return s.Store.Publish(ctx, view, collection, hidden)
}

func (s tapped) Collection(name string) store.Collection {
	return tappedCollection{s.Store.Collection(name), s.tap}
}

type tappedCollection struct {
	store.Collection
	tap func(ctx context.Context, step string) error
}

// Apply lets a write that was held up arrive even if its runner has given up on it since.
func (c tappedCollection) Apply(ctx context.Context, term int64, rows []store.Row) ([]store.Rejection, error) {
	if err := c.tap(ctx, "apply"); err != nil {
		return nil, err
	}
	defer func() { _ = c.tap(ctx, "applied") }()
	return c.Collection.Apply(context.WithoutCancel(ctx), term, rows)
}

func (c tappedCollection) Fill(ctx context.Context, term int64, rows []store.Row) ([]store.Rejection, error) {
	if err := c.tap(ctx, "fill"); err != nil {
		return nil, err
	}
	return c.Collection.Fill(ctx, term, rows)
}

func (c tappedCollection) Overwrite(ctx context.Context, term int64, rows []store.Row) ([]store.Rejection, error) {
	if err := c.tap(ctx, "overwrite"); err != nil {
		return nil, err
	}
	return c.Collection.Overwrite(ctx, term, rows)
}

// Erase, like Apply, arrives however late it is.
func (c tappedCollection) Erase(ctx context.Context, term int64, owner string) error {
	if err := c.tap(ctx, "erase"); err != nil {
		return err
	}
	return c.Collection.Erase(context.WithoutCancel(ctx), term, owner)
}

func (c tappedCollection) Purge(ctx context.Context, owner string) error {
	if err := c.tap(ctx, "purge"); err != nil {
		return err
	}
	return c.Collection.Purge(ctx, owner)
}

func (c tappedCollection) Drop(ctx context.Context) error {
	if err := c.tap(ctx, "drop"); err != nil {
		return err
	}
	return c.Collection.Drop(ctx)
}

// at returns a tap that passes a gate before one kind of step.
func (g *gate) at(wanted string) func(*projection) {
	return tapping(func(_ context.Context, step string) error {
		if step == wanted {
			g.pass()
		}
		return nil
	})
}

// proxy stands on loopback in front of the test's MongoDB, and can cut it off.
type proxy struct {
	uri string
	// up is nil while connections are refused. Ending it closes those that are open.
	up  atomic.Pointer[context.Context]
	cut context.CancelFunc
}

func newProxy(t *testing.T, mongoURI string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &proxy{uri: "mongodb://" + listener.Addr().String()}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.relay(client, strings.TrimPrefix(mongoURI, "mongodb://")) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return p
}

func (p *proxy) relay(client net.Conn, address string) {
	defer client.Close()
	up := p.up.Load()
	if up == nil {
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer context.AfterFunc(*up, func() { _ = client.Close() })()
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	_, _ = io.Copy(server, client)
	_ = server.Close()
	copying.Wait()
}

func (p *proxy) open(t *testing.T) {
	ctx, cut := context.WithCancel(t.Context())
	p.up.Store(&ctx)
	p.cut = func() {
		p.up.Store(nil)
		cut()
	}
}
