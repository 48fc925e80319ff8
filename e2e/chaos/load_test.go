//go:build cluster

// Package chaos_test is `make chaos`: it writes to and watches a real cluster while parts of it
// fail, and then checks every promise against what the clients saw.
package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// Writers set the title of one card on each register board. Several contend for the hot ones. The
// crowd's have one writer each, who all write at the same moment, so that nodes send their commits
// in shared batches. Movers carry a card each to and fro between two more, in atomic batches.
var (
	hot       = []string{"one", "two"}
	moveEnds  = []string{"left", "right"}
	crowd     = numbered("crowd", 30)
	watched   = slices.Concat(hot, moveEnds)
	registers = slices.Concat(hot, crowd)
	boards    = slices.Concat(watched, crowd)
)

const (
	writersPerHotBoard = 3
	// pace is a writer's mean pause, and crowdPace the crowd's.
	pace      = 150 * time.Millisecond
	crowdPace = time.Second
	// setUpEvents is where a board stands before the load.
	setUpEvents = 4
)

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// write is a request and its verdict. The SDK sends it again until there is one.
type write struct {
	writer         int
	request        *boardlogv1.SubmitRequest
	response       *boardlogv1.SubmitResponse
	err            error
	sent, answered time.Time
}

// load is the writers and watchers of one run.
type load struct {
	t        *testing.T
	urls     []string
	token    string
	ctx      context.Context
	stopping chan struct{}
	abandon  context.CancelFunc
	writers  sync.WaitGroup
	watchers []*watcher
	reader   *reader

	mu     sync.Mutex
	writes []write
	// lastSent is when each writer sent the last request that has a verdict.
	lastSent []time.Time
}

// startLoad spreads its clients over some URLs, and runs until stop.
func startLoad(t *testing.T, token string, seed uint64, urls ...string) *load {
	l := &load{t: t, urls: urls, token: token, ctx: t.Context(), stopping: make(chan struct{})}
	writing, abandon := context.WithCancel(l.ctx)
	l.abandon = abandon
	user := servertest.Dial(t, urls[0], token)
	var position string
	for _, board := range boards {
		position = user.Do(t, board, `{"createBoard":{"name":"A board"}}, {"createList":{"listId":"todo","name":"To do"}},
			{"createList":{"listId":"done","name":"Done"}}, {"createCard":{"cardId":%q,"listId":"todo","title":"start"}}`, board).GetPosition()
	}
	for i, board := range watched {
		l.watchers = append(l.watchers, l.watchFrames(board),
			l.watchThroughSDK(board, []client.Transport{client.WebSocket, client.SSE, client.LongPoll, client.Auto}[i]))
	}
	l.reader = l.keepReading(seed, position)
	targets := slices.Concat(slices.Repeat(hot, writersPerHotBoard), moveEnds, crowd)
	l.lastSent = make([]time.Time, len(targets))
	for i, board := range targets {
		random := rand.New(rand.NewPCG(seed, uint64(i)+1))
		next, pause := retitling(board, random), func() time.Duration { return time.Duration(random.Int64N(int64(2 * pace))) }
		if mover := slices.Index(moveEnds, board); mover >= 0 {
			next = moving(mover)
		} else if slices.Contains(crowd, board) {
			pause = func() time.Duration { return time.Until(time.Now().Truncate(crowdPace).Add(crowdPace)) }
		}
		outbox := servertest.Must(l.dial(i, client.Config{}).OpenOutbox(writing, nil))
		t.Cleanup(outbox.Close)
		l.writers.Go(func() { l.keepWriting(writing, i, outbox, pause, next) })
	}
	t.Cleanup(l.writers.Wait)
	return l
}

// dial returns a client that gives up on a frozen node, and tries again, sooner than by default.
func (l *load) dial(number int, config client.Config) *client.Client {
	config.URL, config.Token = l.urls[number%len(l.urls)], client.StaticToken(l.token)
	config.Timeout, config.MinBackoff, config.MaxBackoff = 3*time.Second, 50*time.Millisecond, 500*time.Millisecond
	sdk := servertest.Must(client.New(config))
	l.t.Cleanup(sdk.Close)
	return sdk
}

// plan gives a writer's next request, from its name and the last write.
type plan func(name string, last write) *boardlogv1.SubmitRequest

// retitling sets a title that no other request has. After a write that was accepted, it now and
// then does so only if nobody has written since.
func retitling(board string, random *rand.Rand) plan {
	return func(name string, last write) *boardlogv1.SubmitRequest {
		request := servertest.Request(board, `{"updateCard":{"cardId":%q,"title":%q}}`, board, name)
		if last.response != nil && random.IntN(3) == 0 {
			request.IfSeq = new(last.response.GetEvents()[0].GetSeq())
		}
		return request
	}
}

func moving(mover int) plan {
	at := mover
	return func(string, write) *boardlogv1.SubmitRequest {
		at = 1 - at
		return servertest.Request(moveEnds[1-at], `{"moveCardToBoard":{"cardId":%q,"toBoardId":%q,"listId":"todo"}}`, moveEnds[mover], moveEnds[at])
	}
}

func (l *load) keepWriting(ctx context.Context, writer int, outbox *client.Outbox, pause func() time.Duration, next plan) {
	var last write
	for count := 0; ; count++ {
		select {
		case <-time.After(pause()):
		case <-l.stopping:
			return
		case <-ctx.Done():
			return
		}
		name := fmt.Sprintf("w%d-%d", writer, count)
		last = write{writer: writer, request: next(name, last), sent: time.Now()}
		last.request.RequestId = name
		entry, err := outbox.AddRequest(last.request)
		if last.err = err; err == nil {
			last.response, last.err = entry.Wait(ctx)
		}
		last.answered = time.Now()
		l.mu.Lock()
		l.writes, l.lastSent[writer] = append(l.writes, last), last.sent
		l.mu.Unlock()
	}
}

// answered returns the writes that have had a verdict so far.
func (l *load) answered() []write {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.writes)
}

func (w write) mismatched() bool { return api.RefusalOf(w.err).GetReason() == refusal.SeqMismatch }

// awaitProgress waits until every writer has had a verdict on a request sent after this call.
func (l *load) awaitProgress() {
	l.t.Helper()
	since := time.Now()
	must(l.t, cluster.Await(l.ctx, "every writer gets through", func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for writer, sent := range l.lastSent {
			if sent.Before(since) {
				return fmt.Errorf("writer %d is stuck", writer)
			}
		}
		return nil
	}))
}

// stop waits a while for the last verdicts. A request that has none by then counts as refused.
func (l *load) stop(patience time.Duration) {
	defer time.AfterFunc(patience, l.abandon).Stop()
	close(l.stopping)
	l.writers.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaitReadable waits until the nodes have all got over the last fault.
func (l *load) awaitReadable() {
	l.t.Helper()
	sdk := l.dial(0, client.Config{})
	must(l.t, cluster.Await(l.ctx, "every node answers", func(ctx context.Context) (err error) {
		for range 10 {
			_, failed := sdk.Replay.GetCursors(ctx, &boardlogv1.GetCursorsRequest{BoardIds: boards})
			err = errors.Join(err, failed)
		}
		return err
	}))
}

// awaitFork waits until two accepted writes to a register have one seq.
func (l *load) awaitFork() {
	l.t.Helper()
	must(l.t, cluster.Await(l.ctx, "a history forks", func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		taken := map[string]bool{}
		for _, w := range l.writes {
			if board := w.request.GetBoardId(); w.err == nil && slices.Contains(registers, board) {
				place := fmt.Sprint(board, w.response.GetEvents()[0].GetSeq())
				if taken[place] {
					return nil
				}
				taken[place] = true
			}
		}
		return errors.New("none has")
	}))
}
