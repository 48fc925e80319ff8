package store

import (
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// encodedArray is a BSON array that the driver sends as it is. Its own encoder would copy each document many times.
type encodedArray []byte

// MarshalBSONValue implements bson.ValueMarshaler.
func (a encodedArray) MarshalBSONValue() (byte, []byte, error) { return byte(bson.TypeArray), a, nil }

func encodedIDs(rows []Row) encodedArray {
	start, ids := bsoncore.AppendArrayStart(make([]byte, 0, 64*len(rows)))
	for i, row := range rows {
		ids = bsoncore.AppendStringElement(ids, strconv.Itoa(i), row.id)
	}
	return endDocument(ids, start)
}

func encodedDocuments(rows []Row, term int64) encodedArray {
	const aroundRow = 8 + termBytes
	size := 0
	for _, row := range rows {
		size += row.Size() + aroundRow
	}
	start, documents := bsoncore.AppendArrayStart(make([]byte, 0, size+aroundRow))
	for i, row := range rows {
		documents = bsoncore.AppendHeader(documents, bsoncore.TypeEmbeddedDocument, strconv.Itoa(i))
		documents = row.appendWithTerm(documents, term)
	}
	return endDocument(documents, start)
}

// replacingPipeline returns an update that replaces the document that has ids[i] with documents[i], unless the stored
// one has a higher source seq. Both lists are literals, so MongoDB never reads their text as an expression.
func replacingPipeline(ids, documents encodedArray) bson.A {
	place := bson.M{"$indexOfArray": bson.A{bson.M{"$literal": ids}, "$" + FieldID}}
	notOlder := bson.M{"$lte": bson.A{"$" + FieldGuard, "$$next." + FieldGuard}}
	return bson.A{bson.M{"$replaceWith": bson.M{"$let": bson.M{
		"vars": bson.M{"next": bson.M{"$arrayElemAt": bson.A{bson.M{"$literal": documents}, place}}},
		"in":   bson.M{"$cond": bson.A{notOlder, "$$next", "$$ROOT"}},
	}}}}
}
