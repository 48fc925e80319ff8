package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

const (
	// fieldTerm holds the term that wrote a document, for the fence. No query returns it.
	fieldTerm = "_term"
	// maxRowBytes is MongoDB's limit, less room for fieldTerm and the command around the document.
	maxRowBytes = 16<<20 - 16<<10
)

// Row is a Write that is encoded, and ready to store.
type Row struct {
	id, owner string
	sourceSeq int64
	deleted   bool
	// replaces is true if the document was stored when the row was made.
	replaces bool
	document Document
	hidden   []string
	// next is set, and document is not, for an Update.
	next func(stored Document) (any, error)
}

// NewRow encodes a write that was rendered from an owner's state at sourceSeq.
func NewRow(write Write, owner string, sourceSeq uint64) (Row, error) {
	if write.ID == "" {
		return Row{}, errors.New("a document has no id")
	}
	if update, ok := write.Document.(Update); ok {
		if update.Next == nil {
			return Row{}, fmt.Errorf("the update of document %q has no Next", write.ID)
		}
		return Row{id: write.ID, owner: owner, sourceSeq: int64(update.Through), next: update.Next}, nil
	}
	row := Row{id: write.ID, owner: owner, sourceSeq: int64(sourceSeq), deleted: write.Document == nil}
	var fields []byte
	if row.deleted {
		fields = bsoncore.AppendBooleanElement(nil, fieldDeleted, true)
	} else {
		body, err := bson.Marshal(write.Document)
		if err == nil {
			row.hidden, err = hiddenFields(body)
		}
		if err != nil {
			return Row{}, fmt.Errorf("document %q: %w", write.ID, err)
		}
		fields = elementsOf(body)
	}
	start, document := bsoncore.AppendDocumentStart(make([]byte, 0, len(fields)+len(write.ID)+len(owner)+64))
	document = bsoncore.AppendStringElement(document, FieldID, write.ID)
	document = append(document, fields...)
	document = bsoncore.AppendStringElement(document, FieldOwner, owner)
	document = bsoncore.AppendInt64Element(document, FieldGuard, row.sourceSeq)
	document, err := bsoncore.AppendDocumentEnd(document, start)
	if len(document) > maxRowBytes {
		return Row{}, fmt.Errorf("document %q has %d bytes, and MongoDB holds %d", write.ID, len(document), maxRowBytes)
	}
	row.document = document
	return row, err
}

// ID returns the id of the row's document.
func (r Row) ID() string { return r.id }

// Size returns the row's length in bytes, which is zero for an Update.
func (r Row) Size() int { return len(r.document) }

// Hidden returns the projector's fields that outside readers are not to see.
func (r Row) Hidden() []string { return r.hidden }

// termBytes is the size of the element fieldTerm.
const termBytes = len(fieldTerm) + 10

func (r Row) withTerm(term int64) Document {
	return r.appendWithTerm(make([]byte, 0, len(r.document)+termBytes), term)
}

func (r Row) appendWithTerm(to []byte, term int64) []byte {
	start, to := bsoncore.AppendDocumentStart(to)
	return endDocument(bsoncore.AppendInt64Element(append(to, elementsOf(r.document)...), fieldTerm, term), start)
}

// endDocument closes the document or the array that was opened at an offset.
func endDocument(encoded []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(encoded, 0), start, int32(len(encoded)+1)-start)
}

// hiddenFields runs for every row, so it allocates only for the names that it returns.
func hiddenFields(body Document) (hidden []string, _ error) {
	for rest := elementsOf(body); len(rest) > 0; {
		element, after, ok := bsoncore.ReadElement(rest)
		if !ok {
			return nil, errors.New("it is not valid BSON")
		}
		rest = after
		switch name := element.KeyBytes(); {
		case bytes.HasPrefix(name, []byte("$")), bytes.IndexByte(name, '.') >= 0:
			return nil, fmt.Errorf("field %q cannot be queried, because of its $ or its dot", name)
		case bytes.HasPrefix(name, []byte("_")):
			field := string(name)
			if slices.Contains([]string{FieldID, FieldOwner, FieldGuard, fieldDeleted, fieldTerm}, field) {
				return nil, fmt.Errorf("field %q belongs to the store", field)
			}
			hidden = append(hidden, field)
		}
	}
	return hidden, nil
}

// elementsOf returns a document without its length and its final zero.
func elementsOf(document Document) []byte { return document[4 : len(document)-1] }
