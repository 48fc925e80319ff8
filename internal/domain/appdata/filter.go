package appdata

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// CheckFilter refuses a malformed filter.
func CheckFilter(filter *boardlogv1.DataFilter) error {
	if err := CheckName("namespace", filter.GetNamespace()); err != nil {
		return err
	}
	if key := filter.GetKey(); key != "" {
		if err := CheckName("key", key); err != nil {
			return err
		}
	}
	bounds := boundsOf(filter)
	if filter.GetEquals() != nil {
		if len(bounds) > 0 {
			return invalid("it has both equals and a bound; give one of them")
		}
		return Check(filter.GetEquals())
	}
	for _, bound := range bounds {
		if _, ordered := compare(bound.value, bounds[0].value); !ordered {
			return invalid("atLeast, atMost, above and below must all be numbers, or all be strings")
		}
		if err := Check(bound.value); err != nil {
			return err
		}
	}
	return nil
}

// bound is one end of a range.
type bound struct {
	value *structpb.Value
	// side is +1 if a match lies above the value, and -1 if below.
	side      int
	inclusive bool
}

func boundsOf(filter *boardlogv1.DataFilter) []bound {
	return slices.DeleteFunc([]bound{
		{filter.GetAtLeast(), +1, true}, {filter.GetAbove(), +1, false}, {filter.GetAtMost(), -1, true}, {filter.GetBelow(), -1, false},
	}, func(b bound) bool { return b.value == nil })
}

// compare orders two numbers or two strings. Any other pair has no order.
func compare(a, b *structpb.Value) (order int, ordered bool) {
	switch kind := a.GetKind().(type) {
	case *structpb.Value_NumberValue:
		_, ordered = b.GetKind().(*structpb.Value_NumberValue)
		return cmp.Compare(kind.NumberValue, b.GetNumberValue()), ordered
	case *structpb.Value_StringValue:
		_, ordered = b.GetKind().(*structpb.Value_StringValue)
		return cmp.Compare(kind.StringValue, b.GetStringValue()), ordered
	}
	return 0, false
}

// Matches reports whether a record meets a filter that has passed CheckFilter.
func Matches(filter *boardlogv1.DataFilter, namespace, key string, value *structpb.Value) bool {
	if namespace != filter.GetNamespace() || filter.GetKey() != "" && key != filter.GetKey() {
		return false
	}
	bounds := boundsOf(filter)
	return parsePath(filter.GetPath()).leadsTo(value, func(found *structpb.Value) bool {
		if filter.GetEquals() != nil {
			return proto.Equal(found, filter.GetEquals())
		}
		return !slices.ContainsFunc(bounds, func(b bound) bool {
			order, ordered := compare(found, b.value)
			return !ordered || order != b.side && (order != 0 || !b.inclusive)
		})
	})
}

// path is the way to a part of a value.
type path struct {
	names []string
	// dotted is true if the names were joined by dots. A field's own name may have a dot, so any run of the names
	// may then be one field.
	dotted bool
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func parsePath(text string) path {
	if text == "" {
		return path{}
	}
	pointer, isPointer := strings.CutPrefix(text, "/")
	if !isPointer {
		return path{names: strings.Split(text, "."), dotted: true}
	}
	names := strings.Split(pointer, "/")
	for i, name := range names {
		names[i] = pointerEscapes.Replace(name)
	}
	return path{names: names}
}

// leadsTo reports whether test holds for any part of a value at the path. It looks into every array that it meets.
func (p path) leadsTo(value *structpb.Value, test func(*structpb.Value) bool) bool {
	if len(p.names) == 0 && test(value) {
		return true
	}
	for _, element := range value.GetListValue().GetValues() {
		if p.leadsTo(element, test) {
			return true
		}
	}
	for name, field := range value.GetStructValue().GetFields() {
		if rest, ok := p.after(name); ok && rest.leadsTo(field, test) {
			return true
		}
	}
	return false
}

// after returns the rest of the path, if it starts with a field's name.
func (p path) after(name string) (path, bool) {
	parts := []string{name}
	if p.dotted {
		parts = strings.Split(name, ".")
	}
	if len(parts) > len(p.names) || !slices.Equal(parts, p.names[:len(parts)]) {
		return path{}, false
	}
	return path{names: p.names[len(parts):], dotted: p.dotted}, true
}
