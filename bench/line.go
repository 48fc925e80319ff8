package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// line is one caller's connection. It writes ready bytes, since an http.Client would take about as
// much of the shared cores as the server does, and hide much of the difference between two.
type line struct {
	net.Conn
	answers *bufio.Reader
}

// onLines opens some lines to a server for as long as use runs.
func onLines(ctx context.Context, to *process, count int, use func([]line) error) error {
	lines := make([]line, count)
	for n := range lines {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.address())
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		lines[n] = line{conn, bufio.NewReader(conn)}
	}
	return use(lines)
}

// ask returns the body of the answer to a request.
func (l line) ask(request []byte, wantStatus int) ([]byte, error) {
	if _, err := l.Write(request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(l.answers, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body []byte
	if response.ContentLength != 0 {
		body, err = io.ReadAll(response.Body)
	}
	if err == nil && response.StatusCode != wantStatus {
		err = fmt.Errorf("a call got %s, not %d: %s", response.Status, wantStatus, body)
	}
	return body, err
}

// rename is a user's rename, as a unary call in the Connect protocol.
func (l line) rename(token, boardID string, card int) (*boardlogv1.Event, error) {
	body, err := proto.Marshal(renameRequest(boardID, card))
	if err != nil {
		return nil, err
	}
	body, err = l.ask(fmt.Appendf(nil, "POST /boardlog.v1.BoardService/Submit HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
		"Connect-Protocol-Version: 1\r\nContent-Type: application/proto\r\nContent-Length: %d\r\n\r\n%s",
		l.RemoteAddr(), token, len(body), body), http.StatusOK)
	answer := new(boardlogv1.SubmitResponse)
	if err == nil {
		err = proto.Unmarshal(body, answer)
	}
	return onlyEvent(answer, err)
}

// callRate has each caller make one call after another on its own line, and returns the calls a second.
func (s *stage) callRate(
	ctx context.Context,
	to *process,
	callers int,
	span time.Duration,
	call func(on line, caller int) error,
) (float64, error) {
	var calls int
	var took time.Duration
	err := onLines(ctx, to, callers, func(lines []line) (err error) {
		took, err = s.timed(ctx, to, func() (err error) {
			calls, err = repeatFor(ctx, s.span(span), callers, func(_ context.Context, n int) error { return call(lines[n], n) })
			return err
		})
		return err
	})
	return perSecond(calls, took), err
}
