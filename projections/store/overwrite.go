package store

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// RowOf returns the row that would store a document which Find returned.
func RowOf(document Document) (Row, error) {
	id, hasID := document.Lookup(FieldID).StringValueOK()
	owner, hasOwner := document.Lookup(FieldOwner).StringValueOK()
	sourceSeq, hasSourceSeq := document.Lookup(FieldGuard).Int64OK()
	elements, err := document.Elements()
	if err != nil || !hasID || !hasOwner || !hasSourceSeq {
		return Row{}, fmt.Errorf("document %q did not come from a store", id)
	}
	var own [][]byte
	for _, element := range elements {
		if name := element.Key(); name != FieldID && name != FieldOwner && name != FieldGuard {
			own = append(own, element)
		}
	}
	return NewRow(Write{ID: id, Document: Document(bsoncore.BuildDocument(nil, own...))}, owner, uint64(sourceSeq))
}

func (c mongoCollection) Overwrite(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	return c.upsertEach(ctx, term, rows, func(Row) bson.E { return notAfter(term) })
}

func (c mongoCollection) Erase(ctx context.Context, term int64, owner string) error {
	ctx, cancel := begin(ctx, purgeTimeout)
	defer cancel()
	_, err := c.documents().DeleteMany(ctx, bson.D{{Key: FieldOwner, Value: owner}, notAfter(term)})
	return err
}

func notAfter(term int64) bson.E {
	return compare(fieldTerm, "$not", bson.D{{Key: "$gt", Value: term}})
}

func (c memoryCollection) Erase(_ context.Context, term int64, owner string) error {
	c.change(func(t *table) {
		if term >= t.fence {
			t.purge(owner)
		}
	})
	return nil
}

func (c memoryCollection) Overwrite(_ context.Context, term int64, rows []Row) (rejections []Rejection, err error) {
	c.change(func(t *table) {
		if term < t.fence {
			err = ErrFenced
			return
		}
		for _, row := range rows {
			if current := t.rows[row.id]; current != nil {
				current.sourceSeq = row.sourceSeq
			}
			if err := t.put(row); err != nil {
				rejections = append(rejections, Rejection{row.owner, err})
			}
		}
	})
	return rejections, err
}
