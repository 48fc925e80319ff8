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

// offlineBackoff caps the wait while there is no network. Such attempts cost the server nothing,
// and the network's return should be noticed soon.
const offlineBackoff = 5 * time.Second

// retry decides whether a loop tries again, and when.
type retry struct {
	client *Client
	// ceiling is the longest that the last wait could have been.
	ceiling      time.Duration
	tokenRefused bool
	// rejections counts a proxy's rejections since anything last got through.
	rejections int
}

// final returns the error to end with, or nil to try again. A refused token gets one more try,
// since its source may have another by now.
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

// jitter cuts a wait by up to half, so that clients that failed together don't return together.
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

// isOffline blames the machine only if nothing answered. Without a network, a name lookup or an
// open connection fails just as it does when the far end is at fault, so the interfaces decide.
func isOffline(err error, hasNetwork func() bool) bool {
	if errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.ENETDOWN) {
		return true
	}
	_, lookup := errors.AsType[*net.DNSError](err)
	_, socket := errors.AsType[*net.OpError](err)
	unanswered := lookup || errors.Is(err, errStalled) || socket && !errors.Is(err, syscall.ECONNREFUSED)
	return unanswered && !hasNetwork()
}

// hasNetwork reports whether any interface is connected and has an address that leads off the machine.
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
