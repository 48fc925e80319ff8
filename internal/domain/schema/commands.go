package schema

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Command holds what the schema declares about a kind of command. It is zero for an empty or unknown command.
type Command struct {
	// Name is the command's key in JSON, such as "createCard".
	Name string
	// Role is the lowest role that may send it. It is ROLE_UNSPECIFIED if the command needs none.
	Role          boardlogv1.Role
	WhileArchived bool
	// Target is the kind of record that the command acts on, or "" if only the server can determine that.
	Target Kind
	Effect boardlogv1.Effect
	// Emits holds the event types that the command can produce.
	Emits []string

	key pattern
}

var commands = readCommands()

func readCommands() map[protoreflect.FullName]Command {
	commands := map[protoreflect.FullName]Command{}
	for _, field := range commandFields() {
		declared := option[*boardlogv1.CommandKind](field.Message(), boardlogv1.E_CommandKind)
		command := Command{
			Name: field.JSONName(), Role: roleOf(declared.GetRole()), WhileArchived: declared.GetWhileArchived(),
			Target: Kind(declared.GetTarget()), Effect: declared.GetEffect(),
		}
		command.key = kindsByName[command.Target].key
		if declared.GetTargetKey() != "" {
			command.key = parsePattern(declared.GetTargetKey())
		}
		for _, event := range emitsOf(field.Message()) {
			command.Emits = append(command.Emits, event.GetType())
		}
		commands[field.Message().FullName()] = command
	}
	return commands
}

// roleOf converts a declared role. A command that declares none needs admin, so a forgotten option grants no access.
func roleOf(declared boardlogv1.CommandRole) boardlogv1.Role {
	switch declared {
	case boardlogv1.CommandRole_COMMAND_ROLE_NONE:
		return boardlogv1.Role_ROLE_UNSPECIFIED
	case boardlogv1.CommandRole_COMMAND_ROLE_VIEWER:
		return boardlogv1.Role_ROLE_VIEWER
	case boardlogv1.CommandRole_COMMAND_ROLE_COMMENTER:
		return boardlogv1.Role_ROLE_COMMENTER
	case boardlogv1.CommandRole_COMMAND_ROLE_EDITOR:
		return boardlogv1.Role_ROLE_EDITOR
	default:
		return boardlogv1.Role_ROLE_ADMIN
	}
}

func commandFields() []protoreflect.FieldDescriptor {
	var fields []protoreflect.FieldDescriptor
	for _, union := range []proto.Message{new(boardlogv1.Command), new(boardlogv1.WorkspaceCommand)} {
		for field := range each(union.ProtoReflect().Descriptor().Oneofs().Get(0).Fields()) {
			fields = append(fields, field)
		}
	}
	return fields
}

// CommandOf returns the declaration of the command in a Command or a WorkspaceCommand.
func CommandOf(union proto.Message) Command {
	if body := Body(union); body != nil {
		return commands[body.Descriptor().FullName()]
	}
	return Command{}
}

// TargetKey returns the key of the record that a command is about, or "" if it declares none.
func TargetKey(union proto.Message) string {
	command, body := CommandOf(union), Body(union)
	if onBoard := kindsByName[command.Target].keyWithoutCard; onBoard != nil && !body.Has(body.Descriptor().Fields().ByName("card_id")) {
		return onBoard.fill(body)
	}
	return command.key.fill(body)
}

// Body returns the message that a Command, a WorkspaceCommand or a Record holds, or nil.
func Body(union proto.Message) protoreflect.Message {
	message := union.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if field == nil {
		return nil
	}
	return message.Get(field).Message()
}
