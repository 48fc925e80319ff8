//go:build cluster

package chaos_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/boardlog/boardlog/e2e/cluster"
)

// fault is one kind of harm. It lasts between least and most, and then its victims are started if
// they have stopped.
type fault struct {
	name        string
	aim         func(*nemesis, context.Context) ([]*cluster.Node, error)
	harm        func(*nemesis, *cluster.Node) (lift func() error, err error)
	least, most time.Duration
}

var (
	fillAllDisks = fault{"fill every NATS server's disk", all(cluster.NATS), fillDisk, 2 * time.Second, 5 * time.Second}
	limitAllNATS = fault{"limit every NATS server's descriptors", all(cluster.NATS), limitDescriptors, 2 * time.Second, 6 * time.Second}

	// shortages leave a process running, without something that it needs.
	shortages = []fault{
		fillAllDisks,
		limitAllNATS,
		{"fill a NATS server's disk", (*nemesis).mostlyTheLeader, fillDisk, 2 * time.Second, 5 * time.Second},
		{"limit a NATS server's descriptors", (*nemesis).mostlyTheLeader, limitDescriptors, 2 * time.Second, 6 * time.Second},
		{"limit an API node's descriptors", oneOf((*cluster.Cluster).APIs), limitDescriptors, time.Second, 4 * time.Second},
	}

	// outages take a process away.
	outages = []fault{
		{"kill a boardlog node", oneOf(boardlogNodes), kill, 0, 2 * time.Second},
		{"pause a boardlog node", oneOf(boardlogNodes), pause, time.Second, 7 * time.Second},
		{"kill the JetStream leader", the((*cluster.Cluster).LogLeader), kill, 0, 2 * time.Second},
		{"kill the MongoDB primary", the((*cluster.Cluster).MongoPrimary), kill, 0, 2 * time.Second},
		// The others elect a leader in 4 to 9 seconds, and the old one learns of it later.
		{"partition NATS", (*nemesis).aimPartition, isolate, 4 * time.Second, 14 * time.Second},
		{"restart the next node", (*nemesis).nextInTurn, terminate, 0, time.Millisecond},
	}
)

// step is the faults that happen at once.
type step []fault

// pairsPerRound is how many of a round's shortages come together with an outage.
const pairsPerRound = 4

// deal returns steps with count faults in all, each kind once in every round. The first round opens
// with the shortages, and pairs the last of them, so that six faults show them all and a pair.
func deal(random *rand.Rand, count int) (dealt []step) {
	for first := true; count > 0; first = false {
		round := dealRound(random)
		if first {
			round = openingRound(random)
		}
		for _, next := range round {
			next = next[:min(len(next), count)]
			if len(next) > 0 {
				dealt, count = append(dealt, next), count-len(next)
			}
		}
	}
	return dealt
}

// dealOutages is like deal, but leaves out the shortages, which the first release does not survive.
func dealOutages(random *rand.Rand, count int) (dealt []step) {
	for len(dealt) < count {
		dealt = append(dealt, alone(shuffled(random, outages))...)
	}
	return dealt[:count]
}

func dealRound(random *rand.Rand) []step {
	short, out := shuffled(random, shortages), shuffled(random, outages)
	round := alone(slices.Concat(short[pairsPerRound:], out[pairsPerRound:]))
	for i := range pairsPerRound {
		round = append(round, step{short[i], out[i]})
	}
	return shuffled(random, round)
}

func openingRound(random *rand.Rand) []step {
	short, out := shuffled(random, shortages), shuffled(random, outages)
	return slices.Concat(alone(short[1:]), []step{{short[0], out[0]}}, alone(out[1:]))
}

func alone(faults []fault) (steps []step) {
	for _, f := range faults {
		steps = append(steps, step{f})
	}
	return steps
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

type aim = func(*nemesis, context.Context) ([]*cluster.Node, error)

func all(kind cluster.Kind) aim {
	return func(n *nemesis, _ context.Context) ([]*cluster.Node, error) { return n.cluster.Of(kind), nil }
}

func oneOf(nodes func(*cluster.Cluster) []*cluster.Node) aim {
	return func(n *nemesis, _ context.Context) ([]*cluster.Node, error) {
		return shuffled(n.random, nodes(n.cluster))[:1], nil
	}
}

func the(find func(*cluster.Cluster, context.Context) (*cluster.Node, error)) aim {
	return func(n *nemesis, ctx context.Context) ([]*cluster.Node, error) {
		node, err := find(n.cluster, ctx)
		return []*cluster.Node{node}, err
	}
}

func boardlogNodes(c *cluster.Cluster) []*cluster.Node { return c.Of(cluster.Boardlog) }

func (n *nemesis) mostlyTheLeader(ctx context.Context) ([]*cluster.Node, error) {
	victim, err := n.cluster.LogLeader(ctx)
	if other := shuffled(n.random, n.cluster.Of(cluster.NATS))[0]; n.random.IntN(2) == 0 {
		victim = other
	}
	return []*cluster.Node{victim}, err
}

// aimPartition also starts to question its victim, which needs a cluster that is still whole.
func (n *nemesis) aimPartition(ctx context.Context) ([]*cluster.Node, error) {
	victims, err := n.mostlyTheLeader(ctx)
	if err != nil {
		return nil, err
	}
	n.stopDoubting, err = n.work.doubt(ctx, victims[0])
	return victims, err
}

func (n *nemesis) nextInTurn(context.Context) ([]*cluster.Node, error) {
	if len(n.restarts) == 0 {
		n.restarts = slices.Concat(n.cluster.Of(cluster.NATS), n.cluster.Of(cluster.Boardlog), n.cluster.Of(cluster.Mongo))
	}
	victims := n.restarts[:1]
	n.restarts = n.restarts[1:]
	return victims, nil
}

func fillDisk(_ *nemesis, node *cluster.Node) (func() error, error) { return node.FillDisk() }

func limitDescriptors(_ *nemesis, node *cluster.Node) (func() error, error) {
	return node.LimitDescriptors()
}

func kill(_ *nemesis, node *cluster.Node) (func() error, error) {
	node.Kill()
	return infallible(), nil
}

func terminate(_ *nemesis, node *cluster.Node) (func() error, error) {
	return infallible(), node.Terminate()
}

func pause(_ *nemesis, node *cluster.Node) (func() error, error) {
	return infallible(node.Pause()), nil
}

func isolate(n *nemesis, node *cluster.Node) (func() error, error) {
	return infallible(n.cluster.Isolate(node), n.stopDoubting), nil
}

func infallible(actions ...func()) (lift func() error) {
	return func() error {
		for _, action := range actions {
			action()
		}
		return nil
	}
}
