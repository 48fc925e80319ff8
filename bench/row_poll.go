package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const pollers = 64

var answerRate = measure{name: "rate", unit: "answers/s"}

func emptyPoll(ctx context.Context, s *stage) (contest, error) {
	ours, _, err := s.newHub(ctx, s.size(pollers))
	if err != nil {
		return contest{}, err
	}
	requests := make([][]byte, pollers)
	for n := range requests {
		boardID := ours.boards[n%len(ours.boards)]
		head, err := ours.head(ctx, boardID)
		if err != nil {
			return contest{}, err
		}
		requests[n] = fmt.Appendf(nil, "GET /v1/boards/%s/events?after=%s HTTP/1.1\r\nHost: %s\r\n"+
			"Authorization: Bearer %s\r\nIf-None-Match: \"%[2]s\"\r\n\r\n", boardID, head, ours.address(), ours.user(n).Token)
	}
	empty, err := startPeer(ctx, emptyPeer)
	if err != nil {
		return contest{}, err
	}
	s.atEnd(empty.stop)
	return contest{s.poll(ours.process, requests, http.StatusNotModified), s.poll(empty, requests, http.StatusOK)}, ours.settle(ctx)
}

// poll sends each request again and again, on a connection of its own. It writes ready bytes, since
// the cost of an http.Client would hide much of the difference between two servers.
func (s *stage) poll(to *process, requests [][]byte, wantStatus int) turn {
	return func(ctx context.Context) (figures, error) {
		conns := make([]pollConn, len(requests))
		for n := range conns {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.address())
			if err != nil {
				return nil, err
			}
			defer conn.Close()
			conns[n] = pollConn{conn, bufio.NewReader(conn)}
		}
		answers := 0
		took, err := s.timed(ctx, to, func() (err error) {
			answers, err = repeatFor(ctx, s.span(4*time.Second), len(conns), func(_ context.Context, n int) error {
				return conns[n].ask(requests[n], wantStatus)
			})
			return err
		})
		return figures{answerRate: perSecond(answers, took)}, err
	}
}

type pollConn struct {
	net.Conn
	answers *bufio.Reader
}

func (c pollConn) ask(request []byte, wantStatus int) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		return err
	}
	if response.StatusCode != wantStatus {
		return fmt.Errorf("a poll got %s, not %d", response.Status, wantStatus)
	}
	return response.Body.Close()
}
