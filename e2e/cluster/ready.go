//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func (n *Node) ready(ctx context.Context) error {
	switch n.Kind {
	case Mongo:
		_, err := n.hello(ctx)
		return err
	case NATS:
		_, err := get(ctx, n.address("8222")+"/healthz")
		return err
	case HAProxy:
		return n.hasUp(ctx, n.cluster.APIs()...)
	}
	if _, err := get(ctx, n.address(apiPort)+"/readyz"); err != nil {
		return err
	}
	// Also run the Docker image's health check, which passes only once the connection file exists.
	if output, err := exec.CommandContext(ctx, n.program, "health", "--data", n.dataDir()).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	for _, proxy := range n.cluster.Of(HAProxy) {
		if proxy.Running() && slices.Contains(n.cluster.APIs(), n) {
			return proxy.hasUp(ctx, n)
		}
	}
	return nil
}

// hasUp returns an error unless this HAProxy considers all the given nodes up.
func (n *Node) hasUp(ctx context.Context, nodes ...*Node) error {
	stats, err := get(ctx, n.address("8404")+"/stats;csv")
	for _, node := range nodes {
		if err == nil && !regexp.MustCompile(`(?m)^api,`+node.Name+`,.*,UP,.*L7OK`).Match(stats) {
			err = fmt.Errorf("HAProxy has %s down", node.Name)
		}
	}
	return err
}

var prober = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address, nil)
	if err != nil {
		return nil, err
	}
	response, err := prober.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

type hello struct {
	Primary bool   `bson:"isWritablePrimary"`
	SetName string `bson:"setName"`
}

func (n *Node) hello(ctx context.Context) (answer hello, err error) {
	err = n.admin(ctx, bson.M{"hello": 1}, &answer)
	return answer, err
}

func (n *Node) admin(ctx context.Context, command bson.M, answer any) error {
	client, err := mongo.Connect(options.Client().SetHosts([]string{n.address(mongoPort)}).SetDirect(true))
	if err != nil {
		return err
	}
	return errors.Join(client.Database("admin").RunCommand(ctx, command).Decode(answer), client.Disconnect(ctx))
}

func (c *Cluster) initiateReplicaSet(ctx context.Context) error {
	nodes := c.Of(Mongo)
	if len(nodes) <= 1 {
		return nil
	}
	var members []bson.M
	for i, node := range nodes {
		members = append(members, bson.M{"_id": i + 1, "host": node.address(mongoPort)})
	}
	return Await(ctx, "the replica set is initiated", func(ctx context.Context) error {
		if answer, err := nodes[0].hello(ctx); err != nil || answer.SetName != "" {
			return err
		}
		return nodes[0].admin(ctx, bson.M{"replSetInitiate": bson.M{"_id": "boardlog", "members": members}}, new(bson.M))
	})
}

// MongoPrimary waits until the replica set has a primary.
func (c *Cluster) MongoPrimary(ctx context.Context) (primary *Node, err error) {
	err = Await(ctx, "MongoDB has a primary", func(ctx context.Context) error {
		for _, node := range c.Of(Mongo) {
			if answer, _ := node.hello(ctx); answer.Primary {
				primary = node
				return nil
			}
		}
		return errors.New("no member says that it is")
	})
	return primary, err
}

// LogLeader waits until the log has a leader, and its other replicas are current.
func (c *Cluster) LogLeader(ctx context.Context) (leader *Node, err error) {
	nodes := c.Of(NATS)
	// Retry the connection, because the watchdog may be restarting the NATS server.
	conn, err := nats.Connect(nodes[0].address(natsPort), nats.RetryOnFailedConnect(true))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	err = Await(ctx, "the log has a leader", func(ctx context.Context) error {
		stream, err := client.Stream(ctx, "BOARDLOG")
		if err != nil {
			return err
		}
		group := stream.CachedInfo().Cluster
		at := slices.IndexFunc(nodes, func(node *Node) bool { return node.Name == group.Leader })
		if at < 0 || slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current }) {
			return errors.New("it has none, or a replica is behind")
		}
		leader = nodes[at]
		return nil
	})
	return leader, err
}
