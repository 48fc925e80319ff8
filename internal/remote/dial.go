// Package remote is the command line's side of the API: it finds a server, calls it, turns names
// into ids and reads every page. A token goes only to the server that it was given with.
package remote

import (
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
)

const (
	// answerTimeout leaves room for the largest import.
	answerTimeout  = 10 * time.Minute
	maxAnswerBytes = 64 << 20
)

// Client calls one server as one user.
type Client struct {
	Board     boardlogv1connect.BoardServiceClient
	Workspace boardlogv1connect.WorkspaceServiceClient
	Replay    boardlogv1connect.ReplayServiceClient
	Query     boardlogv1connect.QueryServiceClient
	User      boardlogv1connect.UserServiceClient
	Import    boardlogv1connect.ImportServiceClient
	Admin     boardlogv1connect.AdminServiceClient

	transport *http.Transport
}

// Dial returns a client. It connects with the first call.
func Dial(to Connection) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerTimeout
	if to.CertificateFile != "" {
		transport.TLSClientConfig = pinnedTo(to.CertificateFile)
	}
	rpc := connect.NewClient(connecthttp.NewTransport(bearer{to.Token, transport}, to.URL,
		connecthttp.WithReadMaxBytes(maxAnswerBytes)))
	return &Client{
		Board:     boardlogv1connect.NewBoardServiceClient(rpc),
		Workspace: boardlogv1connect.NewWorkspaceServiceClient(rpc),
		Replay:    boardlogv1connect.NewReplayServiceClient(rpc),
		Query:     boardlogv1connect.NewQueryServiceClient(rpc),
		User:      boardlogv1connect.NewUserServiceClient(rpc),
		Import:    boardlogv1connect.NewImportServiceClient(rpc),
		Admin:     boardlogv1connect.NewAdminServiceClient(rpc),
		transport: transport,
	}
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// bearer adds the token to each request. Unlike an http.Client, it follows no redirect.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(request)
}
