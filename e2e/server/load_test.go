package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2/connecthttp"
	"github.com/coder/websocket"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

const (
	submitPath    = "/boardlog.v1.BoardService/Submit"
	getCallerPath = "/boardlog.v1.UserService/GetCaller"
)

func TestAUsersRateIsLimitedOnEveryTransport(t *testing.T) {
	t.Parallel()
	const burst = 10
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.RequestsPerSecond, c.RequestBurst = 1, burst }))
	user, other := server.NewUser(t, "user"), server.NewUser(t, "other")
	started := time.Now()
	user.NewBoard(t, "b")
	open, second := openSocket(t, user), tokenOf(t, user, "")
	allowed := 3
	for ; allowed < 1000; allowed++ {
		if _, err := whoIs(t, user); err != nil {
			if wait := servertest.Refused(t, err, refusal.Busy).GetRetryAfter().AsDuration(); wait != time.Second {
				t.Errorf("told to wait %v", wait)
			}
			break
		}
	}
	if most := burst + int(time.Since(started).Seconds()); allowed < burst || allowed > most {
		t.Fatalf("%d requests passed, want from %d to %d", allowed, burst, most)
	}

	// One more request falls due each second, so each way gets several tries.
	for _, over := range transports {
		testenv.Eventually(t, over.name+" is refused", func() bool {
			_, err := over.follow(t, second, "b", "0").frame()
			return reasonOf(err) == refusal.Busy
		})
	}
	testenv.Eventually(t, "a message on an open socket is refused", func() bool {
		answer, _ := open.ask(t, `"ping":{}`)
		return answer.GetRefused().GetCode() == "resource_exhausted" && answer.GetRefused().GetRefusal().GetRetryAfter() != nil
	})
	grpc := servertest.DialOver(t, http2(), server.URL, user.Token, connecthttp.WithGRPC())
	testenv.Eventually(t, "gRPC is refused", func() bool { _, err := whoIs(t, grpc); return reasonOf(err) == refusal.Busy })
	for _, path := range []string{
		getCallerPath + "?encoding=json&message=%7B%7D", eventsPath("b", "0"),
		"/v1/cursors?board=b", "/v1/session",
	} {
		testenv.Eventually(t, path+" is refused with Retry-After", func() bool {
			response, body := get(t, user, path)
			return response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "1" &&
				strings.Contains(body, "resource_exhausted")
		})
	}

	servertest.Must(whoIs(t, other))
	for range 10 * burst {
		servertest.Must(whoIs(t, server.Operator))
	}
	testenv.Eventually(t, "the socket is served again", func() bool {
		answer, _ := open.ask(t, `"ping":{}`)
		return answer.GetDone() != nil
	})
}

// stalled is a call whose body the server has begun to wait for.
type stalled struct {
	net.Conn
	answers *bufio.Reader
}

func sendHead(t testing.TB, user *servertest.Client, path string, length int) stalled {
	conn := servertest.Must(net.Dial("tcp", strings.TrimPrefix(user.URL, "http://")))
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	servertest.Must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: boards\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", path, user.Token, length))
	return stalled{conn, bufio.NewReader(conn)}
}

func stall(t testing.TB, user *servertest.Client, length int) stalled {
	t.Helper()
	call := sendHead(t, user, getCallerPath, length)
	call.gets(t, http.StatusContinue, "")
	return call
}

func (s stalled) gets(t testing.TB, status int, words string) {
	t.Helper()
	response := servertest.Must(http.ReadResponse(s.answers, nil))
	defer response.Body.Close()
	if body := servertest.Must(io.ReadAll(response.Body)); response.StatusCode != status || !strings.Contains(string(body), words) {
		t.Fatalf("got %s %s, want %d with %q", response.Status, body, status, words)
	}
}

func TestOverloadIsShedAndOneUserCannotCauseIt(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.CallsInFlight, c.ReceiveTimeout = 4, time.Hour }))
	first, second, third := server.NewUser(t, "first"), server.NewUser(t, "second"), server.NewUser(t, "third")
	first.NewBoard(t, "b")
	// Open streams take no place.
	followers := followOnEachTransport(t, first, "b")
	open := openSocket(t, first)

	held := stall(t, first, 2)
	stall(t, first, 2)
	sendHead(t, first, getCallerPath, 2).gets(t, 429, "you have too many requests under way")
	open.refuses(t, refusal.Busy, `"ping":{}`)
	added := server.Operator.Do(t, "b", addCard)
	stall(t, second, 2)
	stall(t, second, 2)
	sendHead(t, third, getCallerPath, 2).gets(t, 429, "overloaded")
	if poll, ready := status(t, third, eventsPath("b", "0")), status(t, third, "/readyz"); poll != 429 || ready != 200 {
		t.Fatalf("a poll got %d, and readiness %d", poll, ready)
	}
	followers["sse"].upTo(added.GetCursor())

	servertest.Must(io.WriteString(held, "{}"))
	held.gets(t, 200, first.UserID)
	testenv.Eventually(t, "the place is free", func() bool { _, err := whoIs(t, third); return err == nil })
}

func TestBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.BytesInFlight, c.ReceiveTimeout = 40<<20, time.Hour }))
	user := server.NewUser(t, "user")
	// Five of these fit in the user's half, and the sixth cannot.
	const size, calls = 4<<20 - 1<<10, 6
	statuses, unfinished := make(chan int, calls), make([]byte, size)
	var senders sync.WaitGroup
	defer senders.Wait()
	for range calls {
		call := stall(t, user, size+1)
		defer call.Close()
		senders.Go(func() { _, _ = call.Write(unfinished) })
		senders.Go(func() {
			response, err := http.ReadResponse(call.answers, nil)
			if err != nil {
				response = new(http.Response)
			}
			statuses <- response.StatusCode
		})
	}
	if status := <-statuses; status != 429 {
		t.Fatalf("the first answer is %d", status)
	}
	large := strings.NewReader("{}" + strings.Repeat(" ", 1<<20))
	if response, body := send(t, server.NewUser(t, "other"), http.MethodPost, getCallerPath, large, "Content-Type",
		"application/json"); response.StatusCode != http.StatusOK {
		t.Fatal(body)
	}
}

func testSlowRequestsAreCutOffButQuietStreamsAreNot(t *testing.T) {
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.ReceiveTimeout = 3 * time.Second }))
	user := server.Operator
	user.NewBoard(t, "b")
	followers := followOnEachTransport(t, user, "b")
	followers["grpc"] = transports[0].follow(t, servertest.DialOver(t, http2(), server.URL, user.Token, connecthttp.WithGRPC()), "b", "0")
	followers["grpc"].must()

	// Bytes keep coming, but too few.
	trickling := stall(t, user, 1<<20)
	testenv.Background(t, func(ctx context.Context) {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			_, _ = io.WriteString(trickling, " ")
		}
	})
	open := openSocket(t, user)
	servertest.Must(servertest.Must(open.conn.Writer(open.ctx, websocket.MessageText)).Write(make([]byte, 8<<10)))
	silent, _ := io.Pipe()
	context.AfterFunc(patient(t), func() { _ = silent.Close() })
	overHTTP2, body := send(t, servertest.DialOver(t, http2(), server.URL, user.Token), http.MethodPost, getCallerPath,
		silent, "Content-Type", "application/json")
	if overHTTP2.StatusCode != http.StatusServiceUnavailable || !strings.Contains(body, "too slowly") {
		t.Errorf("over HTTP/2: %s %s", overHTTP2.Status, body)
	}
	trickling.gets(t, 503, "too slowly")
	if _, err := open.nextFrame(); err == nil || !strings.Contains(err.Error(), "too slowly") {
		t.Errorf("on a socket: %v", err)
	}

	added := user.Do(t, "b", addCard)
	for _, each := range followers {
		each.upTo(added.GetCursor())
	}
}

func TestSocketsThatHaveNotAuthenticatedAreBounded(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.AnonymousConnections = 1 }))
	user, stranger := server.NewUser(t, "user"), servertest.Dial(t, server.URL, "")
	waiting := openSocket(t, stranger)
	if _, err := dialSocket(patient(t), stranger, "boardlog.v1.json", nil); reasonOf(err) != refusal.Busy {
		t.Fatalf("a second silent socket: %v", err)
	}
	waiting.do(t, `"authenticate":{"token":%q}`, user.Token)
	testenv.Eventually(t, "its place is free", func() bool {
		_, err := dialSocket(patient(t), stranger, "boardlog.v1.json", nil)
		return err == nil
	})
	openSocket(t, user).do(t, `"ping":{}`)
}

func TestOneUsersSlowImportsLeaveATurnForOthers(t *testing.T) {
	t.Parallel()
	const importPath = "/boardlog.v1.ImportService/ImportTrello"
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.ReceiveTimeout = time.Hour }))
	slow := server.NewUser(t, "slow")
	sendHead(t, slow, importPath, 2).gets(t, http.StatusContinue, "")
	sendHead(t, slow, importPath, 2)
	sendHead(t, server.Operator, importPath, 2).gets(t, http.StatusContinue, "")
}
