package servertest

import (
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
)

// Client calls one node as one user.
type Client struct {
	UserID string
	Token  string
	URL    string
	// HTTP adds the token to each request.
	HTTP *http.Client
	RPC  *connect.Client

	Board     boardlogv1connect.BoardServiceClient
	Workspace boardlogv1connect.WorkspaceServiceClient
	Replay    boardlogv1connect.ReplayServiceClient
	Query     boardlogv1connect.QueryServiceClient
	Recovery  boardlogv1connect.RecoveryServiceClient
	Rule      boardlogv1connect.RuleServiceClient
	User      boardlogv1connect.UserServiceClient
	Import    boardlogv1connect.ImportServiceClient
	Admin     boardlogv1connect.AdminServiceClient
	Presence  boardlogv1connect.PresenceServiceClient

	Invitation   boardlogv1connect.InvitationServiceClient
	Tenant       boardlogv1connect.TenantServiceClient
	Audit        boardlogv1connect.AuditServiceClient
	Subscription boardlogv1connect.SubscriptionServiceClient
	Notification boardlogv1connect.NotificationServiceClient
}

// Dial returns a client that speaks Connect over HTTP/1.1.
func Dial(t testing.TB, url, token string) *Client {
	t.Helper()
	return DialOver(t, &http.Transport{MaxIdleConnsPerHost: 256}, url, token)
}

// DialOver is Dial with another transport or protocol.
func DialOver(t testing.TB, transport *http.Transport, url, token string, options ...connecthttp.Option) *Client {
	t.Helper()
	t.Cleanup(transport.CloseIdleConnections)
	httpClient := &http.Client{Transport: bearer{token: token, next: transport}}
	rpc := connect.NewClient(connecthttp.NewTransport(httpClient, url, options...))
	_, rest, _ := strings.Cut(token, ".")
	userID, _, _ := strings.Cut(rest, ".")
	return &Client{
		UserID: userID, Token: token, URL: url, HTTP: httpClient, RPC: rpc,
		Board:     boardlogv1connect.NewBoardServiceClient(rpc),
		Workspace: boardlogv1connect.NewWorkspaceServiceClient(rpc),
		Replay:    boardlogv1connect.NewReplayServiceClient(rpc),
		Query:     boardlogv1connect.NewQueryServiceClient(rpc),
		Recovery:  boardlogv1connect.NewRecoveryServiceClient(rpc),
		Rule:      boardlogv1connect.NewRuleServiceClient(rpc),
		User:      boardlogv1connect.NewUserServiceClient(rpc),
		Import:    boardlogv1connect.NewImportServiceClient(rpc),
		Admin:     boardlogv1connect.NewAdminServiceClient(rpc),
		Presence:  boardlogv1connect.NewPresenceServiceClient(rpc),

		Invitation:   boardlogv1connect.NewInvitationServiceClient(rpc),
		Tenant:       boardlogv1connect.NewTenantServiceClient(rpc),
		Audit:        boardlogv1connect.NewAuditServiceClient(rpc),
		Subscription: boardlogv1connect.NewSubscriptionServiceClient(rpc),
		Notification: boardlogv1connect.NewNotificationServiceClient(rpc),
	}
}

// NewUser creates a user, and returns a client for that user. c must be an operator's client.
func (c *Client) NewUser(t testing.TB, name string, role boardlogv1.ServerRole) *Client {
	t.Helper()
	created, err := c.User.CreateUser(t.Context(), &boardlogv1.CreateUserRequest{Name: name, Role: role})
	if err != nil {
		t.Fatal(err)
	}
	return Dial(t, c.URL, created.GetToken())
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if b.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(request)
}
