//go:build cluster

package chaos_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/boardlog/boardlog/e2e/cluster"
)

// nemesis harms one node at a time. Its seed fixes the faults' order and lengths; which node leads
// is up to the cluster.
type nemesis struct {
	cluster *cluster.Cluster
	work    *load
	random  *rand.Rand
	// restarts are the nodes whose turn is yet to come.
	restarts []*cluster.Node
}

// fault finds its victim, harms it, and returns once it runs again.
type fault struct {
	name    string
	inflict func(*nemesis, context.Context) (*cluster.Node, error)
}

var faults = []fault{
	{"kill a boardlog node", func(n *nemesis, ctx context.Context) (*cluster.Node, error) {
		return n.kill(ctx, n.pick(n.cluster.Of(cluster.Boardlog)), nil)
	}},
	{"pause a boardlog node", func(n *nemesis, _ context.Context) (*cluster.Node, error) {
		victim := n.pick(n.cluster.Of(cluster.Boardlog))
		defer victim.Pause()()
		n.hold(time.Second, 7*time.Second)
		return victim, nil
	}},
	{"kill the JetStream leader", func(n *nemesis, ctx context.Context) (*cluster.Node, error) {
		leader, err := n.cluster.LogLeader(ctx)
		return n.kill(ctx, leader, err)
	}},
	{"kill the MongoDB primary", func(n *nemesis, ctx context.Context) (*cluster.Node, error) {
		primary, err := n.cluster.MongoPrimary(ctx)
		return n.kill(ctx, primary, err)
	}},
	{"partition NATS", func(n *nemesis, ctx context.Context) (*cluster.Node, error) {
		victim, err := n.cluster.LogLeader(ctx)
		if err != nil {
			return nil, err
		}
		if other := n.pick(n.cluster.Of(cluster.NATS)); n.random.IntN(2) == 0 {
			victim = other
		}
		stop, err := n.work.doubt(ctx, victim)
		if err != nil {
			return nil, err
		}
		defer stop()
		defer n.cluster.Isolate(victim)()
		// The others elect a leader in 4 to 9 seconds, and the old one learns of it later.
		n.hold(4*time.Second, 14*time.Second)
		return victim, nil
	}},
	{"restart the next node", func(n *nemesis, ctx context.Context) (*cluster.Node, error) {
		if len(n.restarts) == 0 {
			n.restarts = slices.Concat(n.cluster.Of(cluster.NATS), n.cluster.Of(cluster.Boardlog), n.cluster.Of(cluster.Mongo))
		}
		victim := n.restarts[0]
		n.restarts = n.restarts[1:]
		return victim, victim.Restart(ctx)
	}},
}

// deal returns count faults, each kind once in every round.
func (n *nemesis) deal(count int) (dealt []fault) {
	for len(dealt) < count {
		for _, i := range n.random.Perm(len(faults)) {
			dealt = append(dealt, faults[i])
		}
	}
	return dealt[:count]
}

func (n *nemesis) pick(nodes []*cluster.Node) *cluster.Node { return nodes[n.random.IntN(len(nodes))] }

func (n *nemesis) hold(least, most time.Duration) {
	time.Sleep(least + time.Duration(n.random.Int64N(int64(most-least))))
}

func (n *nemesis) kill(ctx context.Context, victim *cluster.Node, notFound error) (*cluster.Node, error) {
	if notFound != nil {
		return nil, notFound
	}
	victim.Kill()
	n.hold(0, 2*time.Second)
	return victim, victim.Start(ctx)
}
