package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
)

// spareFiles is how many file descriptors are reserved for uses other than sockets.
const spareFiles = 1000

// hub is a server that sends each channel's numbered events to its WebSocket subscribers. In its methods, n
// selects the user who makes the call.
type hub interface {
	host() *process
	// subscribe returns once the subscriber has caught up with the channel. It may return a subscriber together
	// with an error, and the caller must still close that subscriber.
	subscribe(ctx context.Context, channel, n int) (*subscriber, error)
	// publish sends one event in one request, and returns its number.
	publish(ctx context.Context, channel, n int) (uint64, error)
}

type subscriber struct {
	sequence
	conn      *websocket.Conn
	numbersIn numberReader
}

var readBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// receive reads the next count events and checks their order. It calls arrived with the index of each, starting at 0.
func (s *subscriber) receive(ctx context.Context, count int, arrived func(event int, at time.Time)) error {
	// Watching ctx once is cheaper than passing a cancellable context to every read.
	defer context.AfterFunc(ctx, s.close)()
	for first := s.last + 1; s.last+1 < first+uint64(count); {
		_, message, err := s.conn.Reader(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		buffer := readBuffers.Get().(*bytes.Buffer)
		buffer.Reset()
		if _, err := buffer.ReadFrom(message); err != nil {
			return err
		}
		now := time.Now()
		if err := s.numbersIn(buffer.Bytes(), func(number uint64) error {
			if err := s.accept(number); err != nil || arrived == nil {
				return err
			}
			arrived(int(number-first), now)
			return nil
		}); err != nil {
			return err
		}
		readBuffers.Put(buffer)
	}
	return nil
}

func (s *subscriber) close() {
	if s != nil {
		_ = s.conn.CloseNow() // It may be closed already.
	}
}

type audience []*subscriber

// gather connects size subscribers, spread evenly over the channels.
func gather(ctx context.Context, to hub, size, channels int) (audience, error) {
	if err := checkRoomFor(size); err != nil {
		return nil, err
	}
	all := make(audience, size)
	err := inParallel(ctx, 128, size, func(ctx context.Context, n int) (err error) {
		all[n], err = to.subscribe(ctx, n%channels, n)
		return err
	})
	if err != nil {
		all.close()
		return nil, err
	}
	return all, nil
}

func checkRoomFor(sockets int) error {
	if most := mostSockets(); sockets > most {
		return fmt.Errorf("the open-file limit leaves room for %d sockets, not %d: raise it with ulimit -n", most, sockets)
	}
	return nil
}

// mostSockets returns how many sockets the open-file limit allows. The Go runtime has already raised that limit
// as far as it can.
func mostSockets() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return int(min(limit.Cur, 1<<30)) - spareFiles
}

func (a audience) close() {
	for _, s := range a {
		s.close()
	}
}

// receiveWhile runs send, and returns once every subscriber has its next count events.
// arrived may be nil.
func (a audience) receiveWhile(
	ctx context.Context,
	count int,
	send func(context.Context) error,
	arrived func(n, event int, at time.Time),
) error {
	group, ctx := errgroup.WithContext(ctx)
	for n, s := range a {
		var note func(int, time.Time)
		if arrived != nil {
			note = func(event int, at time.Time) { arrived(n, event, at) }
		}
		group.Go(func() error { return s.receive(ctx, count, note) })
	}
	group.Go(func() error { return send(ctx) })
	return group.Wait()
}

// pace sends events to channel 0 at a steady rate, and returns how long each took to reach each subscriber.
// Times are measured from when an event was scheduled, so they include any time for which the server blocked
// the sender.
func (a audience) pace(ctx context.Context, through hub, count int, interval time.Duration) ([]time.Duration, error) {
	first, start := a[0].last+1, time.Now().Add(100*time.Millisecond)
	due, times := make([]time.Duration, count), make([]time.Duration, len(a)*count)
	err := a.receiveWhile(ctx, count, func(ctx context.Context) error {
		return inParallel(ctx, count, count, func(ctx context.Context, n int) error {
			at := time.Duration(n) * interval
			if err := sleep(ctx, time.Until(start.Add(at))); err != nil {
				return err
			}
			number, err := through.publish(ctx, 0, n)
			if err != nil {
				return err
			}
			if number-first >= uint64(count) {
				return fmt.Errorf("an event got the number %d, outside the %d from %d", number, count, first)
			}
			due[number-first] = at
			return nil
		})
	}, func(n, event int, at time.Time) { times[n*count+event%count] = at.Sub(start) })
	for i := range times {
		times[i] -= due[i%count]
	}
	return times, err
}
