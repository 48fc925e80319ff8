package store

import (
	"slices"
	"strings"
)

// requiredMark ends the name of a field that a document must have to be in an Index.
const requiredMark = "?"

// ownerIndex is in every collection, for purges and for reading one board's documents.
var ownerIndex = Index{FieldOwner, FieldID}

// withOwnerIndex returns the indexes to make besides the one on FieldID.
func withOwnerIndex(indexes []Index) []Index {
	all := []Index{ownerIndex}
	for _, index := range indexes {
		if !slices.Equal(index, ownerIndex) && !slices.Equal(index, Index{FieldID}) {
			all = append(all, index)
		}
	}
	return all
}

// paths returns the index's fields without their marks.
func (x Index) paths() []string {
	paths := make([]string, len(x))
	for i, field := range x {
		paths[i] = strings.TrimSuffix(field, requiredMark)
	}
	return paths
}

// required returns the fields that a document must have to be in the index.
func (x Index) required() []string {
	var paths []string
	for _, field := range x {
		if path, marked := strings.CutSuffix(field, requiredMark); marked {
			paths = append(paths, path)
		}
	}
	return paths
}

// covers reports whether every document that meets the conditions is in the index.
func (x Index) covers(where []Condition) bool {
	for _, path := range x.required() {
		needsValue := func(c Condition) bool {
			compares := slices.Contains([]Op{Equal, AtLeast, Above, AtMost, Below}, c.Op)
			return c.Field == path && compares && c.Value != nil
		}
		if !slices.ContainsFunc(where, needsValue) {
			return false
		}
	}
	return true
}
