package board

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// Rules yields the entry of each of the board's rules, by id.
func (s *State) Rules() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for entry := range s.From(api.RuleKey("")) {
			if !strings.HasPrefix(entry.Record.GetKey(), api.RuleKey("")) || entry.Record.GetRule() != nil && !yield(entry) {
				return
			}
		}
	}
}

// Zone returns the board's time zone.
func (s *State) Zone() *time.Location { return cmp.Or(zone(s.Board().GetTimeZone()), time.UTC) }

// setRule leaves the trigger and the condition to package rule, which keeps CEL out of the Go SDK.
func (tx *transaction) setRule(command *boardlogv1.SetRule) error {
	ruleID := command.GetRuleId()
	if ruleID == "" {
		ruleID = tx.request.NewID()
	}
	if err := checkIDs(ruleID); err != nil {
		return err
	}
	rule, err := RuleOf(command, tx.caller().ID)
	if err != nil {
		return err
	}
	if err := tx.tryRule(command); err != nil {
		return err
	}
	record := &boardlogv1.Record{Key: api.RuleKey(ruleID), Value: &boardlogv1.Record_Rule{Rule: rule}}
	current := tx.state.Get(record.GetKey())
	if current == nil {
		return tx.putRule(api.EventRuleCreated, record)
	}
	// Keep the fields that a newer build has added.
	record.ProtoReflect().SetUnknown(current.ProtoReflect().GetUnknown())
	rule.ProtoReflect().SetUnknown(current.GetRule().ProtoReflect().GetUnknown())
	return tx.putRule(api.EventRuleUpdated, record)
}

// putRule stores a rule and removes its last failure.
func (tx *transaction) putRule(eventType string, record *boardlogv1.Record) error {
	failure := api.RuleFailureKey(api.IDOf(record.GetKey()))
	return tx.emit(eventType, "", append(tx.state.putting(record), tx.state.removing(failure)...))
}

func (tx *transaction) pauseRule(command *boardlogv1.PauseRule) error {
	record, err := tx.find(api.RuleKey(command.GetRuleId()))
	if err != nil {
		return err
	}
	return tx.put(api.EventRulePaused, PausedIfRule(record))
}

func (tx *transaction) resumeRule(command *boardlogv1.ResumeRule) error {
	record, err := tx.edit(api.RuleKey(command.GetRuleId()))
	if err != nil || !record.GetRule().GetPaused() {
		return err
	}
	definition, err := DefinitionOf(record)
	if err != nil {
		return err
	}
	if err := tx.tryRule(definition); err != nil {
		return err
	}
	record.GetRule().Paused, record.GetRule().AuthorId = false, tx.caller().ID
	return tx.putRule(api.EventRuleResumed, record)
}

func (tx *transaction) deleteRule(command *boardlogv1.DeleteRule) error {
	return tx.remove(api.EventRuleDeleted, api.RuleKey(command.GetRuleId()))
}

// PausedIfRule returns a paused copy of a rule's record, and any other record as it is.
func PausedIfRule(record *boardlogv1.Record) *boardlogv1.Record {
	if record.GetRule() == nil {
		return record
	}
	record = proto.CloneOf(record)
	record.GetRule().Paused = true
	return record
}

// settleRules adjusts the changes of an undo. A rule that comes back running must be the caller's own, and one that
// their token could have set. Any other comes back paused. A rule that goes takes its failure with it.
func (u *undoing) settleRules(changes []*boardlogv1.Change) []*boardlogv1.Change {
	var settled []*boardlogv1.Change
	for _, change := range changes {
		switch rule := change.GetAfter().GetRule(); {
		case rule != nil && !rule.GetPaused() && !u.mayRun(change.GetAfter()):
			settled = append(settled, u.state.putting(PausedIfRule(change.GetAfter()))...)
			continue
		case rule == nil && change.GetBefore().GetRule() != nil:
			failure := api.RuleFailureKey(api.IDOf(change.GetKey()))
			if changeAt(&boardlogv1.Event{Changes: changes}, failure) == nil {
				settled = append(settled, u.state.removing(failure)...)
			}
		}
		settled = append(settled, change)
	}
	return settled
}

func (tx *transaction) mayRun(record *boardlogv1.Record) bool {
	definition, err := DefinitionOf(record)
	outOfReach := func(boardID string) bool { return !tx.caller().mayNameInRule(boardID) }
	return err == nil && record.GetRule().GetAuthorId() == tx.caller().ID &&
		!slices.ContainsFunc(NeedsOf(definition.GetThen()).OtherBoards, outOfReach)
}

// RuleOf returns the content of the record that a setRule command stores.
func RuleOf(command *boardlogv1.SetRule, authorID string) (*boardlogv1.Rule, error) {
	if err := limits.RuleCommands.Check(len(command.GetThen())); err != nil {
		return nil, err
	}
	rule := &boardlogv1.Rule{
		Name: command.GetName(), On: command.GetOn(), Schedule: command.GetSchedule(), When: command.GetWhen(),
		DueInSeconds: uint32(command.GetDueIn().GetSeconds()), Paused: command.GetPaused(), AuthorId: authorID,
	}
	if offset := command.GetDueOffset(); offset != nil {
		rule.DueOffsetSeconds = new(int32(offset.GetSeconds()))
	}
	for i, action := range command.GetThen() {
		encoded, err := protojson.Marshal(action)
		if err != nil {
			return nil, invalid("then[%d]: %v", i, err)
		}
		var compact bytes.Buffer // protojson varies its spacing from build to build.
		if err := json.Compact(&compact, encoded); err != nil {
			return nil, err
		}
		rule.Commands = append(rule.Commands, compact.String())
	}
	return rule, checkRuleRecord(rule)
}

// DefinitionOf returns the command that would set the rule in a record. If one of the rule's commands cannot be
// read, it returns an error, and a definition without commands.
func DefinitionOf(record *boardlogv1.Record) (*boardlogv1.SetRule, error) {
	rule := record.GetRule()
	definition := &boardlogv1.SetRule{
		RuleId: api.IDOf(record.GetKey()), Name: rule.GetName(), On: rule.GetOn(), When: rule.GetWhen(),
		Schedule: rule.GetSchedule(), Paused: rule.GetPaused(),
	}
	if rule.DueOffsetSeconds != nil {
		definition.DueOffset = &durationpb.Duration{Seconds: int64(rule.GetDueOffsetSeconds())}
	}
	if rule.GetDueInSeconds() != 0 {
		definition.DueIn = &durationpb.Duration{Seconds: int64(rule.GetDueInSeconds())}
	}
	commands := make([]*boardlogv1.Command, len(rule.GetCommands()))
	for i, encoded := range rule.GetCommands() {
		commands[i] = new(boardlogv1.Command)
		if protojson.Unmarshal([]byte(encoded), commands[i]) != nil {
			return definition, invalid("then[%d] is not a command that this server knows; upgrade it, or set the rule again", i)
		}
	}
	definition.Then = commands
	return definition, nil
}

// checkRuleRecord refuses content that no rule may hold, also in an import.
func checkRuleRecord(rule *boardlogv1.Rule) error {
	for i, eventType := range rule.GetOn() {
		if !eventTypeName.MatchString(strings.TrimSuffix(eventType, ".*")) {
			return invalid("on[%d]: %.80q is not a type of event", i, eventType)
		}
	}
	size := 0
	for _, command := range rule.GetCommands() {
		size += len(command)
	}
	return cmp.Or(
		limits.RuleTypes.Check(len(rule.GetOn())), limits.ScheduleBytes.Check(len(rule.GetSchedule())),
		limits.ConditionBytes.Check(len(rule.GetWhen())),
		limits.RuleCommands.Check(len(rule.GetCommands())), limits.RuleCommandBytes.Check(size),
	)
}
