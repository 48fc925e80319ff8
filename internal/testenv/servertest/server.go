// Package servertest runs whole servers for tests, on loopback and on real NATS.
package servertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services"
)

// Option changes a server's configuration.
type Option func(t testing.TB, config *services.Config)

// WithMongo stores the projections in a real MongoDB database that only this test uses.
func WithMongo() Option {
	return func(t testing.TB, config *services.Config) { config.MongoURI, config.MongoDatabase = testenv.Mongo(t) }
}

// WithNATS uses an external NATS server, which several nodes can share.
func WithNATS(url string) Option {
	return func(_ testing.TB, config *services.Config) { config.NATS.URL = url }
}

// WithoutProjectors starts a node that runs no projectors. Use it in tests that write a lot and make no queries.
func WithoutProjectors() Option {
	return func(t testing.TB, config *services.Config) {
		WithMongo()(t, config)
		config.NATS.URL, config.Role = testenv.StartNATS(t).URL(), services.RoleAPI
	}
}

// With returns an Option that applies any change to the configuration.
func With(change func(*services.Config)) Option {
	return func(_ testing.TB, config *services.Config) { change(config) }
}

// Server is a running node.
type Server struct {
	URL      string
	Config   services.Config
	Operator *Client

	node *services.Server
	http *httptest.Server
}

// Start starts a node, which is stopped when the test ends.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	config := services.Config{DataDir: t.TempDir(), Logger: testenv.Logger(t)}
	for _, option := range options {
		option(t, &config)
	}
	node, err := services.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	server := &Server{Config: config, node: node, http: httptest.NewUnstartedServer(node)}
	server.http.Config.Protocols = new(http.Protocols)
	server.http.Config.Protocols.SetHTTP1(true)
	server.http.Config.Protocols.SetUnencryptedHTTP2(true)
	server.http.Start()
	t.Cleanup(server.Stop)
	server.URL = server.http.URL
	token, err := node.OperatorToken(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	server.Operator = Dial(t, server.URL, token)
	return server
}

// Another starts a node with the same configuration. With an external NATS server, this adds a second node.
// After Stop, it acts as a restart of this node.
func (s *Server) Another(t testing.TB) *Server {
	t.Helper()
	return Start(t, With(func(config *services.Config) { *config = s.Config }))
}

// AwaitIndex waits until the node's board index has every commit that the node has seen.
func (s *Server) AwaitIndex(t testing.TB) {
	t.Helper()
	testenv.Eventually(t, "the board index is up to date", func() bool {
		metrics := httptest.NewRecorder()
		s.node.ServeHTTP(metrics, httptest.NewRequestWithContext(t.Context(), http.MethodGet, s.Config.BasePath+"/metrics", nil))
		return strings.Contains(metrics.Body.String(), "\nboardlog_index_lag_commits 0\n")
	})
}

// DeleteIndex deletes a stopped node's board index, which would still have sound copies of commits that a test damages.
func (s *Server) DeleteIndex(t testing.TB) {
	t.Helper()
	if err := os.RemoveAll(filepath.Join(s.Config.DataDir, "index")); err != nil {
		t.Fatal(err)
	}
}

// Drain starts the node's shutdown.
func (s *Server) Drain(ctx context.Context) { s.node.Drain(ctx) }

// Failed is closed once the node has had too many panics.
func (s *Server) Failed() <-chan struct{} { return s.node.Failed() }

// Stop stops the node, if it runs.
func (s *Server) Stop() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	s.node.Drain(now)
	s.http.CloseClientConnections()
	s.http.Close()
	s.node.Close()
}

// NewUser adds a user with no server role.
func (s *Server) NewUser(t testing.TB, name string) *Client {
	t.Helper()
	return s.Operator.NewUser(t, name, boardlogv1.ServerRole_SERVER_ROLE_USER)
}

// As returns a client that calls this node as the given user.
func (s *Server) As(t testing.TB, user *Client) *Client {
	t.Helper()
	return Dial(t, s.URL, user.Token)
}
