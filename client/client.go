// Package client is boardlog's Go SDK. It follows boards over unreliable networks, and makes sure that each
// edit is applied exactly once.
//
// [Client.Events], [Client.Follow], [Client.Feed], [Client.Home], [Client.Work] and an [Outbox] retry without limit after a temporary
// failure, and resume exactly where they stopped. They end only when the caller stops them, or on a permanent
// refusal such as [ErrUnauthenticated]. Every type is safe for concurrent use. Records and events are shared,
// so clone them before changing them.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
)

// maxMessageBytes leaves room for the largest request's events in JSON, with every character escaped.
const maxMessageBytes = 64 << 20

// TokenSource returns the token to send. It is called before each request, so it should cache the token. If the
// server refuses the token, the client calls the source again and retries. A second refusal is final.
type TokenSource func(ctx context.Context) (string, error)

// StaticToken returns a source that always gives the same token.
func StaticToken(token string) TokenSource {
	return func(context.Context) (string, error) { return token, nil }
}

// Config says how to reach a server. Only URL and Token are needed.
type Config struct {
	// URL is the server's address with its base path, if any, such as "https://example.com/boards".
	URL   string
	Token TokenSource
	// Transport selects how events are received. Other calls, including edits, are always plain Connect requests.
	Transport Transport
	// HTTPClient replaces the default HTTP client. It must have no Timeout, because that would cut off streams.
	HTTPClient *http.Client

	// Timeout is how long the server may send nothing when a response or a heartbeat is due. After that, the
	// client drops the connection and reconnects. The default is 20 seconds.
	Timeout time.Duration
	// MinBackoff and MaxBackoff bound the wait between attempts. The wait doubles each time, and is shortened
	// at random by up to half. The defaults are 250 milliseconds and 30 seconds.
	MinBackoff, MaxBackoff time.Duration
	// PollInterval is the time between short polls, and between reads of presence while polling;
	// 2 seconds by default.
	PollInterval time.Duration

	// OnStatus is called whenever the status of a connection changes. boardID is empty for the home channel and the feed.
	// OnStatus may be called from several goroutines, and must not block.
	OnStatus func(boardID string, status Status)
}

// Client calls one server as one user.
type Client struct {
	// Clients for the API's services. They add the token to each call, and do not retry.
	Admin     boardlogv1connect.AdminServiceClient
	Audit     boardlogv1connect.AuditServiceClient
	Backup    boardlogv1connect.BackupServiceClient
	Board     boardlogv1connect.BoardServiceClient
	Import    boardlogv1connect.ImportServiceClient
	Presence  boardlogv1connect.PresenceServiceClient
	Query     boardlogv1connect.QueryServiceClient
	Recovery  boardlogv1connect.RecoveryServiceClient
	Replay    boardlogv1connect.ReplayServiceClient
	Rule      boardlogv1connect.RuleServiceClient
	Tenant    boardlogv1connect.TenantServiceClient
	User      boardlogv1connect.UserServiceClient
	Workspace boardlogv1connect.WorkspaceServiceClient

	Notification boardlogv1connect.NotificationServiceClient
	Subscription boardlogv1connect.SubscriptionServiceClient
	Invitation   boardlogv1connect.InvitationServiceClient

	config   Config
	ownsHTTP bool
	loopback bool
	// heartbeat is the heartbeat interval that the server last announced, or zero if it is unknown.
	heartbeat atomic.Int64
}

// New checks the configuration and returns a client. It makes no connection.
func New(config Config) (*Client, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" ||
		address.User != nil || strings.ContainsAny(config.URL, "?#") {
		return nil, errors.New("the server's URL must be of the form http://HOST:PORT or https://HOST/PATH")
	}
	if config.Token == nil {
		return nil, errors.New("a token source is missing; see StaticToken")
	}
	if config.Transport < Auto || config.Transport > ShortPoll {
		return nil, fmt.Errorf("there is no transport number %d", config.Transport)
	}
	if min(config.Timeout, config.MinBackoff, config.MaxBackoff, config.PollInterval) < 0 {
		return nil, errors.New("a timeout, backoff or poll interval is negative")
	}
	c := &Client{config: config.withDefaults(), ownsHTTP: config.HTTPClient == nil, loopback: isLoopback(address.Hostname())}
	rpc := connect.NewClient(connecthttp.NewTransport(doer(c.do), c.config.URL, connecthttp.WithReadMaxBytes(maxMessageBytes)))
	c.Admin = boardlogv1connect.NewAdminServiceClient(rpc)
	c.Backup = boardlogv1connect.NewBackupServiceClient(rpc)
	c.Board = boardlogv1connect.NewBoardServiceClient(rpc)
	c.Import = boardlogv1connect.NewImportServiceClient(rpc)
	c.Notification = boardlogv1connect.NewNotificationServiceClient(rpc)
	c.Presence = boardlogv1connect.NewPresenceServiceClient(rpc)
	c.Query = boardlogv1connect.NewQueryServiceClient(rpc)
	c.Recovery = boardlogv1connect.NewRecoveryServiceClient(rpc)
	c.Replay = boardlogv1connect.NewReplayServiceClient(rpc)
	c.Rule = boardlogv1connect.NewRuleServiceClient(rpc)
	c.Subscription = boardlogv1connect.NewSubscriptionServiceClient(rpc)
	c.User = boardlogv1connect.NewUserServiceClient(rpc)
	c.Invitation = boardlogv1connect.NewInvitationServiceClient(rpc)
	c.Tenant = boardlogv1connect.NewTenantServiceClient(rpc)
	c.Audit = boardlogv1connect.NewAuditServiceClient(rpc)
	c.Workspace = boardlogv1connect.NewWorkspaceServiceClient(rpc)
	return c, nil
}

// Close releases the client's idle connections. Close its replicas and outboxes first.
func (c *Client) Close() {
	if c.ownsHTTP {
		c.config.HTTPClient.CloseIdleConnections()
	}
}

func (c Config) withDefaults() Config {
	c.URL = strings.TrimRight(c.URL, "/")
	c.Timeout = cmp.Or(c.Timeout, 20*time.Second)
	c.MinBackoff = cmp.Or(c.MinBackoff, 250*time.Millisecond)
	c.MaxBackoff = cmp.Or(c.MaxBackoff, max(30*time.Second, c.MinBackoff))
	c.PollInterval = cmp.Or(c.PollInterval, 2*time.Second)
	if c.HTTPClient == nil {
		c.HTTPClient = &http.Client{Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
			TLSHandshakeTimeout: c.Timeout, ForceAttemptHTTP2: true,
			// Pings detect a dead HTTP/2 connection. Without them, every retry would reuse that connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: c.Timeout, PingTimeout: c.Timeout},
		}}
	}
	return c
}

type doer func(*http.Request) (*http.Response, error)

func (do doer) Do(request *http.Request) (*http.Response, error) { return do(request) }

// do adds the token to a request and sends it, using the context's watchdog if there is one. The token is set
// here, not in a RoundTripper, so that it is not sent along on a redirect to another host.
func (c *Client) do(request *http.Request) (*http.Response, error) {
	dog := watchdogOf(request.Context())
	dog.arm()
	defer dog.disarm()
	if err := c.authorize(request.Context(), request.Header); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := c.config.HTTPClient.Do(request)
	if err != nil {
		return nil, err
	}
	if err := proxyError(response); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	if dog != nil {
		response.Body = watchedBody{dog.watch(response.Body), response.Body}
	}
	return response, nil
}

func (c *Client) authorize(ctx context.Context, header http.Header) error {
	token, err := c.config.Token(ctx)
	if err != nil {
		return fmt.Errorf("get a token: %w", err)
	}
	// A token that was read from a file often ends in a newline.
	header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	return nil
}
