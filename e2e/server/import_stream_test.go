package server

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// openImport begins a streamed import. The server answers 100 once it has a turn.
func openImport(t *testing.T, user *servertest.Client) stalled {
	conn := servertest.Must(net.Dial("tcp", strings.TrimPrefix(user.URL, "http://")))
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	servertest.Must(fmt.Fprintf(conn, "POST /boardlog.v1.ImportService/ImportBoardStream HTTP/1.1\r\nHost: boards\r\n"+
		"Authorization: Bearer %s\r\nContent-Type: application/connect+json\r\n"+
		"Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n", user.Token))
	return stalled{conn, bufio.NewReader(conn)}
}

func TestOneUsersStreamedImportsLeaveATurnForOthers(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.ReceiveTimeout = time.Hour }))
	slow := server.NewUser(t, "slow")
	first := openImport(t, slow)
	first.gets(t, http.StatusContinue, "")
	second := openImport(t, slow)
	openImport(t, server.Operator).gets(t, http.StatusContinue, "")
	_ = first.Close()
	second.gets(t, http.StatusContinue, "")
}

func TestStalledStreamedImportIsDropped(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.ReceiveTimeout = 300 * time.Millisecond }))
	silent := openImport(t, server.Operator)
	silent.gets(t, http.StatusContinue, "")
	silent.gets(t, http.StatusOK, "too slowly") // A stream's error is in its body.
}
