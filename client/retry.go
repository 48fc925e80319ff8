package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"connectrpc.com/connect/v2"
)

// offlineBackoff is the longest wait between attempts while there is no network. It is short, because such
// attempts cost the server nothing, and the client should reconnect soon after the network is back.
const offlineBackoff = 5 * time.Second

// retry decides whether a loop tries again, and when.
type retry struct {
	client *Client
	// ceiling is the length of the last wait before jitter was applied.
	ceiling      time.Duration
	tokenRefused bool
	// rejections counts how often a proxy has rejected a request since the last success.
	rejections int
}

// final returns the error to stop with, or nil to retry. A refused token is retried once, because the
// TokenSource may have a new token by now.
func (r *retry) final(err error) error {
	if connect.CodeOf(err) == connect.CodeUnauthenticated && !r.tokenRefused {
		r.tokenRefused = true
		return nil
	}
	if isRejection(err) {
		r.rejections++
	}
	if isRefusal(err) || r.rejections >= rejectionsToEnd {
		return finalError{err}
	}
	return nil
}

// delay returns how long to wait before the next attempt.
func (r *retry) delay(offline bool) time.Duration {
	config := &r.client.config
	r.ceiling = min(max(2*r.ceiling, config.MinBackoff), config.MaxBackoff)
	if offline {
		r.ceiling = min(r.ceiling, max(offlineBackoff, config.MinBackoff))
	}
	return jitter(r.ceiling)
}

// jitter shortens a wait at random by up to half, so that clients that failed together don't retry together.
func jitter(wait time.Duration) time.Duration { return wait - rand.N(wait/2+1) }

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// offline reports whether an attempt failed because this machine has no network.
func (c *Client) offline(err error) bool {
	return isOffline(err, func() bool { return c.loopback || hasNetwork() })
}

// isOffline reports whether err means that this machine has no network. A failed name lookup, a stall or a
// socket error could also be the server's fault, so for these errors it asks hasNetwork.
func isOffline(err error, hasNetwork func() bool) bool {
	if errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.ENETDOWN) {
		return true
	}
	_, lookup := errors.AsType[*net.DNSError](err)
	_, socket := errors.AsType[*net.OpError](err)
	unanswered := lookup || errors.Is(err, errStalled) || socket && !errors.Is(err, syscall.ECONNREFUSED)
	return unanswered && !hasNetwork()
}

// hasNetwork reports whether any interface is running and has an address that can reach other machines.
func hasNetwork() bool {
	interfaces, err := net.Interfaces()
	return err != nil || slices.ContainsFunc(interfaces, func(each net.Interface) bool {
		addresses, _ := each.Addrs()
		return each.Flags&net.FlagRunning != 0 && slices.ContainsFunc(addresses, func(address net.Addr) bool {
			network, ok := address.(*net.IPNet)
			return ok && network.IP.IsGlobalUnicast()
		})
	})
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
