package board

import (
	"iter"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Diff yields the changes that turn one state into another, in key order, for keys after afterKey.
func Diff(from, to *State, afterKey string) iter.Seq[*boardlogv1.Change] {
	return func(yield func(*boardlogv1.Change) bool) {
		old, current := from.entries.Iter(), to.entries.Iter()
		hasOld, hasCurrent := old.Seek(afterKey+"\x00"), current.Seek(afterKey+"\x00")
		for hasOld || hasCurrent {
			inOld := hasOld && (!hasCurrent || old.Key() <= current.Key())
			inCurrent := hasCurrent && (!hasOld || current.Key() <= old.Key())
			var key string
			var before, after *boardlogv1.Record
			if inOld {
				key, before = old.Key(), old.Value().Record
				hasOld = old.Next()
			}
			if inCurrent {
				key, after = current.Key(), current.Value().Record
				hasCurrent = current.Next()
			}
			if before != after && !proto.Equal(before, after) && !yield(&boardlogv1.Change{Key: key, Before: before, After: after}) {
				return
			}
		}
	}
}
