package main

import (
	"fmt"
	"regexp"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// requiredMark is the last word of a field's .proto comment if the field is required but no validation rule says so.
const requiredMark = "Required."

// types writes a section for each message and enum that belongs on the page and has no section yet.
func (p *page) types(files ...*protogen.File) {
	for _, file := range files {
		if pageOf(file.Desc) != p.name {
			continue
		}
		for _, message := range file.Messages {
			if !p.described[message] {
				p.message(message, localName(message.Desc), "")
			}
		}
		for _, enum := range file.Enums {
			p.enum(enum)
		}
	}
}

// message writes a section about a message. The text in facts, if any, goes between the comment and the fields.
func (p *page) message(message *protogen.Message, title, facts string) {
	p.described[message] = true
	p.heading(3, title)
	p.paragraph(summary(message.Desc.Name(), message.Comments))
	p.paragraph(facts)
	if len(message.Fields) > 0 {
		p.table("field", "type", "meaning")
		p.fields(message, "")
	}
	for _, oneof := range message.Oneofs {
		p.oneof(oneof)
	}
	for _, enum := range message.Enums {
		p.enum(enum)
	}
}

// fields writes a table row for each field. A nested message's fields follow the row of the field
// that holds them, with names such as `base.title`.
func (p *page) fields(message *protogen.Message, prefix string) {
	for _, field := range message.Fields {
		name := code(prefix + field.Desc.JSONName())
		if isRequired(field) {
			name = "**" + name + "**"
		}
		meaning := strings.TrimSuffix(comment(field.Comments), requiredMark) + storageNotes(field)
		p.row(name, p.typeOf(field.Desc), meaning)
		if field.Message != nil && field.Message.Desc.Parent() == message.Desc && !field.Desc.IsMap() {
			p.fields(field.Message, prefix+field.Desc.JSONName()+".")
		}
	}
}

func (p *page) oneof(oneof *protogen.Oneof) {
	if oneof.Desc.IsSynthetic() {
		return
	}
	var names []string
	for _, field := range oneof.Fields {
		names = append(names, code(field.Desc.JSONName()))
	}
	count := "At most"
	if proto.GetExtension(oneof.Desc.Options(), validate.E_Oneof).(*validate.OneofRules).GetRequired() {
		count = "Exactly"
	}
	p.paragraph(strings.TrimSpace(comment(oneof.Comments) + " " + count + " one of these is set: " + strings.Join(names, ", ") + "."))
}

func (p *page) enum(enum *protogen.Enum) {
	p.heading(3, localName(enum.Desc))
	p.paragraph(summary(enum.Desc.Name(), enum.Comments))
	p.table("value", "meaning")
	for _, value := range enum.Values {
		p.row(code(string(value.Desc.Name())), comment(value.Comments))
	}
}

func (p *page) typeOf(field protoreflect.FieldDescriptor) string {
	switch {
	case field.IsMap():
		return "map from " + p.elementType(field.MapKey()) + " to " + p.elementType(field.MapValue())
	case field.IsList():
		return "list of " + p.elementType(field)
	}
	return p.elementType(field)
}

func (p *page) elementType(field protoreflect.FieldDescriptor) string {
	message := field.Message()
	switch {
	case field.Enum() != nil:
		return p.link(localName(field.Enum()), field.Enum())
	case message == nil:
		return field.Kind().String()
	case message.ParentFile().Package() != field.ParentFile().Package():
		return strings.ToLower(string(message.Name())) // A timestamp or a duration.
	case message.Parent() != message.ParentFile():
		return "object"
	}
	return p.link(localName(message), message)
}

// isRequired reports whether a request that leaves the field out is refused.
func isRequired(field *protogen.Field) bool {
	if strings.HasSuffix(comment(field.Comments), requiredMark) {
		return true
	}
	rules := proto.GetExtension(field.Desc.Options(), validate.E_Field).(*validate.FieldRules)
	if rules.GetRequired() {
		return true
	}
	if field.Desc.HasPresence() || rules.GetIgnore() != validate.Ignore_IGNORE_UNSPECIFIED {
		return false
	}
	text := rules.GetString()
	return rules.GetRepeated().GetMinItems() > 0 || text.GetMinLen() > 0 || text.GetEmail() || rejectsEmpty(text.GetPattern())
}

func rejectsEmpty(pattern string) bool { return !regexp.MustCompile(pattern).MatchString("") }

// storageNotes returns what a stored field's options say about redaction and the format level.
func storageNotes(field *protogen.Field) string {
	var notes string
	switch proto.GetExtension(field.Desc.Options(), boardlogv1.E_Holds).(boardlogv1.Content) {
	case boardlogv1.Content_CONTENT_NAME, boardlogv1.Content_CONTENT_TEXT,
		boardlogv1.Content_CONTENT_URL, boardlogv1.Content_CONTENT_NUMBER:
		notes = " Redaction erases it."
	case boardlogv1.Content_CONTENT_COLOR:
		notes = " Redaction erases it, unless it is [a plain colour](erasure.md#colours)."
	}
	if level := proto.GetExtension(field.Desc.Options(), boardlogv1.E_FormatLevel).(uint32); level > 0 {
		notes += fmt.Sprintf(" Using it raises the board to [format level](compatibility.md#format-levels) %d.", level)
	}
	return notes
}
