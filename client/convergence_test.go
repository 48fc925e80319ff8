package client_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

var seed = flag.Uint64("seed", 1, "picks the edits and the faults of TestConvergence")

// editor is one user's device.
type editor struct {
	name    string
	random  *rand.Rand
	replica *client.Replica
	outbox  *client.Outbox
	entries []*client.Entry
}

func TestConvergence(t *testing.T) {
	const editors, edits = 20, 12
	one := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()),
		servertest.With(func(config *services.Config) { config.Heartbeat = 200 * time.Millisecond }))
	two := one.Another(t)
	owner := one.NewUser(t, "owner")
	owner.NewBoard(t, "b")
	owner.AddCards(t, "b", 4)

	network, faults := startProxy(t, one.URL, two.URL), rand.New(rand.NewPCG(*seed, 0))
	spoiled := map[string]int{}
	network.spoilWith(func(request string) fault {
		what := pass
		if faults.IntN(8) == 0 {
			what = []fault{cut, cut, cut, drop, drop, drop, stall}[faults.IntN(7)]
		}
		spoiled[fmt.Sprint(what, strings.Contains(request, "/Submit"))]++
		spoiled[fmt.Sprint(what)]++
		return what
	})

	var all []*editor
	for i := range editors {
		e := &editor{name: fmt.Sprint("e", i), random: rand.New(rand.NewPCG(*seed, uint64(i+1)))}
		user := one.NewUser(t, e.name)
		owner.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, user.UserID)
		c := dial(t, network.URL, user.Token, client.Config{
			Transport: client.Transport(i % (len(transports) + 1)), Timeout: 600 * time.Millisecond,
			MinBackoff: 10 * time.Millisecond, MaxBackoff: 100 * time.Millisecond, PollInterval: 100 * time.Millisecond,
		})
		e.replica, e.outbox = follow(t, c, "b", client.FollowOptions{}), openOutbox(t, c, nil)
		all = append(all, e)
	}
	var editing sync.WaitGroup
	for _, e := range all {
		editing.Go(func() {
			if err := e.edit(t, edits); err != nil {
				t.Errorf("%s: %v", e.name, err)
			}
		})
	}
	if editing.Wait(); t.Failed() {
		return
	}

	// The faults go on while the copies catch up.
	history := owner.History(t, "b", "")
	want, head := servertest.Records{}.Apply(history...), api.CursorAfter(history[len(history)-1]).String()
	accepted := 0
	for _, e := range all {
		board := reach(t, e.replica, head)
		recordsOf(board).MustEqual(t, want)
		if board.Cursor() != head {
			t.Errorf("%s is at %s, want %s", e.name, board.Cursor(), head)
		}
		accepted += e.checkAppliedOnce(t, history)
	}
	network.spoilWith(nil)
	t.Logf("seed %d: %d of %d requests accepted; %d cuts, %d drops, %d stalls", *seed, accepted, editors*edits,
		spoiled[fmt.Sprint(cut)], spoiled[fmt.Sprint(drop)], spoiled[fmt.Sprint(stall)])
	if accepted < editors*edits/2 || min(spoiled[fmt.Sprint(cut)], spoiled[fmt.Sprint(stall)], spoiled[fmt.Sprint(drop, true)]) == 0 {
		t.Errorf("the run proves little: too few requests landed, or a kind of fault never came")
	}
}

// edit makes edits, now and then waiting to see the last one, and waits for every answer.
func (e *editor) edit(t *testing.T, edits int) error {
	ctx := patient(t)
	if _, err := e.replica.Wait(ctx, ""); err != nil {
		return err
	}
	for i := range edits {
		seen := e.replica.Board()
		entry, err := e.outbox.Add(seen, e.pick(seen, fmt.Sprintf("%s-%d", e.name, i))...)
		if err != nil {
			return err
		}
		e.entries = append(e.entries, entry)
		if e.random.IntN(3) == 0 {
			answer, _ := entry.Wait(ctx)
			if _, err := e.replica.Wait(ctx, answer.GetCursor()); err != nil {
				return err
			}
		}
	}
	return e.outbox.Flush(ctx)
}

// pick returns an edit, and a command with no id of its own that would leave a trace each time
// that the request was applied.
func (e *editor) pick(seen *client.Board, text string) []*boardlogv1.Command {
	list := []string{"todo", "done"}[e.random.IntN(2)]
	edit := fmt.Sprintf(`{"createCard":{"listId":%q,"title":%q,"first":true}}`, list, text)
	if cards := idsOf(seen.Cards(list)); len(cards) > 0 {
		card, other := cards[e.random.IntN(len(cards))], []string{"todo", "done"}[e.random.IntN(2)]
		description := seen.Get(api.DescriptionKey(card)).GetDescription().GetText()
		edit = []string{
			edit, edit,
			fmt.Sprintf(`{"updateCard":{"cardId":%q,"title":%q}}`, card, text),
			fmt.Sprintf(`{"moveCard":{"cardId":%q,"listId":%q}}`, card, other),
			fmt.Sprintf(`{"addComment":{"cardId":%q,"text":%q}}`, card, text),
			fmt.Sprintf(`{"editDescription":{"cardId":%q,"text":%q}}`, card, description+text+"\n"),
			fmt.Sprintf(`{"deleteCard":{"cardId":%q}}`, card),
		}[e.random.IntN(7)]
	}
	return commands(`%s, {"createLabel":{"name":%q}}`, edit, text)
}

// checkAppliedOnce finds each accepted request in the log once and in order, and no refused one.
func (e *editor) checkAppliedOnce(t *testing.T, history []*boardlogv1.Event) (accepted int) {
	var want, got []string
	for _, entry := range e.entries {
		switch reason := api.RefusalOf(entry.Err()).GetReason(); {
		case entry.Err() == nil:
			want = append(want, entry.Request().GetCommands()[1].GetCreateLabel().GetName())
		case reason != boardlogv1.Reason_REASON_CONFLICT && reason != boardlogv1.Reason_REASON_NOT_FOUND:
			t.Errorf("%s: %v was refused: %v", e.name, entry.Request(), entry.Err())
		}
	}
	for _, event := range history {
		if name := event.GetChanges()[0].GetAfter().GetLabel().GetName(); strings.HasPrefix(name, e.name+"-") {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: the log has %v, want %v", e.name, got, want)
	}
	if refused := len(e.outbox.Refused()); refused != len(e.entries)-len(want) {
		t.Errorf("%s: the outbox kept %d refusals, want %d", e.name, refused, len(e.entries)-len(want))
	}
	return len(want)
}
