package documents

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Comments renders comment records, newest first.
func Comments(records iter.Seq[*boardlogv1.Record]) []Comment {
	var comments []Comment
	for record := range records {
		if comment := record.GetComment(); comment != nil {
			comments = append(comments, Comment{
				ID: api.IDOf(record.GetKey()), Text: comment.GetText(), AuthorID: comment.GetAuthorId(),
				CreatedAt: comment.GetCreatedAt().AsTime(), EditedAt: OptionalTime(comment.GetEditedAt()),
			})
		}
	}
	slices.SortFunc(comments, newestFirst)
	return comments
}

// newestFirst is the order of a card's comments. No edit changes it.
func newestFirst(a, b Comment) int {
	return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ID, a.ID))
}

// OptionalTime returns nil for a timestamp that is not set.
func OptionalTime(timestamp *timestamppb.Timestamp) *time.Time {
	if timestamp == nil {
		return nil
	}
	return new(timestamp.AsTime())
}
