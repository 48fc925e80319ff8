package client

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// PredictData returns a board's application data as it will be if the server accepts this outbox's edits that seen
// does not include yet. Read from it to show edits at once, and to build on them while offline. Other kinds of record
// are as in seen. Undo and redaction are not predicted.
func (o *Outbox) PredictData(seen *Board) DataSource {
	o.mu.Lock()
	own := o.missingFrom(seen)
	o.mu.Unlock()
	state := seen.state
	for _, command := range own {
		if changes := predictData(state, command); len(changes) > 0 {
			state = state.Apply(&boardlogv1.Event{Changes: changes})
		}
	}
	// The wrapper hides Board's other methods, so that nobody saves a prediction as the server's board.
	return struct{ DataSource }{&Board{state: state}}
}

// predictData returns what a command does to application data. Applying it twice is harmless, because a board can
// already have an edit whose response is still on its way.
func predictData(state *board.State, command *boardlogv1.Command) (changes []*boardlogv1.Change) {
	key := schema.TargetKey(command)
	switch kind := command.GetKind().(type) {
	case *boardlogv1.Command_PutData:
		current, value := state.Get(key).GetData().GetValue(), kind.PutData.GetValue()
		if base := kind.PutData.GetBase(); base != nil {
			value, _ = appdata.Merge(base.GetValue(), current, value)
		}
		if !proto.Equal(value, current) {
			changes = append(changes, &boardlogv1.Change{Key: key, After: board.DataRecord(key, value, "")})
		}
	case *boardlogv1.Command_DeleteData:
		changes = append(changes, &boardlogv1.Change{Key: key})
	case *boardlogv1.Command_DeleteCard, *boardlogv1.Command_MoveCardToBoard:
		for record := range state.WithPrefix(key + "/" + api.DataPrefix("")) {
			changes = append(changes, &boardlogv1.Change{Key: record.GetKey()})
		}
	case *boardlogv1.Command_CopyCard:
		if kind.CopyCard.GetNewCardId() == "" || state.Get(key) != nil {
			return nil
		}
		from := api.CardKey(kind.CopyCard.GetCardId())
		for record := range state.WithPrefix(from + "/" + api.DataPrefix("")) {
			if !isAuthorOnly(state.Get, record.GetKey()) {
				copied := proto.CloneOf(record)
				copied.Key = key + strings.TrimPrefix(record.GetKey(), from)
				changes = append(changes, &boardlogv1.Change{Key: copied.GetKey(), After: copied})
			}
		}
	}
	return changes
}

// isAuthorOnly reports whether key holds data that only its author may change. A card's copy does not get such data.
func isAuthorOnly(get func(key string) *boardlogv1.Record, key string) bool {
	return schema.KindAt(key) == "data" && get(api.NamespaceKey(api.NamespaceOf(key))).GetNamespace().GetAuthorOnly()
}
