package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// A transport follows one board. Each is written here from the manual, without the SDK.
type transport struct {
	name string
	// streams is true if the transport sends records and resets, and false if it polls.
	streams bool
	open    func(ctx context.Context, user *servertest.Client, boardID, after string) (next func() (*boardlogv1.WatchResponse, error))
}

var transports = []transport{
	{"connect", true, openWatch},
	{"websocket", true, openSocketWatch("boardlog.v1.proto")},
	{"websocket json", true, openSocketWatch("boardlog.v1.json")},
	{"sse", true, openSSE},
	{"long poll", false, openPoll("&wait=200ms")},
	{"short poll", false, openPoll("")},
}

func onEachTransport(t *testing.T, test func(*testing.T, transport)) {
	for _, each := range transports {
		t.Run(each.name, func(t *testing.T) { test(t, each) })
	}
}

// follower is a client's place in a board. It checks that no event is missed or repeated.
type follower struct {
	t      testing.TB
	next   func() (*boardlogv1.WatchResponse, error)
	drop   context.CancelFunc
	cursor string
	events []*boardlogv1.Event
}

func (over transport) follow(t testing.TB, user *servertest.Client, boardID, after string) *follower {
	ctx, drop := context.WithCancel(patient(t))
	return &follower{t: t, next: over.open(ctx, user, boardID, after), drop: drop, cursor: after}
}

func (f *follower) frame() (*boardlogv1.WatchResponse, error) {
	frame, err := f.next()
	if frame.GetClosed() != nil {
		return nil, failure{&boardlogv1.Failure{Refusal: frame.GetClosed()}}
	}
	at, _ := api.ParseCursor(f.cursor)
	for i, event := range frame.GetEvents() {
		if want := at.Seq + uint64(i) + 1; event.GetSeq() != want {
			return nil, fmt.Errorf("got event %d in place of %d", event.GetSeq(), want)
		}
	}
	f.events = append(f.events, frame.GetEvents()...)
	if frame.GetCursor() != "" {
		f.cursor = frame.GetCursor()
	}
	return frame, err
}

func (f *follower) must() *boardlogv1.WatchResponse {
	f.t.Helper()
	frame, err := f.frame()
	if err != nil {
		f.t.Fatal(err)
	}
	return frame
}

// upTo reads until the follower is at a cursor, and returns all its events.
func (f *follower) upTo(cursor string) []*boardlogv1.Event {
	f.t.Helper()
	for f.cursor != cursor {
		f.must()
	}
	return f.events
}

// ending reads until the transport gives up, and returns why.
func (f *follower) ending() boardlogv1.Reason {
	f.t.Helper()
	for {
		if _, err := f.frame(); err != nil {
			if reasonOf(err) == 0 {
				f.t.Fatalf("ended with no typed reason: %v", err)
			}
			return reasonOf(err)
		}
	}
}

type failure struct{ *boardlogv1.Failure }

func (f failure) Error() string { return f.String() }

func reasonOf(err error) boardlogv1.Reason {
	if failed, ok := errors.AsType[failure](err); ok {
		return failed.GetRefusal().GetReason()
	}
	return api.RefusalOf(err).GetReason()
}

func parseFailure(body []byte) error {
	failed := new(boardlogv1.Failure)
	if err := protojson.Unmarshal(body, failed); err != nil {
		return fmt.Errorf("%w in %q", err, body)
	}
	return failure{failed}
}

func failing(err error) func() (*boardlogv1.WatchResponse, error) {
	return func() (*boardlogv1.WatchResponse, error) { return nil, err }
}

func watchOf(boardID, after string) *boardlogv1.WatchRequest {
	return &boardlogv1.WatchRequest{Boards: []*boardlogv1.WatchedBoard{{BoardId: boardID, After: after}}}
}

func openWatch(ctx context.Context, user *servertest.Client, boardID, after string) func() (*boardlogv1.WatchResponse, error) {
	stream, err := user.Replay.Watch(ctx, watchOf(boardID, after))
	if err != nil {
		return failing(err)
	}
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	return stream.Receive
}

type socket struct {
	ctx  context.Context
	conn *websocket.Conn
}

func dialSocket(ctx context.Context, user *servertest.Client, protocol string, header http.Header) (socket, error) {
	conn, response, err := websocket.Dial(ctx, user.URL+"/v1/socket",
		&websocket.DialOptions{HTTPClient: user.HTTP, Subprotocols: []string{protocol}, HTTPHeader: header})
	if err != nil && response != nil {
		return socket{}, parseFailure(servertest.Must(io.ReadAll(response.Body)))
	} else if err != nil {
		return socket{}, err
	}
	conn.SetReadLimit(-1)
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	return socket{ctx, conn}, nil
}

func (s socket) send(request *boardlogv1.SocketRequest) error {
	if s.conn.Subprotocol() == "boardlog.v1.proto" {
		return s.conn.Write(s.ctx, websocket.MessageBinary, servertest.Must(proto.Marshal(request)))
	}
	return s.conn.Write(s.ctx, websocket.MessageText, servertest.Must(protojson.Marshal(request)))
}

func (s socket) receive() (*boardlogv1.SocketResponse, error) {
	format, message, err := s.conn.Read(s.ctx)
	response := new(boardlogv1.SocketResponse)
	if err != nil {
		return nil, err
	} else if format == websocket.MessageBinary {
		return response, proto.Unmarshal(message, response)
	}
	return response, protojson.Unmarshal(message, response)
}

func (s socket) nextFrame() (*boardlogv1.WatchResponse, error) {
	for {
		switch response, err := s.receive(); {
		case err != nil || response.GetWatch() != nil:
			return response.GetWatch(), err
		case response.GetRefused() != nil:
			return nil, failure{response.GetRefused()}
		case response.GetClosing() != nil:
			return nil, failure{response.GetClosing()}
		}
	}
}

func openSocketWatch(protocol string) func(context.Context, *servertest.Client, string, string) func() (*boardlogv1.WatchResponse, error) {
	return func(ctx context.Context, user *servertest.Client, boardID, after string) func() (*boardlogv1.WatchResponse, error) {
		open, err := dialSocket(ctx, user, protocol, nil)
		if err == nil {
			err = open.send(&boardlogv1.SocketRequest{Kind: &boardlogv1.SocketRequest_Subscribe{Subscribe: watchOf(boardID, after)}})
		}
		if err != nil {
			return failing(err)
		}
		return open.nextFrame
	}
}

func eventsPath(boardID, after string) string {
	return "/v1/boards/" + boardID + "/events?after=" + url.QueryEscape(after)
}

func openSSE(ctx context.Context, user *servertest.Client, boardID, after string) func() (*boardlogv1.WatchResponse, error) {
	return openSSEAt(ctx, user, eventsPath(boardID, after), "")
}

func openSSEAt(ctx context.Context, user *servertest.Client, path, lastID string) func() (*boardlogv1.WatchResponse, error) {
	request := servertest.Must(http.NewRequestWithContext(ctx, http.MethodGet, user.URL+path, nil))
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("Last-Event-ID", lastID)
	response, err := user.HTTP.Do(request)
	if err != nil {
		return failing(err)
	}
	context.AfterFunc(ctx, func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		return failing(parseFailure(servertest.Must(io.ReadAll(response.Body))))
	}
	lines := bufio.NewReader(response.Body)
	return func() (*boardlogv1.WatchResponse, error) {
		for fields := map[string]string{}; ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return nil, err
			}
			name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			fields[name] = value
			if line != "\n" || fields["data"] == "" {
				continue
			}
			if fields["event"] == "failure" {
				return nil, parseFailure([]byte(fields["data"]))
			}
			frame := new(boardlogv1.WatchResponse)
			if err = protojson.Unmarshal([]byte(fields["data"]), frame); err == nil && fields["id"] != frame.GetCursor() {
				err = fmt.Errorf("the id is %q and the cursor %q", fields["id"], frame.GetCursor())
			}
			return frame, err
		}
	}
}

func openPoll(wait string) func(context.Context, *servertest.Client, string, string) func() (*boardlogv1.WatchResponse, error) {
	return func(ctx context.Context, user *servertest.Client, boardID, after string) func() (*boardlogv1.WatchResponse, error) {
		idle := false
		return func() (*boardlogv1.WatchResponse, error) {
			if idle { // A short poll returns at once, and would otherwise spin while a test waits.
				time.Sleep(25 * time.Millisecond)
			}
			response, err := user.HTTP.Do(servertest.Must(http.NewRequestWithContext(ctx, http.MethodGet,
				user.URL+eventsPath(boardID, after)+wait, nil)))
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			page := &boardlogv1.ReplayResponse{Cursor: after}
			switch body, err := io.ReadAll(response.Body); {
			case err != nil:
				return nil, err
			case response.StatusCode == http.StatusOK:
				if err := protojson.Unmarshal(body, page); err != nil {
					return nil, err
				}
			case response.StatusCode != http.StatusGatewayTimeout || wait == "":
				return nil, parseFailure(body)
			}
			after, idle = page.GetCursor(), len(page.GetEvents()) == 0
			return &boardlogv1.WatchResponse{Events: page.GetEvents(), Cursor: after, CaughtUp: !page.GetMore()}, nil
		}
	}
}
