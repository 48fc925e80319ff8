package board

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// dataCommand is what putData and deleteData have in common.
type dataCommand interface {
	GetCardId() string
	GetNamespace() string
	GetKey() string
	GetOnBoard() bool
}

func (tx *transaction) putData(command *boardlogv1.PutData) error {
	key, err := tx.dataKey(command)
	if err != nil {
		return err
	}
	value := command.GetValue()
	if value == nil {
		return invalid("value is missing; to remove the record, use deleteData")
	}
	if err := appdata.Check(value); err != nil {
		return err
	}
	u := &update{current: tx.state.Get(key)}
	if err := tx.permitDataChange(key, u.current); err != nil {
		return err
	}
	if base := command.GetBase(); base != nil {
		if value, err = u.mergeData(key, base.GetValue(), value); err != nil {
			return err
		}
	}
	if proto.Equal(value, u.current.GetData().GetValue()) {
		return nil
	}
	record := withData(cmp.Or(u.current, DataRecord(key, nil, "")), value, tx.dataAuthor(key))
	if err := tx.checkData(record); err != nil {
		return err
	}
	return tx.put(choose(u.current == nil, api.EventDataCreated, api.EventDataUpdated), record)
}

func (tx *transaction) deleteData(command *boardlogv1.DeleteData) error {
	key, err := tx.dataKey(command)
	if err != nil {
		return err
	}
	u, _, err := tx.startUpdate(key)
	if err != nil {
		return err
	}
	if err := tx.requireDataAuthorOrAdmin(u.current, tx.role()); err != nil {
		return err
	}
	if base := command.GetBase(); base != nil {
		if _, err := u.mergeData(key, base.GetValue(), nil); err != nil {
			return err
		}
	}
	return tx.remove(api.EventDataDeleted, key)
}

// dataKey returns the key that a command names. It refuses if the caller may not write to the namespace, or if the
// card is missing.
func (tx *transaction) dataKey(command dataCommand) (string, error) {
	if err := appdata.CheckName("namespace", command.GetNamespace()); err != nil {
		return "", err
	}
	if err := appdata.CheckName("key", command.GetKey()); err != nil {
		return "", err
	}
	key := api.DataKey(command.GetCardId(), command.GetNamespace(), command.GetKey())
	if err := tx.requireDataRole(key, tx.role()); err != nil || command.GetCardId() == "" {
		return key, err
	}
	if command.GetOnBoard() {
		return "", invalid("give either cardId or onBoard")
	}
	_, err := tx.find(api.CardKey(command.GetCardId()))
	return key, err
}

// mergeData returns proposed, with the changes that others have made to the current value since base.
func (u *update) mergeData(key string, base, proposed *structpb.Value) (*structpb.Value, error) {
	if base != nil {
		if err := appdata.Check(base); err != nil {
			return nil, err
		}
	}
	var merged *structpb.Value
	merged, u.conflicts = appdata.Merge(base, u.current.GetData().GetValue(), proposed)
	return merged, u.err(key)
}

// revertData undoes a change from before to after, and keeps the later changes to other top-level fields.
func (u *undoing) revertData(current, before, after *boardlogv1.Record) (*boardlogv1.Record, error) {
	value, err := (&update{current: current}).mergeData(current.GetKey(), after.GetData().GetValue(), before.GetData().GetValue())
	if err != nil || proto.Equal(value, current.GetData().GetValue()) {
		return current, err
	}
	// Nobody has written this mix of fields before, so it is the caller's. An admin does not take over a record
	// that only its author may change.
	keepsAuthor := u.state.namespaceOf(current.GetKey()).GetAuthorOnly()
	return withData(current, value, choose(keepsAuthor, current.GetData().GetAuthorId(), u.caller().ID)), nil
}

// DataRecord returns a record of application data, for a key from api.DataKey.
func DataRecord(key string, value *structpb.Value, authorID string) *boardlogv1.Record {
	return &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Data{Data: &boardlogv1.Data{Value: value, AuthorId: authorID}}}
}

// withData returns a copy of a record with another value and author. The copy keeps unknown fields.
func withData(record *boardlogv1.Record, value *structpb.Value, authorID string) *boardlogv1.Record {
	record = proto.CloneOf(record)
	record.GetData().Value, record.GetData().AuthorId = value, authorID
	return record
}

func describeData(key string) string {
	name := fmt.Sprintf("data %q", api.NamespaceOf(key)+"/"+api.IDOf(key))
	if cardID := api.CardIDOf(key); cardID != "" {
		return fmt.Sprintf("%s on card %q", name, cardID)
	}
	return name
}

// withoutDataNames removes a valid namespace and data key from the end of a record's key. They are the only parts of
// a key that need not be ids.
func withoutDataNames(key string) string {
	names := 0
	switch schema.KindAt(strings.TrimPrefix(key, api.RedactionKey(""))) {
	case kindData:
		names = 2
	case kindNamespace:
		names = 1
	}
	for ; names > 0 && api.ValidDataName(api.IDOf(key)); names-- {
		key = strings.TrimSuffix(key, "/"+api.IDOf(key))
	}
	return key
}
