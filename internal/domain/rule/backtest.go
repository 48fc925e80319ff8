package rule

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/system/deadline"
)

// Backtest plays a board's history with one more rule running. What the rule does stays on the board that it plays
// on, so the rule meets its own earlier work, as it would have live. It is taken to run at once after each request.
type Backtest struct {
	request board.Request
	state   *board.State
	ruleID  string
	set     Set
	// member gives the author their present role, whatever role they had at the time.
	member *boardlogv1.Record
	report func(*boardlogv1.RuleRun) error
	stop   func() error

	wake     time.Time
	done     map[string]bool
	triggers int
}

// Trial describes a backtest.
type Trial struct {
	// Request names the board, the rule's author, and the other board if the rule moves cards. Its Now is when the
	// rule is taken to have been set.
	Request board.Request
	Role    boardlogv1.Role
	Rule    *boardlogv1.SetRule
	// Report gets each run, in order. An error from it stops the backtest.
	Report func(*boardlogv1.RuleRun) error
	// Stop is called before each step. An error from it stops the backtest.
	Stop func() error
}

// NewBacktest starts a backtest on a state of the board. Pass it each later request in turn, and then call Until.
func NewBacktest(start *board.State, trial Trial) (*Backtest, error) {
	author, ruleID := trial.Request.Caller.ID, cmp.Or(trial.Rule.GetRuleId(), "backtest")
	content, err := board.RuleOf(trial.Rule, author)
	if err != nil {
		return nil, err
	}
	content.Paused = false
	b := &Backtest{
		request: trial.Request, state: start, ruleID: ruleID, report: trial.Report, stop: trial.Stop, done: map[string]bool{},
		member: &boardlogv1.Record{Key: api.MemberKey(author), Value: &boardlogv1.Record_Member{Member: &boardlogv1.Member{Role: trial.Role}}},
	}
	b.assume(&boardlogv1.Record{Key: api.RuleKey(ruleID), Value: &boardlogv1.Record_Rule{Rule: content}}, trial.Request.Now)
	b.set = SetOf(trial.Request.Target, b.state).Only(ruleID)
	b.wake = b.set.NextTime(b.state, trial.Request.Now)
	return b, nil
}

// assume puts a record on the board without using up an event's number.
func (b *Backtest) assume(record *boardlogv1.Record, at time.Time) {
	b.state = b.state.Apply(&boardlogv1.Event{
		Seq: b.state.Seq(), Time: timestamppb.New(at), Changes: []*boardlogv1.Change{{Key: record.GetKey(), After: record}},
	})
}

// pending is an event that the rule has yet to see, with the number of the historical event that led to it.
type pending struct {
	event  *boardlogv1.Event
	origin uint64
}

// Add plays the events of the history's next request, after the times that came before it.
func (b *Backtest) Add(request []*boardlogv1.Event) error {
	now := request[0].GetTime().AsTime()
	if err := b.Until(now); err != nil {
		return err
	}
	var queue []pending
	for _, event := range request {
		if b.isOfSavedRule(event) {
			continue
		}
		redone := b.state.Redo(event)
		b.state = redone.State
		for _, again := range redone.Events {
			queue = append(queue, pending{again, event.GetSeq()})
		}
	}
	return b.drain(queue, now)
}

// isOfSavedRule reports whether an event was made by the saved rule with the same id, or changes that rule.
func (b *Backtest) isOfSavedRule(event *boardlogv1.Event) bool {
	cause := event.GetCause()
	return cause.GetRuleId() == b.ruleID && cause.GetBoardId() == "" ||
		slices.ContainsFunc(event.GetChanges(), func(change *boardlogv1.Change) bool { return change.GetKey() == api.RuleKey(b.ruleID) })
}

// Until plays the scheduled times and due dates up to a time.
func (b *Backtest) Until(end time.Time) error {
	for !b.wake.IsZero() && !b.wake.After(end) {
		if err := b.count(); err != nil {
			return err
		}
		now := b.wake
		queue, err := b.run(b.set.OnTime(b.state, now, now), 0, now)
		if err != nil {
			return err
		}
		b.wake = b.set.NextTime(b.state, now)
		if err := b.drain(queue, now); err != nil {
			return err
		}
	}
	return nil
}

// drain shows events to the rule in order, followed by the events that the rule makes.
func (b *Backtest) drain(queue []pending, now time.Time) error {
	for ; len(queue) > 0; queue = queue[1:] {
		if err := b.stop(); err != nil {
			return err
		}
		overdue, wake := b.set.Retime(b.state, queue[0].event, now)
		b.wake = deadline.Earliest(b.wake, wake)
		made, err := b.run(append(b.set.OnEvent(queue[0].event), overdue...), queue[0].origin, now)
		if err != nil {
			return err
		}
		queue = append(queue, made...)
	}
	return nil
}

// run decides and reports runs, and returns the events that they made.
func (b *Backtest) run(firings []Firing, origin uint64, now time.Time) (made []pending, err error) {
	for _, firing := range firings {
		if b.done[firing.RequestID] {
			continue
		}
		b.done[firing.RequestID] = true
		if firing.Cause.GetSeq() != 0 {
			if err := b.count(); err != nil {
				return nil, err
			}
		}
		events, err := b.decide(firing.Run, now)
		if err != nil {
			return nil, err
		}
		if err := b.report(reportOf(firing, events, origin, now)); err != nil {
			return nil, err
		}
		for _, event := range events {
			made = append(made, pending{event, origin})
		}
	}
	return made, nil
}

func (b *Backtest) decide(run board.Run, now time.Time) ([]*boardlogv1.Event, error) {
	if !proto.Equal(b.state.Get(b.member.GetKey()), b.member) {
		b.assume(b.member, b.state.Time())
	}
	b.request.Now = now
	decision, err := board.DecideRun(b.state, b.request, run)
	if err != nil {
		return nil, err
	}
	if !run.Repeats(b.state, decision) {
		b.state, b.request.Other.State = decision.State, cmp.Or(decision.Other.State, b.request.Other.State)
	}
	return decision.Events, nil
}

func (b *Backtest) count() error {
	b.triggers++
	if b.triggers > limits.BacktestTriggers.Max {
		return limits.BacktestTriggers.Passed()
	}
	return b.stop()
}

func reportOf(firing Firing, events []*boardlogv1.Event, origin uint64, now time.Time) *boardlogv1.RuleRun {
	run := &boardlogv1.RuleRun{
		Seq: origin, Type: firing.Trigger.GetType(), Time: timestamppb.New(now), Card: firing.Trigger.GetCard(),
		Depth: firing.Cause.GetDepth(),
	}
	switch first := events[0]; first.GetType() {
	case api.EventRuleSkipped:
	case api.EventRuleFailed:
		run.Failure = first.GetChanges()[0].GetAfter().GetRuleFailure().GetMessage()
	default:
		run.Events = events
	}
	return run
}
