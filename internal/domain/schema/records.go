// Package schema reads the custom options (see options.proto) in the API's .proto files. They declare
// the key of each kind of record, the content of each field, what each command needs and does, and
// the format level that an event needs. The options are read once, at start, and never change.
package schema

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Kind is a kind of record: the name of a field in Record's "value" oneof. It is "" for an unknown kind.
type Kind string

type recordKind struct {
	kind  Kind
	field protoreflect.FieldDescriptor
	key   pattern
	// keyWithoutCard is nil, unless records of the kind can lie on the board as well as on a card.
	keyWithoutCard pattern
	// rank is nil for a kind whose records have no order.
	rank protoreflect.FieldDescriptor
}

var (
	recordValue              = new(boardlogv1.Record).ProtoReflect().Descriptor().Oneofs().ByName("value")
	recordKinds, kindsByName = readRecordKinds()
)

func readRecordKinds() ([]recordKind, map[Kind]recordKind) {
	var kinds []recordKind
	byName := map[Kind]recordKind{}
	for field := range each(recordValue.Fields()) {
		declared := option[*boardlogv1.RecordKind](field.Message(), boardlogv1.E_RecordKind)
		kind := recordKind{kind: Kind(field.Name()), field: field, key: parsePattern(declared.GetKey())}
		if declared.GetKeyWithoutCard() != "" {
			kind.keyWithoutCard = parsePattern(declared.GetKeyWithoutCard())
		}
		for inner := range each(field.Message().Fields()) {
			if ContentOf(inner) == boardlogv1.Content_CONTENT_RANK {
				kind.rank = inner
			}
		}
		kinds = append(kinds, kind)
		byName[kind.kind] = kind
	}
	return kinds, byName
}

// KindAt returns the kind of record that belongs at key.
func KindAt(key string) Kind {
	for i := range recordKinds {
		if kind := &recordKinds[i]; kind.key.matches(key) || kind.keyWithoutCard != nil && kind.keyWithoutCard.matches(key) {
			return kind.kind
		}
	}
	return ""
}

// KindOf returns the kind of a record's content.
func KindOf(record *boardlogv1.Record) Kind {
	if record.GetValue() == nil {
		return ""
	}
	return Kind(record.ProtoReflect().WhichOneof(recordValue).Name())
}

// HasText reports whether records of this kind have a field that redaction erases.
func (k Kind) HasText() bool {
	kind, known := kindsByName[k]
	if !known {
		return false
	}
	for field := range FieldsUnder(kind.field.Message()) {
		if IsErasable(ContentOf(field)) {
			return true
		}
	}
	return false
}

// Rank returns a record's rank, and whether records of its kind have a rank.
func Rank(record *boardlogv1.Record) (rank string, ranked bool) {
	kind := kindsByName[KindOf(record)]
	if kind.rank == nil {
		return "", false
	}
	return record.ProtoReflect().Get(kind.field).Message().Get(kind.rank).String(), true
}

// SetRank sets a record's rank, if its kind has one.
func SetRank(record *boardlogv1.Record, rank string) {
	if kind := kindsByName[KindOf(record)]; kind.rank != nil {
		record.ProtoReflect().Mutable(kind.field).Message().Set(kind.rank, protoreflect.ValueOfString(rank))
	}
}

// ReplaceUserInKey returns key with replace applied to the user id in it, if it has one.
func ReplaceUserInKey(key string, replace func(userID string) string) string {
	for i, part := range kindsByName[KindAt(key)].key {
		if part.placeholder == "user_id" {
			parts := strings.Split(key, "/")
			parts[i] = replace(parts[i])
			return strings.Join(parts, "/")
		}
	}
	return key
}

func option[T any](descriptor protoreflect.Descriptor, extension protoreflect.ExtensionType) T {
	return proto.GetExtension(descriptor.Options(), extension).(T)
}
