package appdata

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// maxConflicts is the most fields that one refusal lists.
const maxConflicts = 20

// Merge does a three-way merge of current and proposed, which are both edits of base. Nil stands for no value.
//
// Objects merge by top-level field, also if both sides created one. Any other value is one whole. Where the sides
// conflict, the result has the proposed side, and the conflicts say so.
func Merge(base, current, proposed *structpb.Value) (*structpb.Value, []*boardlogv1.Conflict) {
	if proto.Equal(current, base) || proto.Equal(current, proposed) {
		return proposed, nil
	}
	if current.GetStructValue() == nil || proposed.GetStructValue() == nil || base != nil && base.GetStructValue() == nil {
		return proposed, []*boardlogv1.Conflict{conflict("", base, current, proposed)}
	}
	was, is, wanted := base.GetStructValue().GetFields(), current.GetStructValue().GetFields(), proposed.GetStructValue().GetFields()
	merged := make(map[string]*structpb.Value, len(is))
	maps.Copy(merged, is)
	var conflicts []*boardlogv1.Conflict
	for _, name := range ChangedFields(base, proposed) {
		if !proto.Equal(is[name], was[name]) && !proto.Equal(is[name], wanted[name]) && len(conflicts) < maxConflicts {
			conflicts = append(conflicts, conflict(name, was[name], is[name], wanted[name]))
		}
		if field, kept := wanted[name]; kept {
			merged[name] = field
		} else {
			delete(merged, name)
		}
	}
	return structpb.NewStructValue(&structpb.Struct{Fields: merged}), conflicts
}

// ChangedFields returns the names of the top-level fields that differ between two objects, sorted.
func ChangedFields(before, after *structpb.Value) []string {
	was, is := before.GetStructValue().GetFields(), after.GetStructValue().GetFields()
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return proto.Equal(was[name], is[name]) })
}

func conflict(field string, base, current, proposed *structpb.Value) *boardlogv1.Conflict {
	return &boardlogv1.Conflict{Field: field, Base: Text(base), Current: Text(current), Proposed: Text(proposed)}
}
