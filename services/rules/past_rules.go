package rules

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// pastRules finds the rules that were running when an event happened. So what an event sets off does not depend on
// how late it is handled, and a new rule never acts on an earlier event.
type pastRules struct {
	boards *boardcache.Cache
	// recent saves loading a past state for each event of a backlog.
	recent *lru.Cache[string, pastSet]
}

// pastSet is a board's rules just before one event, blanked as of one redaction.
type pastSet struct {
	rules              rule.Set
	seq, lastRedaction uint64
}

func newPastRules(boards *boardcache.Cache) *pastRules {
	recent, _ := lru.New[string, pastSet](2 * boardsAtOnce) // New fails only if the size is below 1.
	return &pastRules{boards: boards, recent: recent}
}

// before returns the rules just before an event. It may leave out those that have been deleted since. now is the
// board's present view.
func (p *pastRules) before(ctx context.Context, boardID string, now boardcache.View, event *boardlogv1.Event) (rule.Set, error) {
	seq := event.GetSeq()
	if !slices.ContainsFunc(slices.Collect(now.State.Rules()), func(entry board.Entry) bool { return entry.Seq >= seq }) {
		p.recent.Remove(boardID)
		return rule.SetOf(boardID, now.State), nil
	}
	known, found := p.recent.Get(boardID)
	if !found || known.seq != seq || known.lastRedaction != now.State.RedactedThrough() {
		then, err := p.boards.At(ctx, eventlog.Board(boardID), now, boardcache.Point{Seq: new(seq - 1)})
		if err != nil {
			return rule.Set{}, err
		}
		known = pastSet{rule.SetOf(boardID, then.State), seq, now.State.RedactedThrough()}
	}
	if !slices.ContainsFunc(event.GetChanges(), changesRule) {
		known.seq++
		p.recent.Add(boardID, known)
	}
	return known.rules, nil
}

func changesRule(change *boardlogv1.Change) bool {
	return change.GetBefore().GetRule() != nil || change.GetAfter().GetRule() != nil
}
