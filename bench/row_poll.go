package main

import (
	"context"
	"fmt"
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

// poll sends each request repeatedly, on a separate connection.
func (s *stage) poll(to *process, requests [][]byte, wantStatus int) turn {
	return func(ctx context.Context) (figures, error) {
		rate, err := s.callRate(ctx, to, len(requests), 4*time.Second, func(on line, n int) error {
			_, err := on.ask(requests[n], wantStatus)
			return err
		})
		return figures{answerRate: rate}, err
	}
}
