package documents

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Activity is one event of a board, or of a workspace.
type Activity struct {
	BoardID   string    `bson:"boardId"`
	Seq       int64     `bson:"seq"`
	Type      string    `bson:"type"`
	Time      time.Time `bson:"time"`
	ActorID   string    `bson:"actorId"`
	RequestID string    `bson:"requestId"`
	// CardID is empty if the event is not about a card.
	CardID string        `bson:"cardId"`
	Card   *ActivityCard `bson:"card,omitempty"`
	// Keys names the records that the event changed.
	Keys []string `bson:"keys,omitempty"`

	// WorkspaceID and Unlisted are set for a workspace's own event, which has no BoardID. The view for outside
	// readers has only the events of boards.
	WorkspaceID string `bson:"_workspaceId,omitempty"`
	Unlisted    bool   `bson:"_unlisted,omitempty"`
	// Describes lists the cards whose description the event changed. It is a list because an event that copies a
	// board belongs to no single card, but sets the descriptions of many.
	Describes []string `bson:"_describes,omitempty"`
	// Encoded is the whole event in protobuf, which keeps what this build doesn't know.
	Encoded []byte `bson:"_event"`
}

// ActivityCard is the card that an event is about, as it stood then.
type ActivityCard struct {
	Title        string `bson:"title"`
	ListID       string `bson:"listId"`
	ListName     string `bson:"listName"`
	FromListID   string `bson:"fromListId,omitempty"`
	FromListName string `bson:"fromListName,omitempty"`
}

// Event decodes the whole event.
func (a *Activity) Event() (*boardlogv1.Event, error) {
	event := new(boardlogv1.Event)
	if err := proto.Unmarshal(a.Encoded, event); err != nil {
		return nil, fmt.Errorf("decode the activity of event %d on board %s: %w", a.Seq, a.BoardID, err)
	}
	return event, nil
}
