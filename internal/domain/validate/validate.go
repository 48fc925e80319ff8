// Package validate checks that a request is well formed before anything acts on it. A request must
// follow the rules in the API's schema, and must contain nothing that this build would ignore.
package validate

import (
	"errors"
	"fmt"
	"strings"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const commandsField = "commands"

// Request refuses a malformed request, naming the field and, if there is one, the command.
func Request(request proto.Message) error {
	if refused := checkKnown(request.ProtoReflect()); refused != nil {
		return refused
	}
	err := protovalidate.Validate(request, protovalidate.WithFailFast())
	invalid, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		return err
	}
	violation, message := invalid.Violations[0].Proto, explain(invalid.Violations[0])
	path := protovalidate.FieldPathString(violation.GetField())
	if path == "" {
		return refusal.New(refusal.Invalid, "%s", message)
	}
	refused := refusal.New(refusal.Invalid, "%s: %s", jsonPath(path), message)
	for _, element := range violation.GetField().GetElements() {
		if element.GetFieldName() == commandsField && element.HasIndex() {
			return refused.AtCommand(int(element.GetIndex()))
		}
	}
	return refused
}

// explain returns the message for a violation. Only ids have a pattern rule, so a pattern
// violation is explained by describing a valid id.
func explain(violation *protovalidate.Violation) string {
	const form = `an id is 1 to 64 ASCII letters, digits, "_" and "-"`
	switch {
	case violation.Proto.GetRuleId() != "string.pattern":
		return violation.Proto.GetMessage()
	case strings.Contains(violation.RuleValue.String(), api.RecoveryPrefix):
		return fmt.Sprintf(`%.80q is not the id of a recovery, which is %q and 16 of the characters a-z and 2-7`,
			violation.FieldValue.String(), api.RecoveryPrefix)
	case violation.FieldValue.String() == "":
		return "is missing; " + form
	}
	return fmt.Sprintf("%.80q is not an id; %s", violation.FieldValue.String(), form)
}

// jsonPath converts a field path from snake_case to the camelCase that callers use in JSON.
func jsonPath(path string) string {
	spelled := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		if path[i] == '_' && i+1 < len(path) && 'a' <= path[i+1] && path[i+1] <= 'z' {
			i++
			spelled = append(spelled, path[i]-'a'+'A')
		} else {
			spelled = append(spelled, path[i])
		}
	}
	return string(spelled)
}

// checkKnown refuses unknown fields and invalid timestamps. The JSON decoder rejects both, but the
// binary decoder accepts them.
func checkKnown(message protoreflect.Message) (refused *refusal.Error) {
	if unknown := message.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return refusal.New(refusal.Invalid, "%s has field %d, which this server doesn't know; it may be older than the client",
			message.Descriptor().Name(), number)
	}
	if instant, ok := message.Interface().(*timestamppb.Timestamp); ok && !instant.IsValid() {
		return refusal.New(refusal.Invalid, "a time must lie between the years 1 and 9999")
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			for i := 0; i < value.List().Len() && refused == nil; i++ {
				refused = checkKnown(value.List().Get(i).Message())
				if refused != nil && field.Name() == commandsField {
					refused = refused.AtCommand(i)
				}
			}
		default:
			refused = checkKnown(value.Message())
		}
		return refused == nil
	})
	return refused
}
