package eventlog_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

// site is a log with some boards. Its own Log has no index, so it reads only JetStream.
type site struct {
	t      *testing.T
	conn   *natsconn.Conn
	plain  *eventlog.Log
	heads  map[eventlog.Key]eventlog.Mark
	random *rand.Rand
}

func newSite(t *testing.T, dir string, seed uint64) *site {
	conn := testenv.Connect(t, natsconn.Config{Dir: dir})
	return &site{
		t: t, conn: conn, plain: must(eventlog.Open(t.Context(), conn, slog.New(slog.DiscardHandler))),
		heads: map[eventlog.Key]eventlog.Mark{}, random: rand.New(rand.NewPCG(seed, seed)),
	}
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// write appends commits of one to three events, each to one of a few boards.
func (s *site) write(count int) {
	commits := make([]*eventlog.Commit, count)
	for i := range commits {
		key := eventlog.Board(fmt.Sprint("b", s.random.IntN(1+s.random.IntN(5))))
		commits[i] = commitAfter(key, s.heads[key], 1+s.random.IntN(3))
		s.heads[key] = commits[i].Mark
	}
	s.check(s.plain.Append(s.t.Context(), commits...))
	for _, commit := range commits {
		s.heads[commit.Key] = commit.Mark
	}
}

func (s *site) append(key eventlog.Key, kind string, changes ...*boardlogv1.Change) {
	event := commitAfter(key, s.heads[key], 1).Events[0]
	event.Type, event.Changes = kind, changes
	commit := must(eventlog.NewCommit(key, s.heads[key], []*boardlogv1.Event{event}, nil))
	s.check(s.plain.Append(s.t.Context(), commit))
	s.heads[key] = commit.Mark
}

func (s *site) purge(key eventlog.Key) {
	s.append(key, api.EventBoardPurged)
	s.check(s.plain.Purge(s.t.Context(), key, s.heads[key]))
}

// node is a Log with an index, whose Indexer runs only when a test says so.
type node struct {
	*eventlog.Log
	site    *site
	feed    *eventlog.Feed
	indexer *eventlog.Indexer
	stop    func()
}

func (s *site) start(indexDir string) *node {
	ctx, cancel := context.WithCancel(s.t.Context())
	n := &node{Log: must(eventlog.Open(ctx, s.conn, slog.New(slog.DiscardHandler))), site: s}
	n.feed = must(n.Follow(ctx))
	n.indexer = n.OpenIndex(ctx, n.feed, eventlog.IndexConfig{Dir: indexDir})
	var feeding sync.WaitGroup
	feeding.Go(func() { n.feed.Run(ctx) })
	n.stop = sync.OnceFunc(func() {
		cancel()
		feeding.Wait()
		n.indexer.Close()
	})
	s.t.Cleanup(n.stop)
	return n
}

// runUntil runs the Indexer until it has caught up, and done is true.
func (n *node) runUntil(done func() bool) *node {
	t := n.site.t
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { n.indexer.Run(ctx) })
	defer running.Wait()
	defer cancel()
	end := must(n.End(ctx))
	testenv.Eventually(t, "the index is up to date", func() bool { return n.feed.Reading() == end && n.indexer.Behind() == 0 && done() })
	return n
}

func (n *node) catchUp() *node { return n.runUntil(func() bool { return true }) }

func (n *node) hasSnapshot(key eventlog.Key) bool {
	content, _ := n.LoadLocalSnapshot(key)
	return content != nil
}

func describe(commit *eventlog.Commit, err error) string {
	if commit == nil || err != nil {
		return fmt.Sprint("nothing: ", refusal.ReasonOf(err))
	}
	var events []byte
	for _, event := range must(commit.Encoded()) {
		events = append(events, must(proto.Marshal(must(event.Decode())))...)
	}
	return fmt.Sprintf("%v %d %s %t %x\n", commit.Mark, commit.First, commit.Prev, commit.Purged, events)
}

// answers makes every kind of read of a board, at points that depend on a seed.
func answers(ctx context.Context, log *eventlog.Log, key eventlog.Key, head eventlog.Mark, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	seq := 1 + random.Uint64N(head.Seq)
	text := describe(log.HeadSince(ctx, key, eventlog.Mark{}))
	located, err := log.Locate(ctx, key, head, seq)
	text += describe(located, err)
	for _, after := range []*eventlog.Commit{{}, located} {
		if after == nil {
			continue
		}
		for commit, err := range log.Read(ctx, key, after.Mark, head) {
			text += describe(commit, err)
		}
	}
	for commit, err := range log.ReadEncoded(ctx, key, head, seq, seq+random.Uint64N(head.Seq-seq+1)) {
		text += describe(commit, err)
	}
	at, err := log.SeqAt(ctx, key, head, epoch.Add(time.Duration(random.Uint64N(head.Seq+2))*time.Second))
	return text + fmt.Sprint(at, refusal.ReasonOf(err)) + describe(log.CommitAt(ctx, key, 1+random.Uint64N(head.StreamSeq)))
}

func (n *node) agrees() *node {
	s := n.site
	s.t.Helper()
	for key, head := range s.heads {
		seed := s.random.Uint64()
		got, want := answers(s.t.Context(), n.Log, key, head, seed), answers(s.t.Context(), s.plain, key, head, seed)
		if got != want {
			s.t.Fatalf("of %s, the index gives\n%s\nand JetStream\n%s", key, got, want)
		}
	}
	return n
}

func TestEveryReadThroughTheIndexEqualsAReadOfJetStream(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, t.TempDir(), 1), t.TempDir()
	n := s.start(dir)
	for round := range 16 {
		s.write(1 + s.random.IntN(12))
		n.agrees()
		switch s.random.IntN(4) {
		case 0:
			n.stop()
			n = s.start(dir)
		case 1:
			doomed := eventlog.Board(fmt.Sprint("doomed", round))
			for range 1 + s.random.IntN(2) {
				s.append(doomed, api.EventCardCreated)
			}
			n.catchUp()
			s.purge(doomed)
			if head := must(n.HeadSince(t.Context(), doomed, eventlog.Mark{})); !head.Purged {
				t.Fatalf("the head of a purged board is %v", head.Mark)
			}
			n.catchUp()
		case 2:
			n.catchUp()
		}
		n.agrees()
	}
}

func TestAnIndexedBoardIsReadWithoutJetStream(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, t.TempDir(), 2), t.TempDir()
	s.write(60)
	s.start(dir).catchUp().stop()
	n, key := s.start(dir), eventlog.Board("b0")
	head := s.heads[key]
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	// No request to NATS succeeds with a context that has ended.
	located := must(n.Locate(ended, key, head, head.Seq/2))
	must(n.CommitAt(ended, key, located.StreamSeq))
	if seq := must(n.SeqAt(ended, key, head, epoch.Add(5*time.Second))); seq != 5 {
		t.Errorf("got event %d", seq)
	}
	if got := must(n.HeadSince(t.Context(), key, eventlog.Mark{})); got.HistoryBytes == 0 || got.Tag != head.Tag {
		t.Errorf("the head did not come from the index: %+v", got)
	}
	n.LimitColdReads(0)
	if events, err := readAll(t, n.Log, key, eventlog.Mark{Seq: head.Seq}); err != nil || uint64(events) != head.Seq {
		t.Errorf("got %d events, and %v", events, err)
	}
}

func eachFile(dir, pattern string, change func(content []byte) []byte) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "pebble", pattern))) {
		if err := os.WriteFile(path, change(must(os.ReadFile(path))), 0o600); err != nil {
			panic(err)
		}
	}
}

func TestHarmToTheIndexChangesOnlySpeed(t *testing.T) {
	t.Parallel()
	s := newSite(t, t.TempDir(), 3)
	s.write(40)
	halve := func(content []byte) []byte { return content[:len(content)/2] }
	for name, harm := range map[string]func(dir string){
		"deleted":            func(dir string) { s.check(os.RemoveAll(dir)) },
		"tables cut short":   func(dir string) { eachFile(dir, "*.sst", halve) },
		"manifest cut short": func(dir string) { eachFile(dir, "MANIFEST-*", halve) },
		"a table deleted":    func(dir string) { s.check(os.Remove(must(filepath.Glob(filepath.Join(dir, "pebble", "*.sst")))[0])) },
		"a bit flipped": func(dir string) {
			eachFile(dir, "*.sst", func(content []byte) []byte { content[100] ^= 1; return content })
		},
		"of another log": func(dir string) {
			other := newSite(t, t.TempDir(), 3)
			other.write(40)
			s.check(os.RemoveAll(dir))
			other.start(dir).catchUp().stop()
		},
	} {
		t.Log(name)
		dir := t.TempDir()
		s.start(dir).catchUp().stop()
		harm(dir)
		n := s.start(dir).agrees()
		n.runUntil(func() bool {
			return must(n.HeadSince(t.Context(), eventlog.Board("b0"), eventlog.Mark{})).HistoryBytes > 0
		}).agrees().stop()
	}
}

func TestAnIndexOfAForkOfTheLogIsNotBelieved(t *testing.T) {
	t.Parallel()
	original, fork, dir := t.TempDir(), t.TempDir(), t.TempDir()
	first := newSite(t, original, 4)
	first.write(20)
	first.conn.Close()
	first.check(os.CopyFS(fork, os.DirFS(original)))
	// Both copies get commits of the same shape, so only the tags tell them apart.
	for _, place := range []string{original, fork} {
		s := newSite(t, place, 5)
		s.heads = maps.Clone(first.heads)
		s.write(20)
		s.start(dir).agrees().catchUp().agrees().stop()
	}
}

func TestTheIndexDoesNotHideACommitThatTheLogHasLost(t *testing.T) {
	t.Parallel()
	s, key := newSite(t, t.TempDir(), 6), eventlog.Board("b0")
	s.write(40)
	n := s.start(t.TempDir()).catchUp()
	lost := must(n.Locate(t.Context(), key, s.heads[key], 5))
	s.check(must(s.conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), lost.StreamSeq))
	n.agrees()
	s.write(5)
	n.catchUp().agrees()
	if _, err := readAll(t, n.Log, key, s.heads[key]); refusal.ReasonOf(err) != refusal.Quarantined {
		t.Errorf("got %v", err)
	}
}

func holds(dir, text string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // A compaction may have removed the file.
		found = found || bytes.Contains(content, []byte(text))
		return nil
	})
	return found
}

func TestErasuresReachTheIndexOfANodeThatWasOffline(t *testing.T) {
	t.Parallel()
	// The texts repeat nothing, so compression leaves them readable.
	const redacted, purged, kept = "qzWk7Jx2VbN9", "Hm4Ys8PdLc6T", "Gf3Ru5AeXo1K"
	s, dir := newSite(t, t.TempDir(), 7), t.TempDir()
	titled := func(id, title string) *boardlogv1.Change {
		card := &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: title}}
		return &boardlogv1.Change{Key: api.CardKey(id), After: &boardlogv1.Record{Key: api.CardKey(id), Value: card}}
	}
	s.append(two, api.EventCardCreated, titled("c", purged))
	s.append(one, api.EventCardCreated, titled("c", redacted), titled("c2", kept))
	before, n := maps.Clone(s.heads), s.start(dir)
	saveSnapshots := func() {
		n.SaveLocalSnapshot(one, before[one], 0, []byte(redacted))
		n.SaveLocalSnapshot(two, before[two], 0, []byte(purged))
	}
	saveSnapshots()
	n.runUntil(func() bool { return n.hasSnapshot(one) && n.hasSnapshot(two) }).stop()
	if !holds(dir, redacted) || !holds(dir, purged) {
		t.Fatal("the test cannot see the texts")
	}

	note := &boardlogv1.Record{
		Key: api.RedactionKey(api.CardKey("c")), Value: &boardlogv1.Record_Redaction{Redaction: &boardlogv1.Redaction{Seq: 2}},
	}
	s.append(one, api.EventRecordRedacted, &boardlogv1.Change{Key: note.GetKey(), After: note})
	s.purge(two)
	isErased := func() bool { return !holds(dir, redacted) && !holds(dir, purged) }
	s.start(dir).runUntil(isErased).stop()

	// Snapshots from before the erasures may still be on their way.
	n, other := s.start(dir), eventlog.Board("other")
	s.append(other, api.EventCardCreated)
	n.catchUp()
	saveSnapshots()
	n.SaveLocalSnapshot(other, s.heads[other], 0, []byte(kept))
	n.runUntil(func() bool { return n.hasSnapshot(other) }).stop()
	if !isErased() {
		t.Error("a late snapshot brought the text back")
	}
	n = s.start(dir)
	n.LimitColdReads(0)
	changes := must(n.Locate(t.Context(), one, s.heads[one], 1)).Events[0].GetChanges()
	if changes[0].GetAfter().GetCard().GetTitle() != "" || changes[1].GetAfter().GetCard().GetTitle() != kept {
		t.Errorf("the index holds %v", changes)
	}
}

func TestOnlyALargeJobWaitsForTheIndexToFill(t *testing.T) {
	t.Parallel()
	s := newSite(t, t.TempDir(), 8)
	for range 5 {
		s.write(eventlog.MaxBatch)
	}
	n := s.start(t.TempDir())
	if !n.AwaitIndex(t.Context(), 10) || n.AwaitIndex(t.Context(), 5000) {
		t.Error("a small job waited, or a large one did not")
	}
	if !n.catchUp().AwaitIndex(t.Context(), 5000) {
		t.Error("a job waited for an index that is up to date")
	}
}

func TestAPurgeOfTheLastIndexedCommitDoesNotCostTheIndex(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, t.TempDir(), 9), t.TempDir()
	s.write(20)
	s.append(two, api.EventCardCreated)
	s.append(two, api.EventCardCreated)
	s.start(dir).catchUp().stop()
	s.purge(two)
	n := s.start(dir)
	if must(n.HeadSince(t.Context(), eventlog.Board("b0"), eventlog.Mark{})).HistoryBytes == 0 {
		t.Error("the index was discarded")
	}
	n.agrees().catchUp().agrees()
}

func TestCommitsThatComeBackReachTheIndex(t *testing.T) {
	t.Parallel()
	const secret = "qzWk7Jx2VbN9"
	for _, stillCounted := range []bool{false, true} {
		whole, harmed, dir := t.TempDir(), t.TempDir(), t.TempDir()
		s := newSite(t, whole, 10)
		s.append(one, api.EventCardCreated, &boardlogv1.Change{Key: secret})
		s.append(one, api.EventBoardPurged, &boardlogv1.Change{Key: "the tombstone"})
		s.append(two, api.EventCardCreated)
		s.conn.Close()
		s.check(os.CopyFS(harmed, os.DirFS(whole)))
		if stillCounted {
			testenv.FilesOf(harmed, "BOARDLOG").FlipBit(t, "the tombstone")
		}
		s = newSite(t, harmed, 10)
		if !stillCounted {
			s.check(must(s.conn.JetStream.Stream(t.Context(), "BOARDLOG")).DeleteMsg(t.Context(), 2))
		}
		s.start(dir).catchUp().stop()
		if !holds(dir, secret) {
			t.Fatal("the index did not miss the tombstone")
		}
		n := newSite(t, whole, 10).start(dir)
		if stillCounted {
			n.CheckIndexed(one, 2)
		}
		n.runUntil(func() bool { return !holds(dir, secret) })
	}
}

func TestVoidSnapshotsStayVoidAfterARestart(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, t.TempDir(), 11), t.TempDir()
	s.append(one, api.EventCardCreated)
	s.append(two, api.EventCardCreated)
	n := s.start(dir).catchUp()
	n.SaveLocalSnapshot(one, s.heads[one], n.LocalSnapshotEra(), []byte("wrong"))
	n.runUntil(func() bool { return n.hasSnapshot(one) })
	n.VoidLocalSnapshots()
	n.SaveLocalSnapshot(two, s.heads[two], n.LocalSnapshotEra(), []byte("right"))
	n.runUntil(func() bool { return n.hasSnapshot(two) }).stop()
	if n = s.start(dir); n.hasSnapshot(one) || !n.hasSnapshot(two) {
		t.Errorf("the old snapshot is there: %t; the new one: %t", n.hasSnapshot(one), n.hasSnapshot(two))
	}
}
