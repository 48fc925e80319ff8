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

// line is one caller's TCP connection, on which it writes preformatted HTTP requests. An http.Client would use
// about as much of the shared CPU as the server does, and that would hide much of the difference between two
// servers.
type line struct {
	net.Conn
	answers *bufio.Reader
}

// onLines opens count connections to a server, calls use with them, and then closes them.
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

// ask sends a request, and returns the body of the response.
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

// rename renames a card, with a unary call in the Connect protocol.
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

// callRate runs concurrent callers, each making calls in a loop on its own connection. It returns the total
// calls per second.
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
