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

// fillBases sets the base of each command that has none. The base comes from the board that the user saw, with
// the user's own earlier commands applied.
func fillBases(seen *Board, earlier, commands []*boardlogv1.Command) {
	for _, command := range commands {
		nameOptions(command)
		fillBase(belief{seen, earlier}, command)
		earlier = append(earlier, command)
	}
}

// nameOptions generates the missing ids of a custom field's options. The server would otherwise generate them,
// and then the base of a later command could not refer to them.
func nameOptions(command *boardlogv1.Command) {
	created, updated := command.GetCreateField().GetOptions(), command.GetUpdateField().GetOptions().GetOptions()
	for _, options := range [][]*boardlogv1.FieldOption{created, updated} {
		for _, option := range options {
			option.Id = cmp.Or(option.GetId(), newID())
		}
	}
}

// fillBase sets a command's base, unless the client does not know the record that the command changes. A
// missing record can also be a base, such as an empty description, but only if the client knows the card or
// board that the record belongs to.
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
	case *boardlogv1.Command_PutData:
		if put := kind.PutData; put.GetBase() == nil && believed.knowsData(put.GetCardId()) {
			put.Base = &boardlogv1.PutData_Base{Value: believed.record(key).GetData().GetValue()}
		}
	case *boardlogv1.Command_DeleteData:
		if remove := kind.DeleteData; remove.GetBase() == nil && believed.knowsData(remove.GetCardId()) {
			remove.Base = &boardlogv1.DeleteData_Base{Value: believed.record(key).GetData().GetValue()}
		}
	case *boardlogv1.Command_MoveCard:
		// A move within a list needs a base too, because someone may have moved the card to another list.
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

// copyBase copies into base the record's current value of each field that the command sets. A field has the
// same name in all three messages.
func copyBase(command, base, record protoreflect.Message) {
	copyDateBases(command, base, record)
	fields := base.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name := string(field.Name())
		was := fieldOf(record, name)
		if was == nil || schema.DateFieldOf(field) != "" || !sets(command, name) {
			continue
		}
		if was.IsList() {
			wrapper := base.Mutable(field).Message()
			put(wrapper, fieldOf(wrapper, name), record.Get(was))
		} else {
			base.Set(field, record.Get(was))
		}
	}
}

// sets reports whether a command sets the named field. An empty string counts as set, unless the field is
// optional in the schema or is an id. A flag that is left empty does not count as set.
func sets(command protoreflect.Message, name string) bool {
	field := fieldOf(command, name)
	if field == nil {
		return false
	}
	return command.Has(field) || !field.HasPresence() && field.Kind() == protoreflect.StringKind && !strings.HasSuffix(name, "_id")
}

// put is like message.Set, but also accepts an empty list, which clears the field.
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
