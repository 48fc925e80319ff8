//go:build cluster

package chaos_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// nemesis harms a cluster, one step at a time. Its seed fixes the faults' order and lengths; which
// node leads is up to the cluster.
type nemesis struct {
	t       *testing.T
	cluster *cluster.Cluster
	work    *load
	random  *rand.Rand
	// restarts are the nodes whose turn is yet to come.
	restarts []*cluster.Node
	// stopDoubting belongs to the partition under way.
	stopDoubting func()
}

func newNemesis(t *testing.T, running *cluster.Cluster, work *load, seed uint64) *nemesis {
	return &nemesis{t: t, cluster: running, work: work, random: rand.New(rand.NewPCG(seed, 0))}
}

// run inflicts the steps, and logs the counts. It returns the backups that it took meanwhile.
func (n *nemesis) run(steps []step) *backups {
	n.t.Log("a full disk is", n.cluster.HowDisksFill())
	copies := &backups{t: n.t, work: n.work, sdk: n.work.dial(0, client.Config{})}
	defer copies.wait()
	counts, faults := map[string]int{}, 0
	for _, next := range steps {
		began := time.Now()
		what := n.inflict(next, copies.offer)
		for _, f := range next {
			counts[f.name]++
		}
		faults += len(next)
		n.t.Logf("%s fault %d: %s; over in %.1f s", began.Format(time.TimeOnly), faults, what, time.Since(began).Seconds())
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		n.t.Logf("%4d times: %s", counts[name], name)
	}
	n.t.Logf("%d faults, with two at once %d times; watchdogs restarted NATS %d times", faults, faults-len(steps), watchdogRestarts(n.cluster))
	copies.finish()
	return copies
}

// inflict returns once the faults are lifted, their victims are ready, and every writer has got through.
func (n *nemesis) inflict(faults step, meanwhile func()) (what string) {
	victims := make([][]*cluster.Node, len(faults))
	var descriptions []string
	var length time.Duration
	for i, f := range faults {
		var err error
		victims[i], err = f.aim(n, n.t.Context())
		must(n.t, err)
		descriptions = append(descriptions, fmt.Sprintf("%s (%s)", f.name, names(victims[i])))
		length = max(length, f.least+time.Duration(n.random.Int64N(int64(f.most-f.least))))
	}
	what = strings.Join(descriptions, " and ")
	over := false
	defer func() {
		if !over {
			n.t.Log("the last fault was:", what)
		}
	}()

	var lifts []func() error
	for i, f := range faults {
		for _, victim := range victims[i] {
			lift, err := f.harm(n, victim)
			must(n.t, err)
			lifts = append(lifts, lift)
		}
	}
	// Only these may be started again. Any other must recover by itself.
	stopped := slices.DeleteFunc(slices.Concat(victims...), (*cluster.Node).Running)
	time.Sleep(length / 2)
	meanwhile()
	time.Sleep(length / 2)
	for _, lift := range lifts {
		must(n.t, lift())
	}
	for _, node := range stopped {
		must(n.t, node.Start(n.t.Context()))
	}
	n.work.awaitProgress()
	for _, node := range slices.Concat(victims...) {
		must(n.t, node.AwaitReady(n.t.Context()))
	}
	over = true
	return what
}

func names(nodes []*cluster.Node) string {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return strings.Join(names, ", ")
}

func watchdogRestarts(running *cluster.Cluster) (count int) {
	for _, node := range running.Of(cluster.NATS) {
		count += bytes.Count(servertest.Must(os.ReadFile(node.LogFile())), []byte("watchdog:"))
	}
	return count
}
