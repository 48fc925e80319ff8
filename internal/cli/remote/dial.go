// Package remote is the command line's API client. It finds a server, calls it, resolves names to ids and reads
// all pages of a result. A token is sent only to the server that it was configured for.
package remote

import (
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const (
	// answerTimeout is long enough for the largest import.
	answerTimeout  = 10 * time.Minute
	maxAnswerBytes = 64 << 20
	// followBackoff is the longest wait between attempts to reconnect. It is short, because a user is watching
	// the terminal and waiting for the server to come back.
	followBackoff = 5 * time.Second
)

// Client calls one server as one user.
type Client struct {
	// ExactNames stops a board, a workspace or a user from being found by a name in other case or spacing.
	ExactNames bool

	Board     boardlogv1connect.BoardServiceClient
	Workspace boardlogv1connect.WorkspaceServiceClient
	Replay    boardlogv1connect.ReplayServiceClient
	Query     boardlogv1connect.QueryServiceClient
	Recovery  boardlogv1connect.RecoveryServiceClient
	Rule      boardlogv1connect.RuleServiceClient
	User      boardlogv1connect.UserServiceClient
	Import    boardlogv1connect.ImportServiceClient
	Admin     boardlogv1connect.AdminServiceClient
	Tenant    boardlogv1connect.TenantServiceClient

	Invitation boardlogv1connect.InvitationServiceClient

	Subscription boardlogv1connect.SubscriptionServiceClient
	Notification boardlogv1connect.NotificationServiceClient

	to        Connection
	backups   boardlogv1connect.BackupServiceClient
	audit     boardlogv1connect.AuditServiceClient
	transport *http.Transport
}

// Dial returns a client. The client does not connect until its first call.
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
		Recovery:  boardlogv1connect.NewRecoveryServiceClient(rpc),
		Rule:      boardlogv1connect.NewRuleServiceClient(rpc),
		User:      boardlogv1connect.NewUserServiceClient(rpc),
		Import:    boardlogv1connect.NewImportServiceClient(rpc),
		Admin:     boardlogv1connect.NewAdminServiceClient(rpc),
		Tenant:    boardlogv1connect.NewTenantServiceClient(rpc),
		audit:     boardlogv1connect.NewAuditServiceClient(rpc),
		to:        to,
		backups:   boardlogv1connect.NewBackupServiceClient(rpc),
		transport: transport,

		Invitation:   boardlogv1connect.NewInvitationServiceClient(rpc),
		Subscription: boardlogv1connect.NewSubscriptionServiceClient(rpc),
		Notification: boardlogv1connect.NewNotificationServiceClient(rpc),
	}
}

// Follower returns the SDK's client for the same server and user, to follow a board across outages.
func (c *Client) Follower(onStatus func(boardID string, status client.Status)) (*client.Client, error) {
	stayHere := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return client.New(client.Config{
		URL: c.to.URL, Token: client.StaticToken(c.to.Token), MaxBackoff: followBackoff, OnStatus: onStatus,
		HTTPClient: &http.Client{Transport: c.transport, CheckRedirect: stayHere},
	})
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
	response, err := b.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if err := statusError(response.StatusCode); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// statusError explains the statuses that Connect would report as an unknown error.
func statusError(status int) error {
	switch status {
	case http.StatusRequestEntityTooLarge:
		return refusal.New(refusal.TooLarge, "a proxy refused the request for its size (HTTP status 413); "+
			"have its limit raised, or connect to the server directly").ToConnect()
	case http.StatusHTTPVersionNotSupported:
		// This status means an unknown method: the server treats such a call as a bidirectional stream, which
		// needs HTTP/2.
		return connect.NewError(connect.CodeUnimplemented, "the server does not have this call")
	}
	return nil
}
