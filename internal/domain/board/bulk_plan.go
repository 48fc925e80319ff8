package board

import (
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Selection says which events a bulk undo reverses.
type Selection struct {
	// ActorIDs are the ids of one person. With TokenID, an event must match both.
	ActorIDs []string
	TokenID  string
	RuleID   string
	// RuleOfAnyBoard also selects the cards that a rule with that id has moved here from another board.
	RuleOfAnyBoard bool
	RecoveryIDs    []string
	// Since and Until are both included. A zero Until means no end.
	Since, Until time.Time
	// WithAccess allows changes to members, visibility and the workspace to be reversed.
	WithAccess bool
	// OwnID is the id of this recovery, whose events are never selected.
	OwnID string
}

// BulkUndo is the plan for reversing some events of one board. It holds their numbers, and not the events.
//
// Pass it the board's events in three ways: forward to Scan, from the start of the selection's time; then backward to
// Look, which says which ones to pass to Decide; and any newer ones to Observe. It stores nothing. The log shows which
// events have been undone, so a new plan for the same selection has only the work that is left.
type BulkUndo struct {
	selection Selection
	// selected is in ascending order.
	selected []uint64
	// madeRules holds the ids of the rules that a selected event has created.
	madeRules  map[string]bool
	moderation Moderation
	// seen is the newest event that the plan knows.
	seen uint64
	// settled holds the events that are no longer in effect, or that have been reported from another board.
	settled map[uint64]bool
	kept    keptEdits
	// lastKept is the newest event that stays in effect. Reversing a later one returns the board to an earlier state.
	lastKept uint64
}

// NewBulkUndo returns an empty plan, for a caller who sees the board up to event head.
func NewBulkUndo(selection Selection, caller Caller, head uint64) *BulkUndo {
	return &BulkUndo{
		selection: selection, madeRules: map[string]bool{}, moderation: ModerationFor(nil).By(caller.ID, caller.Aliases),
		seen: head, settled: map[uint64]bool{}, kept: keptEdits{},
	}
}

// Scan takes the board's next event, and the id of the token that made it. Events before the first selected one may
// be left out.
func (b *BulkUndo) Scan(event *boardlogv1.Event, tokenID string) {
	selected := b.selects(event, tokenID)
	if selected {
		b.selected = append(b.selected, event.GetSeq())
		b.moderation.track(event)
	}
	b.moderation.follow(event)
	for _, change := range event.GetChanges() {
		if change.GetAfter().GetRule() == nil {
			continue
		}
		ruleID := api.IDOf(change.GetKey())
		if selected && change.GetBefore() == nil && event.GetType() == api.EventRuleCreated && event.GetUndoesSeq() == 0 {
			b.madeRules[ruleID] = true
		} else if !selected && !change.GetAfter().GetRule().GetPaused() {
			delete(b.madeRules, ruleID) // Someone else has taken it over.
		}
	}
}

func (b *BulkUndo) selects(event *boardlogv1.Event, tokenID string) bool {
	want, cause, at := b.selection, event.GetCause(), event.GetTime().AsTime()
	recoveryID := api.RecoveryOf(event.GetRequestId())
	switch {
	case recoveryID != "" && recoveryID == want.OwnID, cause != nil && event.GetActorId() == "":
		return false // The second is a rule's report on its run, and changes nothing that can be undone.
	case cause != nil && cause.GetBoardId() == "" && (b.isSelected(cause.GetSeq()) || b.madeRules[cause.GetRuleId()]):
		return true // It would not have happened without a selected event.
	case at.Before(want.Since) || !want.Until.IsZero() && at.After(want.Until):
		return false
	case len(want.RecoveryIDs) > 0:
		return slices.Contains(want.RecoveryIDs, recoveryID)
	case want.RuleID != "":
		return cause.GetRuleId() == want.RuleID && (cause.GetBoardId() == "" || want.RuleOfAnyBoard)
	default:
		return cause == nil && (len(want.ActorIDs) == 0 || slices.Contains(want.ActorIDs, event.GetActorId())) &&
			(want.TokenID == "" || want.TokenID == tokenID)
	}
}

func (b *BulkUndo) isSelected(seq uint64) bool {
	_, found := slices.BinarySearch(b.selected, seq)
	return found
}

// First returns the oldest selected event, or zero if there is none.
func (b *BulkUndo) First() uint64 {
	if len(b.selected) == 0 {
		return 0
	}
	return b.selected[0]
}

// Seen returns the newest event that the plan knows.
func (b *BulkUndo) Seen() uint64 { return b.seen }

// Before returns how many selected events are older than event seq.
func (b *BulkUndo) Before(seq uint64) int {
	count, _ := slices.BinarySearch(b.selected, seq)
	return count
}

// Look takes the scanned events from newest to oldest, down to First. It reports whether the event is to be reversed.
func (b *BulkUndo) Look(event *boardlogv1.Event) bool {
	seq, target := event.GetSeq(), event.GetUndoesSeq()
	selected := b.isSelected(seq)
	switch {
	case b.settled[seq]:
		return false
	case target != 0 && (b.isSelected(target) || !selected && target > b.First()):
		// An event and its undo cancel out. Only a selected undo of someone else's work is itself reversed.
		b.settled[target] = true
		if api.RecoveryOf(event.GetRequestId()) == "" {
			b.lastKept = max(b.lastKept, seq)
		}
		return false
	case !selected:
		b.keep(event)
	}
	return selected
}

// Observe takes the events that the board has gained since Seen, in order. That includes those of Decide.
func (b *BulkUndo) Observe(events []*boardlogv1.Event) {
	for _, event := range events {
		if event.GetSeq() <= b.seen {
			continue
		}
		b.seen = event.GetSeq()
		b.moderation.follow(event)
		own := api.RecoveryOf(event.GetRequestId()) == b.selection.OwnID
		if b.isSelected(event.GetUndoesSeq()) {
			b.settled[event.GetUndoesSeq()] = true
		} else if !own {
			b.keep(event)
		}
		if !own {
			b.lastKept = event.GetSeq()
		}
	}
}

// IsSettled reports whether a selected event needs no more work.
func (b *BulkUndo) IsSettled(seq uint64) bool { return b.settled[seq] }

// Leave notes that a selected event stays in effect, and that its conflict has been reported.
func (b *BulkUndo) Leave(seq uint64) {
	b.settled[seq], b.lastKept = true, max(b.lastKept, seq)
}

func (b *BulkUndo) keep(event *boardlogv1.Event) {
	if len(event.GetChanges()) > 0 {
		b.lastKept = max(b.lastKept, event.GetSeq())
	}
	b.kept.add(event)
}

// isLatest reports whether no event after seq is still in effect in a state, once the selected ones are reversed.
func (b *BulkUndo) isLatest(seq uint64, state *State) bool {
	return state.seq == b.seen && seq > b.lastKept && b.isSelected(seq)
}
