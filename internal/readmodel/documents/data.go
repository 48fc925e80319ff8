package documents

import (
	"fmt"
	"iter"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
)

// Data is an application's JSON on a card.
type Data struct {
	Namespace string `bson:"namespace"`
	Key       string `bson:"key"`
	Value     JSON   `bson:"value"`
	AuthorID  string `bson:"authorId"`
}

// JSON is a value that is stored as JSON text, because MongoDB cannot hold or query every name that JSON allows.
type JSON struct{ *structpb.Value }

// MarshalBSONValue implements bson.ValueMarshaler.
func (j JSON) MarshalBSONValue() (byte, []byte, error) {
	kind, encoded, err := bson.MarshalValue(appdata.Text(j.Value))
	return byte(kind), encoded, err
}

// UnmarshalBSONValue implements bson.ValueUnmarshaler.
func (j *JSON) UnmarshalBSONValue(kind byte, encoded []byte) error {
	text, _ := bson.RawValue{Type: bson.Type(kind), Value: encoded}.StringValueOK()
	j.Value = new(structpb.Value)
	if err := j.UnmarshalJSON([]byte(text)); err != nil {
		return fmt.Errorf("read a data value: %w", err)
	}
	return nil
}

// DataKey holds one key from appdata.IndexKeys. It is a document, so that a query can apply both ends of a range to
// the same key.
type DataKey struct {
	Key string `bson:"k"`
}

// DataOf returns the application data among a card's records, and the keys that find it.
func DataOf(records iter.Seq[*boardlogv1.Record]) (data []Data, index []DataKey) {
	var keys []string
	for record := range records {
		value := record.GetData().GetValue()
		if value == nil {
			continue
		}
		namespace, key := api.NamespaceOf(record.GetKey()), api.IDOf(record.GetKey())
		data = append(data, Data{Namespace: namespace, Key: key, Value: JSON{value}, AuthorID: record.GetData().GetAuthorId()})
		keys = append(keys, appdata.IndexKeys(namespace, key, value)...)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		index = append(index, DataKey{key})
	}
	return data, index
}
