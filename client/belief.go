package client

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// belief is a board as the user expects it to be: the copy that they saw, plus their own later commands. It
// applies what they typed, not the server's result, because a merge may contain text that they never saw. Only
// the fields that can appear in a base are accurate.
type belief struct {
	seen *Board
	own  []*boardlogv1.Command
}

// record returns the record at key, or nil.
func (b belief) record(key string) *boardlogv1.Record {
	record := proto.CloneOf(b.seen.Get(key))
	for i, command := range b.own {
		if from := sourceOf(command, key); from != "" {
			record = belief{b.seen, b.own[:i]}.record(from)
			if isAuthorOnly(b.record, key) {
				record = nil
			}
		}
		record = applyOwn(record, key, command)
	}
	return record
}

// knowsData reports whether the client knows all the application data on a card, or on the board if cardID is empty.
func (b belief) knowsData(cardID string) bool {
	if cardID == "" {
		return b.seen.loaded
	}
	return b.record(api.CardKey(cardID)) != nil
}

// sourceOf returns the key of the record that a command copies or moves to key, or "" if there is none.
func sourceOf(command *boardlogv1.Command, key string) string {
	if copied := command.GetCopyCard(); copied != nil && copied.GetNewCardId() != "" && api.CardIDOf(key) == copied.GetNewCardId() {
		return api.CardKey(copied.GetCardId()) + strings.TrimPrefix(key, api.CardKey(copied.GetNewCardId()))
	}
	if move := command.GetMoveItem(); move != nil && key == api.ItemKey(move.GetCardId(), move.GetToChecklistId(), move.GetItemId()) {
		return api.ItemKey(move.GetCardId(), move.GetChecklistId(), move.GetItemId())
	}
	return ""
}

// applyOwn returns the record at key as it is after a command. It may modify the record passed in.
func applyOwn(record *boardlogv1.Record, key string, command *boardlogv1.Command) *boardlogv1.Record {
	if create := command.GetCreateCard(); create != nil && key == api.DescriptionKey(create.GetCardId()) {
		return &boardlogv1.Record{
			Value: &boardlogv1.Record_Description{Description: &boardlogv1.Description{Text: create.GetDescription()}},
		}
	}
	declared := schema.CommandOf(command)
	if schema.TargetKey(command) != key {
		return record
	}
	switch kind := command.GetKind().(type) {
	case *boardlogv1.Command_RemoveMember, *boardlogv1.Command_DeleteData:
		return nil
	case *boardlogv1.Command_SetFieldValue:
		return &boardlogv1.Record{Value: &boardlogv1.Record_FieldValue{FieldValue: kind.SetFieldValue.GetValue()}}
	case *boardlogv1.Command_CopyCard:
		if card := record.GetCard(); card != nil {
			card.Title, card.ListId = cmp.Or(kind.CopyCard.GetTitle(), card.GetTitle()), cmp.Or(kind.CopyCard.GetListId(), card.GetListId())
			card.Archived = false
		}
		return record
	}
	if declared.Effect == boardlogv1.Effect_EFFECT_DELETE {
		return record // The deletion may be refused, and later edits would then still need their base.
	}
	if declared.Effect == boardlogv1.Effect_EFFECT_CREATE || declared.Effect == boardlogv1.Effect_EFFECT_PUT {
		record = new(boardlogv1.Record)
		record.ProtoReflect().Mutable(fieldOf(record.ProtoReflect(), string(declared.Target)))
	}
	if value := schema.Body(record); value != nil {
		copyEdits(schema.Body(command), value)
	}
	if settings := record.GetBoard(); command.GetCreateBoard() != nil {
		settings.TimeZone = cmp.Or(settings.GetTimeZone(), "UTC")
		settings.Visibility = cmp.Or(settings.GetVisibility(), boardlogv1.Visibility_VISIBILITY_PRIVATE)
	}
	return record
}

// copyEdits sets in a record the fields that a command sets.
func copyEdits(command, record protoreflect.Message) {
	copyDateEdits(command, record)
	fields := record.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name := string(field.Name())
		if schema.DateFieldOf(field) != "" || !sets(command, name) {
			continue
		}
		edit := fieldOf(command, name)
		value := command.Get(edit)
		if field.IsList() && !edit.IsList() {
			value = value.Message().Get(fieldOf(value.Message(), name))
		}
		put(record, field, value)
	}
}

// acceptedEdits remembers the latest accepted requests, because a response often arrives before the request's
// events do. Forgetting a request too soon can cause a needless conflict, but never a lost edit.
type acceptedEdits struct {
	edits []acceptedEdit
	bytes int
}

type acceptedEdit struct {
	request *boardlogv1.SubmitRequest
	bytes   int
	seq     uint64
	at      time.Time
}

const (
	maxAcceptedEdits = 1_000
	maxAcceptedBytes = 2 * maxRequestBytes
)

func (a *acceptedEdits) add(entry *Entry, response *boardlogv1.SubmitResponse) {
	cursor, _ := api.ParseCursor(response.GetCursor())
	a.edits = append(a.edits, acceptedEdit{request: entry.request, bytes: entry.bytes, seq: cursor.Seq, at: time.Now()})
	for a.bytes += entry.bytes; len(a.edits) > maxAcceptedEdits || a.bytes > maxAcceptedBytes; {
		a.bytes -= a.edits[0].bytes
		a.edits = slices.Delete(a.edits, 0, 1)
	}
}

// missingFrom returns the accepted commands that seen does not include yet. It skips commands accepted before
// the last reset: they are either in seen already, or in a history that no longer exists.
func (a *acceptedEdits) missingFrom(seen *Board) (commands []*boardlogv1.Command) {
	for _, edit := range a.edits {
		if edit.request.GetBoardId() == seen.id && edit.seq > seen.cursor.Seq && edit.at.After(seen.resetAt) {
			commands = append(commands, edit.request.GetCommands()...)
		}
	}
	return commands
}
