package remote

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/boardlog/boardlog/internal/readmodel/search"
)

const (
	maxSuggestions = 3
	// maxComparedBytes bounds the names whose spelling is compared, because that takes quadratic time.
	maxComparedBytes = 200
)

// named is something that a user can give by name.
type named[T any] struct {
	name string
	candidate[T]
}

// noMatchError says that nothing has a name.
type noMatchError struct {
	kind, ref, advice string
	near              []string
}

func (e noMatchError) Error() string {
	if len(e.near) > 0 {
		return fmt.Sprintf("no %s has the id or name %q; did you mean %s? %s", e.kind, e.ref, strings.Join(e.near, " or "), e.advice)
	}
	return fmt.Sprintf("no %s has the id or name %q: %s", e.kind, e.ref, e.advice)
}

// byName returns the one thing that has exactly the name ref. If there is none and exact is false, it returns the one
// whose name differs only in case, accents or blanks. Otherwise its error suggests names that are near.
func byName[T any](all []named[T], exact bool, kind, ref, advice string) (T, error) {
	var same, alike []candidate[T]
	key := search.NameKey(ref)
	for _, one := range all {
		switch {
		case ref != "" && one.name == ref:
			same = append(same, one.candidate)
		case !exact && key != "" && search.NameKey(one.name) == key:
			alike = append(alike, candidate[T]{one.value, fmt.Sprintf("%s %q", one.line, one.name)})
		}
	}
	switch {
	case len(same) > 0:
		return only(same, kind, ref, advice)
	case len(alike) > 0:
		return only(alike, kind, ref, advice)
	}
	var none T
	return none, noMatchError{kind: kind, ref: ref, advice: advice, near: nearest(all, key)}
}

// nearest returns the few names that a key could be a slip for, or a part of. They are quoted, and the best is first.
func nearest[T any](all []named[T], key string) []string {
	type suggestion struct {
		name     string
		distance int
	}
	var near []suggestion
	differ, tolerance := diffmatchpatch.New(), utf8.RuneCountInString(key)/3
	for _, one := range all {
		other := search.NameKey(one.name)
		if other == "" || max(len(key), len(other)) > maxComparedBytes {
			continue
		}
		distance := differ.DiffLevenshtein(differ.DiffMain(key, other, false))
		if distance <= tolerance || tolerance > 0 && (strings.Contains(other, key) || sameLetters(key, other)) {
			near = append(near, suggestion{fmt.Sprintf("%q", one.name), distance})
		}
	}
	slices.SortFunc(near, func(a, b suggestion) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.name, b.name)) })
	near = slices.Compact(near)
	var names []string
	for _, one := range near[:min(len(near), maxSuggestions)] {
		names = append(names, one.name)
	}
	return names
}

// sameLetters reports whether two texts differ only in the order of their characters, as after a slip of the fingers.
func sameLetters(a, b string) bool {
	return len(a) == len(b) && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}
