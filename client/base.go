package client

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// fillBases gives each command that has no base the one that its author believed: the board that
// they saw, after their own earlier commands.
func fillBases(seen *Board, earlier, commands []*boardlogv1.Command) {
	for _, command := range commands {
		nameOptions(command)
		fillBase(belief{seen, earlier}, command)
		earlier = append(earlier, command)
	}
}

// nameOptions picks the ids that the server would, so that a later base can name them.
func nameOptions(command *boardlogv1.Command) {
	created, updated := command.GetCreateField().GetOptions(), command.GetUpdateField().GetOptions().GetOptions()
	for _, options := range [][]*boardlogv1.FieldOption{created, updated} {
		for _, option := range options {
			option.Id = cmp.Or(option.GetId(), newID())
		}
	}
}

// fillBase leaves the base out if nothing is believed of the command's record. Where a missing record
// is itself a belief, such as an empty description, what would hold the record must be known.
func fillBase(believed belief, command *boardlogv1.Command) {
	key, body := schema.TargetKey(command), schema.Body(command)
	switch kind := command.GetKind().(type) {
	case *boardlogv1.Command_EditDescription:
		if edit := kind.EditDescription; edit.BaseText == nil && believed.record(api.CardKey(edit.GetCardId())) != nil {
			edit.BaseText = new(believed.record(key).GetDescription().GetText())
		}
	case *boardlogv1.Command_SetFieldValue:
		if set := kind.SetFieldValue; set.GetBase() == nil && believed.record(api.CardKey(set.GetCardId())) != nil {
			set.Base = &boardlogv1.SetFieldValue_Base{Value: proto.CloneOf(believed.record(key).GetFieldValue())}
		}
	case *boardlogv1.Command_MoveCard: // Also within a list, which the card may have left since.
		if move, card := kind.MoveCard, believed.record(key).GetCard(); move.GetBase() == nil && card != nil {
			move.Base = &boardlogv1.MoveCard_Base{ListId: new(card.GetListId())}
		}
	case *boardlogv1.Command_SetMember:
		if set := kind.SetMember; set.GetBase() == nil && believed.seen.loaded {
			set.Base = &boardlogv1.SetMember_Base{Role: new(believed.record(key).GetMember().GetRole())}
		}
	default:
		if base := fieldOf(body, "base"); base != nil && !body.Has(base) {
			if record := schema.Body(believed.record(key)); record != nil {
				copyBase(body, body.Mutable(base).Message(), record)
			}
		}
	}
}

// copyBase copies from a record the fields that a command sets. A command, its base and its record
// use one name for a field; `clear_x` in a command removes x, and `no_x` in a base says it was missing.
func copyBase(command, base, record protoreflect.Message) {
	fields := base.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name := string(field.Name())
		was := fieldOf(record, name)
		if was == nil || !sets(command, name) && !sets(command, "clear_"+name) {
			continue
		}
		switch {
		case was.IsList():
			wrapper := base.Mutable(field).Message()
			put(wrapper, fieldOf(wrapper, name), record.Get(was))
		case was.HasPresence() && !record.Has(was):
			base.Set(fieldOf(base, "no_"+name), protoreflect.ValueOfBool(true))
		default:
			base.Set(field, record.Get(was))
		}
	}
}

// sets reports whether a command names a field. Texts that may be emptied are always named, unless
// the schema makes them optional; an id or a flag that is left empty is not.
func sets(command protoreflect.Message, name string) bool {
	field := fieldOf(command, name)
	if field == nil {
		return false
	}
	return command.Has(field) || !field.HasPresence() && field.Kind() == protoreflect.StringKind && !strings.HasSuffix(name, "_id")
}

// put is Set, which cannot take an empty list.
func put(message protoreflect.Message, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	if field.IsList() && value.List().Len() == 0 {
		message.Clear(field)
	} else {
		message.Set(field, value)
	}
}

func fieldOf(message protoreflect.Message, name string) protoreflect.FieldDescriptor {
	if message == nil {
		return nil
	}
	return message.Descriptor().Fields().ByName(protoreflect.Name(name))
}
