package board

import (
	"cmp"
	"math"
	"net/url"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// checkEvent judges an event that has just been applied: its records must be well formed, and
// what it made larger must be within the limits. So whatever is too large can always shrink.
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
		return nil // Even a full board can be rid of a secret.
	}
	return cmp.Or(
		limits.CardBytes.Check(largest),
		checkGrowth(limits.BoardCards, before.cards, s.totals.cards),
		checkGrowth(limits.BoardFields, before.fields, s.totals.fields),
		checkGrowth(limits.Members, before.members, s.totals.members),
		checkGrowth(limits.BoardBytes, before.bytes, s.totals.bytes),
	)
}

func checkGrowth(limit limits.Limit, before, after int) error {
	if after <= before {
		return nil
	}
	return limit.Check(after)
}

// checkRecord refuses content that no record may hold. Text may be empty, as redaction leaves it.
func checkRecord(record *boardlogv1.Record) error {
	name, text := limits.NameCharacters.CheckText, limits.TextCharacters.CheckText
	switch value := record.GetValue().(type) {
	case *boardlogv1.Record_Board:
		settings := value.Board
		return cmp.Or(name(settings.GetName()), text(settings.GetDescription()),
			checkZone(settings.GetTimeZone()), checkOptionalIDs(settings.GetWorkspaceId()))
	case *boardlogv1.Record_Workspace:
		return name(value.Workspace.GetName())
	case *boardlogv1.Record_Member:
		if role := value.Member.GetRole(); role < viewer || role > admin {
			return invalid("role must be one of %s, %s, %s and %s", viewer, commenter, editor, admin)
		}
	case *boardlogv1.Record_List:
		return name(value.List.GetName())
	case *boardlogv1.Record_Label:
		return cmp.Or(name(value.Label.GetName()), name(value.Label.GetColor()))
	case *boardlogv1.Record_Field:
		return checkField(value.Field)
	case *boardlogv1.Record_Card:
		return checkCard(value.Card)
	case *boardlogv1.Record_Description:
		return text(value.Description.GetText())
	case *boardlogv1.Record_Comment:
		comment := value.Comment
		return cmp.Or(text(comment.GetText()), checkOptionalIDs(comment.GetAuthorId()),
			checkTimes(comment.GetCreatedAt(), comment.GetEditedAt()))
	case *boardlogv1.Record_Attachment:
		link := value.Attachment
		return cmp.Or(name(link.GetName()), name(link.GetUrl()), checkURL(link.GetUrl()),
			checkOptionalIDs(link.GetCreatorId()), checkTimes(link.GetCreatedAt()))
	case *boardlogv1.Record_Checklist:
		return name(value.Checklist.GetName())
	case *boardlogv1.Record_Item:
		return cmp.Or(name(value.Item.GetText()), checkOptionalIDs(value.Item.GetAssigneeId()), checkTimes(value.Item.GetDue()))
	case *boardlogv1.Record_FieldValue:
		field := value.FieldValue
		if math.IsNaN(field.GetNumber()) || math.IsInf(field.GetNumber(), 0) {
			return invalid("a number must be finite")
		}
		return cmp.Or(text(field.GetText()), checkOptionalIDs(field.GetOptionId()), checkTimes(field.GetDate()))
	case *boardlogv1.Record_MovedCard:
		return checkIDs(value.MovedCard.GetBoardId())
	}
	return nil
}

func checkCard(card *boardlogv1.Card) error {
	return cmp.Or(
		limits.NameCharacters.CheckText(card.GetTitle()),
		limits.CardLabels.Check(len(card.GetLabelIds())),
		limits.CardAssignees.Check(len(card.GetAssigneeIds())),
		checkIDs(card.GetListId()), checkIDs(card.GetLabelIds()...), checkIDs(card.GetAssigneeIds()...),
		checkOptionalIDs(card.GetCreatorId()),
		checkTimes(card.GetStart(), card.GetDue(), card.GetCreatedAt()),
	)
}

func checkField(field *boardlogv1.Field) error {
	name := limits.NameCharacters.CheckText
	err := cmp.Or(name(field.GetName()), limits.FieldOptions.Check(len(field.GetOptions())), limits.FieldBytes.Check(proto.Size(field)))
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, option := range field.GetOptions() {
		if err := cmp.Or(checkIDs(option.GetId()), name(option.GetName()), name(option.GetColor())); err != nil {
			return err
		}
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
	if parsed, err := url.Parse(link); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return invalid("%.80q is not an absolute http or https URL", link)
	}
	return nil
}

func checkTimes(times ...*timestamppb.Timestamp) error {
	for _, at := range times {
		if at != nil && !at.IsValid() {
			return invalid("a time must lie between the years 1 and 9999")
		}
	}
	return nil
}
