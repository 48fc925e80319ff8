package board

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Run is one run of a rule, for one trigger.
type Run struct {
	// RequestID is the same whenever this rule meets this trigger.
	RequestID string
	AuthorID  string
	Commands  []*boardlogv1.Command
	// CardID is the card that the trigger is about, if any.
	CardID string
	// NewCardDue, unless it is zero, is the due date of the cards that the commands make.
	NewCardDue time.Time
	// Cause goes on the run's events. Its FanOut does not count those events yet.
	Cause *boardlogv1.Cause
	// Failure, if it is set, is why the commands cannot be run.
	Failure error
}

// DecideRun returns the events of a rule's run: those of its commands, or rule.failed, or rule.skipped. There is
// always at least one, so the log remembers every run by its request id, and no retry can act on a later state.
// The request's caller must be the rule's author.
func DecideRun(state *State, request Request, run Run) (Decision, error) {
	if state.Board() == nil {
		return Decision{}, refusal.NoBoard(request.Target)
	}
	request.ID, request.NewID = run.RequestID, derivedIDs(run.RequestID)
	skipped := &boardlogv1.Event{Type: api.EventRuleSkipped, Housekeeping: true}
	// Pausing, deleting, redacting or taking over a rule also stops the runs that were still waiting.
	if rule := state.Get(api.RuleKey(run.Cause.GetRuleId())).GetRule(); !IsRunning(rule) || rule.GetAuthorId() != run.AuthorID {
		return run.note(state, request, skipped), nil
	}
	decision, err := run.decide(state, request)
	if err != nil {
		failure := &boardlogv1.RuleFailure{
			Message: refusal.Of(err).Message, Time: newTransaction(request.Target, state, &request).now(), AuthorId: run.AuthorID,
		}
		record := &boardlogv1.Record{
			Key: api.RuleFailureKey(run.Cause.GetRuleId()), Value: &boardlogv1.Record_RuleFailure{RuleFailure: failure},
		}
		changes := []*boardlogv1.Change{{Key: record.GetKey(), Before: state.Get(record.GetKey()), After: record}}
		return run.note(state, request, &boardlogv1.Event{Type: api.EventRuleFailed, Changes: changes}), nil
	}
	if len(decision.Events) == 0 {
		return run.note(state, request, skipped), nil
	}
	run.sign(decision, request.Target)
	return decision, nil
}

// Repeats reports whether a decision only says that a schedule has failed again, for the reason that it gave a few
// hours ago. Such a decision is not stored, or a forgotten rule would fill the log and its author's mail. The rule
// still acts at most once for that time: after a crash, a retry is like a first attempt after downtime.
func (r Run) Repeats(state *State, decision Decision) bool {
	const quietFor = 12 * time.Hour
	first := decision.Events[0]
	if r.Cause.GetSeq() != 0 || r.CardID != "" || first.GetType() != api.EventRuleFailed {
		return false
	}
	last, next := state.Get(first.GetChanges()[0].GetKey()).GetRuleFailure(), first.GetChanges()[0].GetAfter().GetRuleFailure()
	return last.GetMessage() == next.GetMessage() && next.GetTime().AsTime().Sub(last.GetTime().AsTime()) < quietFor
}

// IsRunning reports whether triggers set a rule off. They don't if it is missing, paused or redacted.
func IsRunning(rule *boardlogv1.Rule) bool { return !rule.GetPaused() && len(rule.GetCommands()) > 0 }

func (r Run) decide(state *State, request Request) (Decision, error) {
	if r.Failure != nil {
		return Decision{}, r.Failure
	}
	if request.Caller.RoleOn(state) == noRole {
		return Decision{}, refusal.New(refusal.Forbidden, "its author no longer has a role on the board; set the rule again to take it over")
	}
	tx := newTransaction(request.Target, state, &request)
	if request.Other.State != nil {
		tx.other = newTransaction(request.Other.ID, request.Other.State, &request)
	}
	newCardID := ""
	for i, command := range r.Commands {
		cardID, made := cmp.Or(r.CardID, newCardID), ""
		err := permitInRule(command)
		if err == nil && cardID == "" && needsCard(command) {
			err = invalid("cardId is missing, and the trigger is about no card")
		}
		if err == nil {
			made, err = tx.runInRule(WithCard(command, cardID), r.NewCardDue)
		}
		if err != nil {
			return Decision{}, atRuleCommand(err, i, command)
		}
		newCardID = cmp.Or(made, newCardID)
	}
	return tx.decision(), nil
}

// note returns a decision of one event that reports on the run. The event has no actor, since the author did
// nothing, and may no longer be on the board. It is written even to a board that is full or archived.
func (r Run) note(state *State, request Request, event *boardlogv1.Event) Decision {
	event.RequestId, event.Cause = r.RequestID, r.Cause
	notes := journal{state: state}
	notes.write(event, request.Now, choose(event.GetHousekeeping(), "", r.CardID))
	return Decision{Outcome: notes.outcome()}
}

// sign puts the cause on each event of a decision.
func (r Run) sign(decision Decision, boardID string) {
	here := proto.CloneOf(r.Cause)
	here.FanOut *= uint32(len(decision.Events) + len(decision.Other.Events))
	there := proto.CloneOf(here)
	there.BoardId = boardID
	for _, event := range decision.Events {
		event.Cause = here
	}
	for _, event := range decision.Other.Events {
		event.Cause = there
	}
}
