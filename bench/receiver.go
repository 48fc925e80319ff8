package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/boardlog/boardlog/api"
)

// receiver takes webhooks on loopback, in the load's own process. It checks each board's order by the deliveries' ids.
type receiver struct {
	url string

	mu sync.Mutex
	// boards holds each board's sequence, by the part of an id that stands for the board.
	boards map[string]*sequence
	got    []delivered
	want   int
	// done gets the time of the last delivery that is wanted, or the first fault.
	done chan arrival
}

type delivered struct {
	id   string
	body []byte
}

type arrival struct {
	at  time.Time
	err error
}

func (s *stage) startReceiver(ctx context.Context) (*receiver, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &receiver{url: "http://" + listener.Addr().String(), boards: map[string]*sequence{}, done: make(chan arrival, 1)}
	server := &http.Server{Handler: r}
	go func() { _ = server.Serve(listener) }()
	s.atEnd(func() { _ = server.Close() })
	return r, nil
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		err = r.accept(delivered{request.Header.Get("Webhook-Id"), body})
	}
	if err != nil || len(r.got) == r.want {
		select {
		case r.done <- arrival{now, err}:
		default:
		}
	}
}

func (r *receiver) accept(next delivered) error {
	board, cursor, _ := strings.Cut(next.id, "_")
	event, err := api.ParseCursor(cursor)
	if err != nil {
		return fmt.Errorf("a delivery has the id %q: %w", next.id, err)
	}
	if r.boards[board] == nil {
		r.boards[board] = &sequence{setupEvents}
	}
	r.got = append(r.got, next)
	return r.boards[board].accept(event.Seq)
}

// rewind expects each board's events from the first after its setup.
func (r *receiver) rewind() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.boards)
}

// await calls cause, and waits for that many deliveries. It returns them, and when the last one came.
func (r *receiver) await(ctx context.Context, count int, cause func() error) ([]delivered, time.Time, error) {
	r.mu.Lock()
	r.got, r.want = nil, count
	r.mu.Unlock()
	if err := cause(); err != nil {
		return nil, time.Time{}, err
	}
	select {
	case last := <-r.done:
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.got, last.at, last.err
	case <-ctx.Done():
		return nil, time.Time{}, context.Cause(ctx)
	}
}
