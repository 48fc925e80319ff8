package testenv

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// Patience is the timeout for each wait in a test. A passing test never reaches it.
const Patience = time.Minute

// NATS is a NATS server on loopback that a test can stop and start.
type NATS struct {
	t       testing.TB
	options *server.Options
	server  *server.Server
}

// StartNATS starts a server with JetStream. The functions in changes can modify its options first.
func StartNATS(t testing.TB, changes ...func(*server.Options)) *NATS {
	t.Helper()
	nats := &NATS{t: t, options: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, MaxPayload: 2 * natsconn.MinPayload,
	}}
	for _, change := range changes {
		change(nats.options)
	}
	t.Cleanup(nats.Stop)
	nats.Start()
	return nats
}

// URL returns the server's address, which stays the same across restarts.
func (n *NATS) URL() string { return fmt.Sprintf("nats://127.0.0.1:%d", n.options.Port) }

// Start starts a stopped server again, on the same port and files.
func (n *NATS) Start() {
	n.t.Helper()
	var err error
	if n.server, err = server.NewServer(n.options.Clone()); err != nil {
		n.t.Fatal(err)
	}
	n.server.Start()
	if !n.server.ReadyForConnections(Patience) {
		n.t.Fatal("NATS did not start")
	}
	if address, ok := n.server.Addr().(*net.TCPAddr); ok && n.options.Port == server.RANDOM_PORT {
		n.options.Port = address.Port
	}
}

// Stop stops the server, if it runs.
func (n *NATS) Stop() {
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
		n.server = nil
	}
}

// Wipe makes a stopped server lose its data: it will start again with an empty store directory.
func (n *NATS) Wipe() { n.options.StoreDir = n.t.TempDir() }

// StartCluster starts three servers, and returns their URLs once the cluster is ready to create streams.
func StartCluster(t testing.TB) string {
	t.Helper()
	ports := []int{FreePort(t), FreePort(t), FreePort(t)}
	var routes []*url.URL
	for _, port := range ports {
		routes = append(routes, &url.URL{Scheme: "nats", Host: fmt.Sprintf("127.0.0.1:%d", port)})
	}
	var nodes []*NATS
	var urls []string
	for i, port := range ports {
		node := StartNATS(t, func(options *server.Options) {
			options.ServerName, options.Routes = fmt.Sprint("n", i), routes
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		})
		nodes, urls = append(nodes, node), append(urls, node.URL())
	}
	Eventually(t, "the cluster has a leader that knows every peer", func() bool {
		for _, node := range nodes {
			if len(node.server.JetStreamClusterPeers()) == len(nodes) {
				return true
			}
		}
		return false
	})
	return strings.Join(urls, ",")
}

// Eventually polls until holds returns true, and fails the test after Patience. Use it only when there is no
// signal to wait on.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for !holds() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
