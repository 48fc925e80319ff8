package client

import (
	"encoding/json"
	"fmt"
	"iter"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
)

// Namespace is the name of a kind of application data, whose values encoding/json converts to and from T:
//
//	const times = client.Namespace[Entry]("time")
//
// In every method, an empty card id means the board itself.
type Namespace[T any] string

// DataSource is where a [Namespace] reads records: a [Board], or the result of [Outbox.PredictData].
type DataSource interface {
	Get(key string) *boardlogv1.Record
	Records(prefix string) iter.Seq[*boardlogv1.Record]
}

// Data is a record of a [Namespace].
type Data[T any] struct {
	Key   string
	Value T
	// AuthorID is who last changed the value. It is empty while that change is only predicted.
	AuthorID string
}

// Get returns a record's value, and whether there is such a record.
func (n Namespace[T]) Get(from DataSource, cardID, key string) (value T, found bool, err error) {
	stored := from.Get(api.DataKey(cardID, string(n), key)).GetData().GetValue()
	if stored == nil {
		return value, false, nil
	}
	value, err = n.Decode(stored)
	return value, true, err
}

// All yields the records on a card, by key. It yields an error for a value that is no T, and can go on after it.
func (n Namespace[T]) All(from DataSource, cardID string) iter.Seq2[Data[T], error] {
	return func(yield func(Data[T], error) bool) {
		for record := range from.Records(api.DataKey(cardID, string(n), "")) {
			data := record.GetData()
			if data.GetValue() == nil {
				continue
			}
			value, err := n.Decode(data.GetValue())
			if !yield(Data[T]{Key: api.IDOf(record.GetKey()), Value: value, AuthorID: data.GetAuthorId()}, err) {
				return
			}
		}
	}
}

// Put returns the command that stores a whole value.
func (n Namespace[T]) Put(cardID, key string, value T) (*boardlogv1.Command, error) {
	encoded, err := n.Encode(value)
	if err != nil {
		return nil, err
	}
	return n.put(cardID, key, encoded, nil), nil
}

// Update returns the command that stores what change makes of a record's value. With no record, change gets the zero
// T. Top-level fields that it leaves alone stay as they are on the server, even those that T does not have.
func (n Namespace[T]) Update(from DataSource, cardID, key string, change func(*T)) (*boardlogv1.Command, error) {
	value, found, err := n.Get(from, cardID, key)
	if err != nil {
		return nil, err
	}
	before, err := n.Encode(value)
	if err != nil {
		return nil, err
	}
	change(&value)
	after, err := n.Encode(value)
	if err != nil {
		return nil, err
	}
	stored := from.Get(api.DataKey(cardID, string(n), key)).GetData().GetValue()
	if found {
		after, _ = appdata.Merge(before, stored, after)
	}
	return n.put(cardID, key, after, &boardlogv1.PutData_Base{Value: stored}), nil
}

func (n Namespace[T]) put(cardID, key string, value *structpb.Value, base *boardlogv1.PutData_Base) *boardlogv1.Command {
	put := &boardlogv1.PutData{CardId: cardID, Namespace: string(n), Key: key, Value: value, Base: base}
	return &boardlogv1.Command{Kind: &boardlogv1.Command_PutData{PutData: put}}
}

// Delete returns the command that removes a record.
func (n Namespace[T]) Delete(cardID, key string) *boardlogv1.Command {
	remove := &boardlogv1.DeleteData{CardId: cardID, Namespace: string(n), Key: key}
	return &boardlogv1.Command{Kind: &boardlogv1.Command_DeleteData{DeleteData: remove}}
}

// Encode converts a value for the API. It fails for a whole number too large to come back the same, such as most above
// 2^53. Store those as strings, with the `json:",string"` tag.
func (n Namespace[T]) Encode(value T) (*structpb.Value, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode a value of namespace %q: %w", string(n), err)
	}
	encoded, err := appdata.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("encode a value of namespace %q: %w", string(n), err)
	}
	return encoded, nil
}

// Decode converts a value from a record, an event or a card's view.
func (n Namespace[T]) Decode(stored *structpb.Value) (T, error) {
	var value T
	if err := json.Unmarshal([]byte(appdata.Text(stored)), &value); err != nil {
		return value, fmt.Errorf("decode a value of namespace %q: %w", string(n), err)
	}
	return value, nil
}
