//go:build cluster

package cluster

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
)

// Link is a TCP proxy on loopback.
type Link struct {
	listener net.Listener
	target   string
	change   func([]byte)
	work     sync.WaitGroup

	mu sync.Mutex
	// period is cancelled when the link is healed or closed, which closes all current connections.
	period context.Context
	end    context.CancelFunc
	cut    bool
}

// NewLink starts a proxy that forwards to target. If change is not nil, it is called on each chunk of data sent
// to target, and may modify the chunk.
func NewLink(target string, change func([]byte)) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") //nolint:noctx // It doesn't block.
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, target: target, change: change}
	l.period, l.end = context.WithCancel(context.Background())
	l.work.Go(func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			l.work.Go(func() { l.carry(from) })
		}
	})
	return l, nil
}

// Address is where the link listens.
func (l *Link) Address() string { return l.listener.Addr().String() }

func (l *Link) state() (period context.Context, cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.period, l.cut
}

func (l *Link) carry(from net.Conn) {
	defer from.Close()
	period, cut := l.state()
	if cut {
		return
	}
	to, err := new(net.Dialer).DialContext(period, "tcp", l.target)
	if err != nil {
		return
	}
	defer to.Close()
	open, hangUp := context.WithCancel(period)
	defer hangUp()
	pump := func(from, to net.Conn, change func([]byte)) {
		defer hangUp()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if _, cut := l.state(); cut {
				<-period.Done()
			}
			if err != nil || open.Err() != nil {
				return
			}
			if change != nil {
				change(buffer[:n])
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	l.work.Go(func() { pump(from, to, l.change) })
	l.work.Go(func() { pump(to, from, nil) })
	<-open.Done()
}

// setCut cuts or heals the link. A cut link silently drops all data, as a failed network does.
func (l *Link) setCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = cut
	if !cut {
		l.end()
		l.period, l.end = context.WithCancel(context.Background())
	}
}

// Close ends the link and its connections.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.work.Wait()
}

// throughLink replaces a NATS server's route to a peer with the address of a new Link. The address that the
// server advertises gets a link that is always cut. Otherwise its peers would use that address to bypass the
// links.
func (c *Cluster) throughLink(name, variable, value string) (string, error) {
	advertised := variable == "NATS_CLUSTER_ADVERTISE"
	if !advertised && !strings.HasPrefix(variable, "NATS_PEER_") {
		return value, nil
	}
	target := strings.TrimPrefix(value, "nats://")
	link, err := NewLink(c.addresses.of(target), nil)
	if err != nil {
		return "", err
	}
	link.setCut(advertised)
	peer, _, _ := strings.Cut(target, ":")
	c.links[[2]string{name, peer}] = link
	return strings.Replace(value, target, link.Address(), 1), nil
}

// Isolate cuts a NATS server off from the others until heal is called. Its clients still reach it.
func (c *Cluster) Isolate(node *Node) (heal func()) {
	set := func(cut bool) {
		for ends, link := range c.links {
			if slices.Contains(ends[:], node.Name) && ends[0] != ends[1] {
				link.setCut(cut)
			}
		}
	}
	set(true)
	return func() { set(false) }
}
