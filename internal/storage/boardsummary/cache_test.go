package boardsummary_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/boardsummary"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// model appends to one board, and tracks what its view must be.
type model struct {
	key eventlog.Key
	boardcache.View
}

func newModel(id any) *model {
	return &model{key: eventlog.Board(fmt.Sprint(id)), View: boardcache.View{State: board.Empty()}}
}

func (m *model) append(t *testing.T, log *eventlog.Log, kind string, changes ...*boardlogv1.Change) {
	t.Helper()
	event := &boardlogv1.Event{Seq: m.Head.Seq + 1, Type: kind, Time: timestamppb.Now(), Changes: changes}
	commit, err := eventlog.NewCommit(m.key, m.Head, []*boardlogv1.Event{event}, nil)
	if err == nil {
		err = log.Append(t.Context(), commit)
	}
	if err != nil {
		t.Fatal(err)
	}
	m.View = boardcache.View{State: m.State.Apply(event), Head: commit.Mark, Purged: commit.Purged}
	if m.Purged {
		m.State = board.Empty()
	}
}

func (m *model) check(t *testing.T, source boardcache.Source) {
	t.Helper()
	got, err := source(t.Context(), m.key)
	if err != nil {
		t.Fatal(err)
	}
	want := slices.DeleteFunc(slices.Collect(m.State.WithPrefix("")), func(record *boardlogv1.Record) bool {
		return strings.HasPrefix(record.GetKey(), "cards/")
	})
	records := slices.Collect(got.State.WithPrefix(""))
	if !slices.EqualFunc(records, want, func(a, b *boardlogv1.Record) bool { return proto.Equal(a, b) }) ||
		got.Head.Position() != m.Head.Position() || got.Purged != m.Purged {
		t.Fatalf("%s is %v at %v, and should be %v at %v", m.key, records, got.Head, want, m.Head)
	}
}

func put(record *boardlogv1.Record) *boardlogv1.Change {
	return &boardlogv1.Change{Key: record.GetKey(), After: record}
}

func card(title any) *boardlogv1.Change {
	return put(&boardlogv1.Record{
		Key: api.CardKey("c"), Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{Title: fmt.Sprint(title)}},
	})
}

func randomChange(random *rand.Rand, seq uint64) *boardlogv1.Change {
	member := api.MemberKey(fmt.Sprint("usr_", random.IntN(2)))
	return []*boardlogv1.Change{
		card(seq), card(seq),
		{Key: member},
		put(&boardlogv1.Record{Key: member, Value: &boardlogv1.Record_Member{
			Member: &boardlogv1.Member{Role: boardlogv1.Role(1 + random.IntN(4))},
		}}),
		put(&boardlogv1.Record{Key: api.BoardKey, Value: &boardlogv1.Record_Board{
			Board: &boardlogv1.Board{WorkspaceId: fmt.Sprint(seq)},
		}}),
		put(&boardlogv1.Record{Key: api.RedactionKey("cards/c"), Value: &boardlogv1.Record_Redaction{
			Redaction: &boardlogv1.Redaction{Seq: seq},
		}}),
	}[random.IntN(6)]
}

func TestASummaryFollowsEveryCommitWhileOthersLoadIt(t *testing.T) {
	env, random := testenv.Log(t), rand.New(rand.NewPCG(1, 1))
	models := []*model{newModel(0), newModel(1)}
	for step := range 150 {
		m := models[random.IntN(len(models))]
		var loading sync.WaitGroup
		loading.Go(func() {
			if step%3 == 0 {
				env.Summaries.Reset()
				env.Boards.Reset()
			}
			if _, err := env.Summaries.Cached(t.Context(), m.key); err != nil {
				t.Error(err)
			}
		})
		m.append(t, env.Log, api.EventCardUpdated, randomChange(random, m.Head.Seq+1))
		loading.Wait()
		m.check(t, env.Summaries.AsOf(t.Context(), m.Head.StreamSeq))
	}
	models[0].check(t, env.Summaries.Current)
	models[0].append(t, env.Log, api.EventBoardPurged)
	models[0].check(t, env.Summaries.AsOf(t.Context(), models[0].Head.StreamSeq))
}

func TestASummaryIsCurrentWhileTheFeedIsStalled(t *testing.T) {
	env, random, m := testenv.Log(t), rand.New(rand.NewPCG(2, 2)), newModel("b")
	stalled, err := env.Log.Follow(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	summaries := boardsummary.New(env.Log, stalled, env.Boards)
	for range 10 {
		m.check(t, summaries.Current)
		m.append(t, env.Log, api.EventCardUpdated, randomChange(random, m.Head.Seq+1))
	}
	m.check(t, summaries.AsOf(t.Context(), m.Head.StreamSeq))
}

func TestOtherEditsLoadNoBoardAndTheCacheKeepsToItsSize(t *testing.T) {
	const limit = 3000
	env := testenv.Log(t)
	env.Summaries.Limit(limit)
	for id := range 10 {
		m := newModel(id)
		for edit := range 2 {
			m.append(t, env.Log, api.EventCardUpdated, card(edit))
			if _, err := env.Feed.Wait(t.Context(), m.Head.StreamSeq-1); err != nil {
				t.Fatal(err)
			}
			env.Boards.Reset()
			m.check(t, env.Summaries.Cached)
			m.check(t, env.Summaries.Current)
			if loaded := env.Boards.Bytes() > 0; loaded != (edit == 0) {
				t.Fatalf("after edit %d, the board was loaded: %v", edit, loaded)
			}
		}
	}
	if entries, bytes := env.Summaries.Size(); entries < 2 || entries == 10 || bytes > limit {
		t.Errorf("%d summaries take %d bytes", entries, bytes)
	}
	env.Summaries.Reset()
	if _, bytes := env.Summaries.Size(); bytes != 0 {
		t.Errorf("an empty cache counts %d bytes", bytes)
	}
}
