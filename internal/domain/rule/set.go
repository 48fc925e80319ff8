package rule

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/condition"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Set holds the rules that were running on a board at one point of its history, in order of id.
type Set struct {
	boardID string
	rules   []rule
}

type rule struct {
	*boardlogv1.Rule
	id string
	// commands decodes and checks the rule's commands, the first time that they are needed.
	commands func() ([]*boardlogv1.Command, error)
	// since is when the record last changed. No earlier time triggers the rule.
	since time.Time
}

// Firing is a run that a trigger has set off.
type Firing struct {
	board.Run
	// Trigger is the event that the condition saw. For a schedule or a due date, it is not an event of the log.
	Trigger *boardlogv1.Event
}

// SetOf returns the running rules of a board's state.
func SetOf(boardID string, state *board.State) Set {
	set := Set{boardID: boardID}
	for entry := range state.Rules() {
		if content := entry.Record.GetRule(); board.IsRunning(content) {
			set.rules = append(set.rules, rule{
				Rule: content, id: api.IDOf(entry.Record.GetKey()), since: time.UnixMicro(entry.UnixMicro),
				commands: sync.OnceValues(func() ([]*boardlogv1.Command, error) { return commandsOf(entry.Record) }),
			})
		}
	}
	return set
}

// Only returns the set without any rule but one.
func (s Set) Only(ruleID string) Set {
	s.rules = slices.DeleteFunc(slices.Clone(s.rules), func(r rule) bool { return r.id != ruleID })
	return s
}

// OnEvent returns the runs that an event sets off. A rule whose condition has no answer gets a run that fails, and
// so does one that would take a chain past its limits. A bulk undo or a rewind sets off none, or the rules would change
// the board that it has just repaired.
func (s Set) OnEvent(event *boardlogv1.Event) []Firing {
	if event.GetHousekeeping() || slices.Contains(neverTriggers, event.GetType()) || api.RecoveryOf(event.GetRequestId()) != "" {
		return nil
	}
	var firings []Firing
	for _, r := range s.rules {
		if len(r.GetOn()) == 0 || !schema.AnyTypeMatches(r.GetOn(), event.GetType()) {
			continue
		}
		if firing, ok := s.fire(r, event, strconv.FormatUint(event.GetSeq(), 10)); ok {
			firings = append(firings, firing)
		}
	}
	return s.chained(firings, event)
}

// fire returns the first run of a chain, unless the rule's condition is false. name tells the trigger from the rule's
// other triggers. The request id is made from it, so its form must never change.
func (s Set) fire(r rule, trigger *boardlogv1.Event, name string) (Firing, bool) {
	when, err := conditionOf(r.GetWhen())
	if err == nil {
		var holds bool
		if holds, err = when.Holds(trigger); !holds && err == nil {
			return Firing{}, false
		}
	}
	requestID := s.requestID(r.id, trigger.GetType(), name)
	run := board.Run{
		RequestID: requestID, AuthorID: r.GetAuthorId(), CardID: trigger.GetCard().GetId(), Failure: err,
		Cause: &boardlogv1.Cause{RuleId: r.id, Depth: 1, ChainId: requestID, FanOut: 1},
	}
	if run.Failure == nil {
		run.Commands, run.Failure = r.commands()
	}
	if seconds := r.GetDueInSeconds(); seconds > 0 {
		run.NewCardDue = trigger.GetTime().AsTime().Add(time.Duration(seconds) * time.Second)
	}
	return Firing{run, trigger}, true
}

// commandsOf checks a stored rule again, since an import can store one that setRule would have refused.
func commandsOf(record *boardlogv1.Record) ([]*boardlogv1.Command, error) {
	definition, err := board.DefinitionOf(record)
	if err == nil {
		err = Check(definition)
	}
	if err != nil {
		return nil, err
	}
	return definition.GetThen(), nil
}

// chained makes the runs that one event sets off the next links of that event's chain.
func (s Set) chained(firings []Firing, event *boardlogv1.Event) []Firing {
	previous := event.GetCause()
	depth, fanOut := int(previous.GetDepth())+1, int(max(previous.GetFanOut(), 1))*len(firings)
	for i := range firings {
		run := &firings[i].Run
		run.Cause.Seq, run.Cause.Depth, run.Cause.FanOut = event.GetSeq(), uint32(depth), uint32(fanOut)
		run.Cause.ChainId = cmp.Or(previous.GetChainId(), run.RequestID)
		if err := cmp.Or(limits.ChainDepth.Check(depth), limits.ChainFanOut.Check(fanOut)); err != nil {
			// All branches of a chain share this id, so each rule reports the stop once.
			run.RequestID, run.Commands = s.requestID(run.Cause.GetRuleId(), "stop", run.Cause.GetChainId()), nil
			run.Failure = invalid("the chain was stopped: %v", err)
		}
	}
	return firings
}

func (s Set) requestID(ruleID, kind, name string) string {
	return "rule-" + ids.Derived(s.boardID, ruleID, kind, name)
}

// conditions caches compiled conditions by their source, because compiling costs far more than evaluating.
var conditions, _ = lru.New[string, *condition.Condition](2048) // New fails only if the size is below 1.

func conditionOf(source string) (*condition.Condition, error) {
	if compiled, ok := conditions.Get(source); ok {
		return compiled, nil
	}
	compiled, err := condition.Compile("when", source)
	if err == nil {
		conditions.Add(source, compiled)
	}
	return compiled, err
}
