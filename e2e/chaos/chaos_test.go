//go:build cluster

package chaos_test

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

var (
	faultCount = flag.Int("faults", 100, "how many faults to inflict")
	seedFlag   = flag.Uint64("seed", 0, "the seed of the faults and the load; 0 picks one")
	released   = flag.String("released", "", "the absolute path of a released binary, for two of the nodes to run")
)

// start keeps the nodes' logs if the test fails.
func start(t *testing.T, composeFile string) *cluster.Cluster {
	root, dir := servertest.Must(filepath.Abs("../..")), servertest.Must(os.MkdirTemp("", "boardlog-chaos-"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the nodes' logs are in", dir)
		} else {
			must(t, os.RemoveAll(dir))
		}
	})
	running, err := cluster.Start(t.Context(), cluster.Config{
		Root: root, Compose: filepath.Join(root, "docker", composeFile), Dir: dir, SmallDisks: true, Released: *released,
		WebhookAllow: "127.0.0.1",
	})
	must(t, err)
	t.Cleanup(running.Stop)
	operator := servertest.Dial(t, running.Operator.URL, running.Operator.Token)
	must(t, cluster.Await(t.Context(), "the documents are built", func(ctx context.Context) error {
		listed, err := operator.Admin.ListProjections(ctx, new(boardlogv1.ListProjectionsRequest))
		for _, projection := range listed.GetProjections() {
			if projection.GetLive() == nil {
				return fmt.Errorf("%s is not", projection.GetName())
			}
		}
		return err
	}))
	return running
}

func TestTheClusterKeepsItsPromises(t *testing.T) {
	seed := cmp.Or(*seedFlag, rand.Uint64N(1e9)+1)
	t.Log("seed", seed)
	running := start(t, "compose.cluster.yaml")
	work := startLoad(t, running.Operator.Token, seed, running.Operator.URL)
	work.awaitProgress()

	t.Run("a rolling restart fails no request", func(t *testing.T) { rollingRestart(t, running, work.dial(0, client.Config{})) })
	// The other tests start only now, because the rolling restart allows no call to time out on a busy machine.
	t.Parallel()

	harm := newNemesis(t, running, work, seed)
	var acting *consumers
	var copies *backups
	if *released == "" {
		acting = work.startConsumers()
		copies = harm.run(deal(harm.random, *faultCount))
	} else { // A released node has no subscriptions, and refuses a board with a rule.
		copies = harm.run(dealOutages(harm.random, *faultCount))
	}
	work.stop(testenv.Patience)
	work.awaitReadable()
	work.mustHold()
	if acting != nil {
		acting.mustHold(t)
	}
	mustBeSound(t, running)
	copies.mustBeWhole()
}

// rollingRestart makes each call once, so nothing hides a failure.
func rollingRestart(t *testing.T, running *cluster.Cluster, sdk *client.Client) {
	servertest.Dial(t, running.Operator.URL, running.Operator.Token).NewBoard(t, "rolling")
	round := func(ctx context.Context, card string) error {
		made, err := sdk.Board.Submit(ctx, servertest.Request("rolling", `{"createCard":{"cardId":%q,"listId":"todo","title":"A card"}}`, card))
		if err == nil {
			_, err = sdk.Replay.Replay(ctx, &boardlogv1.ReplayRequest{BoardId: "rolling", After: made.GetCursor()})
		}
		if err == nil {
			_, err = sdk.Query.GetCard(ctx, &boardlogv1.GetCardRequest{BoardId: "rolling", CardId: card, MinPosition: made.GetPosition()})
		}
		return err
	}

	restarted := make(chan struct{})
	go func() {
		defer close(restarted)
		for _, node := range running.Of(cluster.Boardlog) {
			if err := node.Restart(t.Context()); err != nil {
				t.Error(err)
			}
		}
	}()
	var callers sync.WaitGroup
	var rounds atomic.Int64
	for range 4 {
		callers.Go(func() {
			for {
				if err := round(t.Context(), fmt.Sprint("c", rounds.Add(1))); err != nil {
					t.Error(time.Now().Format(time.TimeOnly), err)
				}
				select {
				case <-restarted:
					return
				case <-time.After(pace):
				}
			}
		})
	}
	callers.Wait()
	t.Logf("%d calls during %d restarts", 3*rounds.Load(), len(running.Of(cluster.Boardlog)))
}

// misbehaviour matches whole words, because a random id can contain one of them.
var misbehaviour = regexp.MustCompile(`(?m)^.*\b(panic(s|ked)?|leak(s|ed)?|found a break|log was replaced)\b.*$`)

// mustBeSound fails unless the documents agree with the log, and no node has died or found fault.
func mustBeSound(t *testing.T, running *cluster.Cluster) {
	_, err := running.MongoPrimary(t.Context())
	must(t, err)
	output, err := running.Command(t.Context(), "verify").CombinedOutput()
	if lines := strings.Split(strings.TrimSpace(string(output)), "\n"); err == nil {
		t.Log("verify:", lines[len(lines)-1])
	} else {
		t.Errorf("verify: %v\n%s", err, output)
	}
	for _, node := range running.Nodes {
		if !node.Running() {
			t.Errorf("%s has ended by itself", node.Name)
		}
	}
	for _, node := range running.Of(cluster.Boardlog) {
		for _, line := range misbehaviour.FindAll(servertest.Must(os.ReadFile(node.LogFile())), 3) {
			t.Errorf("%s logged %.300s", node.Name, line)
		}
	}
}

func TestTheSingleNodeFileRuns(t *testing.T) {
	t.Parallel()
	running := start(t, "compose.yaml")
	work := startLoad(t, running.Operator.Token, 1, running.Operator.URL)
	work.awaitProgress()
	// With no replica to take over, only the watchdog can bring writes back.
	copies := newNemesis(t, running, work, 1).run([]step{{fillAllDisks}, {limitAllNATS}})
	if watchdogRestarts(running) == 0 {
		t.Error("NATS was never restarted, so no write can have failed")
	}
	work.stop(testenv.Patience)
	work.awaitReadable()
	work.mustHold()
	mustBeSound(t, running)
	copies.mustBeWhole()
}

// No build can turn the guard off, so a proxy before NATS spoils the header's name.
func TestTheCheckerFailsWithoutTheAppendGuard(t *testing.T) {
	t.Parallel()
	link, err := cluster.NewLink(strings.TrimPrefix(testenv.StartNATS(t).URL(), "nats://"), func(sent []byte) {
		if bytes.Contains(sent, []byte("boardlog.log.")) {
			time.Sleep(20 * time.Millisecond) // A slow network makes writers meet sooner.
			copy(sent, bytes.ReplaceAll(sent, []byte(jetstream.ExpectedLastSubjSeqHeader), []byte("X"+jetstream.ExpectedLastSubjSeqHeader[1:])))
		}
	})
	must(t, err)
	t.Cleanup(link.Close)
	quiet := servertest.With(func(config *services.Config) { config.Logger = slog.New(slog.DiscardHandler) })
	first := servertest.Start(t, servertest.WithNATS(link.Address()), quiet)
	work := startLoad(t, first.Operator.Token, 1, first.URL, first.Another(t).URL, first.Another(t).URL)
	work.awaitFork()
	work.stop(time.Second)
	work.watchers = nil // Some never catch up with a board that has forked.
	found := work.check()
	if len(found[notLinearizable]) == 0 || len(found[lost])+len(found[unreadable]) == 0 {
		t.Fatalf("the checker found only %q", found)
	}
	t.Logf("as it should, the checker found %q and %.150q", found[notLinearizable], append(found[lost], found[unreadable]...)[0])
}
