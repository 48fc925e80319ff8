package client

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestHealth(t *testing.T) {
	times := func(count int, what linkEvent) []linkEvent { return slices.Repeat([]linkEvent{what}, count) }
	for _, test := range []struct {
		name   string
		apart  time.Duration
		events []linkEvent
		want   State
	}{
		{"at first", 0, nil, CatchingUp},
		{"behind", time.Second, []linkEvent{current, behind}, CatchingUp},
		{"caught up", time.Second, []linkEvent{behind, current}, Live},
		{"dropped", time.Second, []linkEvent{current, dropped}, Reconnecting},
		{"drops are not failed attempts", time.Second, slices.Repeat([]linkEvent{current, dropped}, 20), Reconnecting},
		{"two failures", time.Second, []linkEvent{current, dropped, failed, failed}, Reconnecting},
		{"three failures", time.Second, times(3, failed), Trouble},
		{"three in just five minutes", 150 * time.Second, times(3, failed), Trouble},
		{"three in a little more", 151 * time.Second, times(3, failed), Reconnecting},
		{"three with successes between", time.Second, []linkEvent{failed, current, failed, current, failed}, Trouble},
		{"nine in a row, far apart", time.Hour, times(9, failed), Reconnecting},
		{"ten in a row, far apart", time.Hour, times(10, failed), Trouble},
		{"a success ends the row", time.Hour, slices.Concat(times(9, failed), []linkEvent{behind}, times(9, failed)), Reconnecting},
		{"a success ends trouble", time.Second, append(times(10, failed), current), Live},
		{"a drop after trouble", time.Second, append(times(10, failed), current, dropped), Reconnecting},
		{"offline", time.Second, times(50, noNetwork), Offline},
		{"offline attempts don't count", time.Second, append(times(50, noNetwork), failed, failed), Reconnecting},
		{"offline doesn't end the row", time.Hour, append(times(9, failed), noNetwork, failed), Trouble},
		{"offline hides trouble", time.Second, append(times(3, failed), noNetwork), Offline},
		{"back from offline", time.Second, []linkEvent{noNetwork, current}, Live},
	} {
		var h health
		for i, what := range test.events {
			h = h.after(what, time.Unix(0, 0).Add(time.Duration(i)*test.apart))
		}
		if h.state != test.want {
			t.Errorf("%s: %v, want %v", test.name, h.state, test.want)
		}
	}
}

func TestOnlyTheMachineItselfIsOffline(t *testing.T) {
	dial := func(cause error) error {
		return fmt.Errorf("call: %w", &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", cause)})
	}
	for _, test := range []struct {
		err                     error
		withNetwork, withoutOne bool
	}{
		{dial(syscall.ENETUNREACH), true, true},
		{dial(syscall.ENETDOWN), true, true},
		{dial(syscall.ECONNREFUSED), false, false},
		{dial(syscall.EHOSTUNREACH), false, true},
		{&net.DNSError{IsNotFound: true}, false, true},
		{errStalled, false, true},
		{io.ErrUnexpectedEOF, false, false},
		{errors.New("HTTP status 502"), false, false},
	} {
		with, without := isOffline(test.err, func() bool { return true }), isOffline(test.err, func() bool { return false })
		if with != test.withNetwork || without != test.withoutOne {
			t.Errorf("%v: offline is %v with a network and %v without", test.err, with, without)
		}
	}
}

func TestBackoffDoublesWithJitterUpToItsCap(t *testing.T) {
	again := retry{client: &Client{config: Config{MinBackoff: time.Second, MaxBackoff: 30 * time.Second}}}
	waits := map[time.Duration]bool{}
	for attempt := range 100 {
		ceiling := min(time.Second<<min(attempt, 5), 30*time.Second)
		wait := again.delay(false)
		waits[wait] = true
		if wait < ceiling/2 || wait > ceiling {
			t.Fatalf("attempt %d waits %v, want half of %v or more", attempt, wait, ceiling)
		}
	}
	if len(waits) < 90 {
		t.Errorf("only %d of 100 waits differ", len(waits))
	}
	if wait := again.delay(true); wait > offlineBackoff {
		t.Errorf("waits %v while offline", wait)
	}
}
