package board

import (
	"math"
	"net/url"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// checkEvent checks an event that has just been applied. The event's records must be well formed. Board and card
// totals are checked only if the event increased them, so a board or card that is over a limit can always shrink.
func (s *State) checkEvent(event *boardlogv1.Event, before totals) error {
	cardGrowth := map[string]int{}
	onlyRedacts := true
	for _, change := range event.GetChanges() {
		if err := checkRecord(change.GetAfter()); err != nil {
			return err
		}
		key := change.GetKey()
		growth := recordBytes(key, change.GetAfter()) - recordBytes(key, change.GetBefore())
		onlyRedacts = onlyRedacts && (growth <= 0 || change.GetAfter().GetRedaction() != nil)
		if cardID := api.CardIDOf(key); cardID != "" {
			cardGrowth[cardID] += growth
		}
	}
	largest := 0
	for cardID, growth := range cardGrowth {
		if growth > 0 {
			largest = max(largest, s.tally(api.CardKey(cardID)))
		}
	}
	if onlyRedacts {
		return nil // Redaction must work even on a full board.
	}
	if err := limits.CardBytes.Check(largest); err != nil {
		return err
	}
	if err := checkGrowth(limits.BoardCards, before.cards, s.totals.cards); err != nil {
		return err
	}
	if err := checkGrowth(limits.BoardFields, before.fields, s.totals.fields); err != nil {
		return err
	}
	if err := checkGrowth(limits.Members, before.members, s.totals.members); err != nil {
		return err
	}
	if err := checkGrowth(limits.BoardRules, before.rules, s.totals.rules); err != nil {
		return err
	}
	if err := checkGrowth(limits.BoardNamespaces, before.namespaces, s.totals.namespaces); err != nil {
		return err
	}
	return checkGrowth(limits.BoardBytes, before.bytes, s.totals.bytes)
}

func checkGrowth(limit limits.Limit, before, after int) error {
	if after <= before {
		return nil
	}
	return limit.Check(after)
}

// checkRecord refuses content that no record may hold. Empty text is allowed, because redaction produces it.
func checkRecord(record *boardlogv1.Record) error {
	if err := checkValues(record); err != nil {
		return err
	}
	switch value := record.GetValue().(type) {
	case *boardlogv1.Record_Member:
		if role := value.Member.GetRole(); role < viewer || role > admin {
			return invalid("role must be one of %s, %s, %s and %s", viewer, commenter, editor, admin)
		}
	case *boardlogv1.Record_Attachment:
		return checkAttachment(value.Attachment)
	case *boardlogv1.Record_Field:
		return checkField(value.Field)
	case *boardlogv1.Record_Rule:
		return checkRuleRecord(value.Rule)
	case *boardlogv1.Record_Namespace:
		return checkNamespace(value.Namespace)
	case *boardlogv1.Record_Card:
		return checkCardSets(value.Card.GetLabelIds(), value.Card.GetAssigneeIds())
	}
	return nil
}

// checkValues checks each field of a message against the kind of content that the schema declares for the field.
func checkValues(message proto.Message) error {
	for value := range schema.Values(message) {
		if err := checkValue(value); err != nil {
			return err
		}
	}
	return nil
}

func checkValue(value schema.Value) error {
	switch value.Content {
	case boardlogv1.Content_CONTENT_NAME, boardlogv1.Content_CONTENT_COLOR:
		return limits.NameCharacters.CheckText(value.String())
	case boardlogv1.Content_CONTENT_TEXT:
		return limits.TextCharacters.CheckText(value.String())
	case boardlogv1.Content_CONTENT_URL:
		return checkURL(value.String())
	case boardlogv1.Content_CONTENT_NUMBER:
		if math.IsNaN(value.Float()) || math.IsInf(value.Float(), 0) {
			return invalid("a number must be finite")
		}
	case boardlogv1.Content_CONTENT_JSON:
		return appdata.Check(value.Message().Interface().(*structpb.Value))
	case boardlogv1.Content_CONTENT_ID:
		return checkIDs(value.String())
	case boardlogv1.Content_CONTENT_OPTIONAL_ID, boardlogv1.Content_CONTENT_USER_ID:
		if value.InList || value.String() != "" {
			return checkIDs(value.String())
		}
	case boardlogv1.Content_CONTENT_DAY:
		return checkDay(value.String())
	case boardlogv1.Content_CONTENT_TIME_ZONE:
		return checkZone(value.String())
	default: // Keys and ranks are skipped: commands never choose them, and checkChange checks imported ones.
		if at := value.Time(); at != nil && !at.IsValid() {
			return errTimeOutOfRange()
		}
	}
	return nil
}

func checkCardSets(labelIDs, assigneeIDs []string) error {
	if err := limits.CardLabels.Check(len(labelIDs)); err != nil {
		return err
	}
	return limits.CardAssignees.Check(len(assigneeIDs))
}

func checkField(field *boardlogv1.Field) error {
	if err := limits.FieldOptions.Check(len(field.GetOptions())); err != nil {
		return err
	}
	if err := limits.FieldBytes.Check(proto.Size(field)); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, option := range field.GetOptions() {
		if seen[option.GetId()] {
			return invalid("two options have the id %q", option.GetId())
		}
		seen[option.GetId()] = true
	}
	return nil
}

func checkZone(name string) error {
	if zone(name) == nil {
		return invalid("%.80q is not a time zone; use an IANA name such as Europe/Berlin", name)
	}
	return nil
}

func checkURL(link string) error {
	if link == "" {
		return nil
	}
	if err := limits.NameCharacters.CheckText(link); err != nil {
		return err
	}
	if parsed, err := url.Parse(link); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return invalid("%.80q is not an absolute http or https URL", link)
	}
	return nil
}
