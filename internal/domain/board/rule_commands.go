package board

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// permitInRule refuses the commands that a rule may not run: those that change access, history or rules.
func permitInRule(command *boardlogv1.Command) error {
	declared := schema.CommandOf(command)
	switch {
	case declared.Name == "":
		return errNoCommand()
	case declared.Target == "" || declared.Target == kindMember || declared.Target == kindRule || declared.Target == kindNamespace,
		declared.Target == kindBoard && command.GetUpdateBoard() == nil:
		return invalid("a rule cannot run %s", declared.Name)
	}
	return nil
}

// cardField returns the field in which a command names an existing card, or nil if it has none.
func cardField(command *boardlogv1.Command) protoreflect.FieldDescriptor {
	body := schema.Body(command)
	if body == nil || command.GetCreateCard() != nil || command.GetPutData().GetOnBoard() || command.GetDeleteData().GetOnBoard() {
		return nil
	}
	return body.Descriptor().Fields().ByName("card_id")
}

func lacksCard(command *boardlogv1.Command) bool {
	field := cardField(command)
	return field != nil && !schema.Body(command).Has(field)
}

// needsCard reports whether a command cannot run until it is given a card. Data with no card goes on the board.
func needsCard(command *boardlogv1.Command) bool {
	return lacksCard(command) && schema.CommandOf(command).Target != kindData
}

// WithCard returns a rule's command with cardID in place of a missing cardId. It never modifies command.
func WithCard(command *boardlogv1.Command, cardID string) *boardlogv1.Command {
	if !lacksCard(command) {
		return command
	}
	command = proto.CloneOf(command)
	schema.Body(command).Set(cardField(command), protoreflect.ValueOfString(cardID))
	return command
}

func makesCard(command *boardlogv1.Command) bool {
	return command.GetCreateCard() != nil || command.GetCopyCard() != nil
}

// runInRule runs one command of a rule. If it makes a card, it returns the card's id, and gives the card the due
// date, unless that is zero.
func (tx *transaction) runInRule(command *boardlogv1.Command, due time.Time) (newCardID string, err error) {
	if err := tx.permit(command); err != nil {
		return "", err
	}
	if !makesCard(command) {
		return "", tx.run(command)
	}
	if !due.IsZero() {
		tx.newCardDue = timestamppb.New(due)
		defer func() { tx.newCardDue = nil }()
	}
	if err := tx.run(command); err != nil {
		return "", err
	}
	return tx.lastEvent().GetCard().GetId(), nil
}

// atRuleCommand returns err with the place of the rule's command that caused it.
func atRuleCommand(err error, index int, command *boardlogv1.Command) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		place := fmt.Sprintf("then[%d]", index)
		if name := schema.CommandOf(command).Name; name != "" {
			place += "." + name
		}
		refused.Message = place + ": " + refused.Message
	}
	return err
}

// TryRule refuses a rule that the caller could not set for its commands, or for lack of a role. It changes nothing.
func TryRule(state *State, request Request, rule *boardlogv1.SetRule) error {
	tx := newTransaction(request.Target, state, &request)
	if err := tx.require(editor); err != nil {
		return err
	}
	return tx.tryRule(rule)
}

// tryRule refuses a rule whose commands could not work for the caller. It runs them on a scratch card in a copy of
// the board, so that the checks are those of the commands themselves.
func (tx *transaction) tryRule(rule *boardlogv1.SetRule) error {
	if len(rule.GetThen()) == 0 {
		return invalid("then is missing; a rule needs at least one command")
	}
	if others := NeedsOf(rule.GetThen()).OtherBoards; len(others) > 1 {
		return invalid("then: a rule may move cards to one other board, and this one names %d", len(others))
	}
	trial, scratchID := tx.scratch()
	trial.schemaWork = tx.schemaWork
	defer func() { tx.schemaWork = trial.schemaWork }()
	hasCard := rule.GetSchedule() == "" && (len(rule.GetOn()) == 0 || slices.ContainsFunc(rule.GetOn(), mayHaveCard))
	for i, command := range rule.GetThen() {
		err := permitInRule(command)
		if err == nil && needsCard(command) && !hasCard {
			err = invalid("cardId is missing, and this trigger has no card until the rule has created one")
		}
		if err == nil {
			err = trial.tryInRule(command, scratchID)
		}
		if err != nil {
			return atRuleCommand(err, i, command)
		}
		hasCard = hasCard || makesCard(command)
	}
	return nil
}

// mayHaveCard reports whether an event of some type or kind can be about a card.
func mayHaveCard(eventType string) bool {
	kind, _, _ := strings.Cut(eventType, ".")
	return !slices.Contains([]string{"board", "member", "list", "label", "field", "rule", "namespace"}, kind)
}

// scratch returns a transaction on a copy of the board, and the id of a card that only the copy has.
func (tx *transaction) scratch() (trial *transaction, cardID string) {
	request := *tx.request
	request.NewID = derivedIDs(request.ID)
	cardID = request.NewID()
	list := &boardlogv1.List{Rank: RankBetween("", "")}
	card := &boardlogv1.Card{ListId: cardID, Rank: list.GetRank()}
	return newTransaction(tx.id, tx.state.Apply(&boardlogv1.Event{Seq: tx.state.seq + 1, Changes: tx.state.putting(
		&boardlogv1.Record{Key: api.ListKey(cardID), Value: &boardlogv1.Record_List{List: list}},
		&boardlogv1.Record{Key: api.CardKey(cardID), Value: &boardlogv1.Record_Card{Card: card}},
	)}), &request), cardID
}

// tryInRule returns a command's refusal, unless it could be different for another card or at another time.
func (tx *transaction) tryInRule(command *boardlogv1.Command, scratchID string) error {
	if err := tx.permit(command); err != nil && refusal.ReasonOf(err) != refusal.Archived {
		return err
	}
	if move := command.GetMoveCardToBoard(); move != nil && move.GetToBoardId() != tx.id {
		if !tx.caller().mayNameInRule(move.GetToBoardId()) {
			return refusal.NoBoard(move.GetToBoardId())
		}
		return nil
	}
	command = proto.CloneOf(command)
	if field := cardField(command); field != nil {
		schema.Body(command).Set(field, protoreflect.ValueOfString(scratchID))
	}
	err := tx.run(command)
	switch refusal.ReasonOf(err) {
	case refusal.Invalid, refusal.TooLarge:
		return err
	case refusal.Forbidden:
		if schema.CommandOf(command).Target == kindData {
			return err
		}
	case refusal.NotFound:
		// The trigger's card may have a checklist or a comment that the scratch card lacks.
		target := schema.CommandOf(command).Target
		ofBoard := cardField(command) == nil && target != kindData || target == kindCard || target == kindFieldValue
		if ofBoard && tx.state.card(scratchID) != nil {
			return err
		}
	}
	return nil
}

// derivedIDs returns a source of ids that gives the same ones for the same seed.
func derivedIDs(seed string) func() string {
	count := 0
	return func() string {
		count++
		return ids.Derived(seed, strconv.Itoa(count))
	}
}
