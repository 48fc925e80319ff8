package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// updatesAtOnce bounds the stored documents that are held while they are updated.
const updatesAtOnce = 1000

// Update is a Write's Document that is computed from the stored one, for example to add to counters. The store
// reads the documents of many boards in one query.
//
// Events may be delivered again, in different batches. So store the seq of the last event in the document, and
// add only later events. No field of the document may start with "_".
type Update struct {
	// Through is the seq of the last event that the document will include. A late write with a lower one is
	// ignored, so it cannot remove events.
	Through uint64
	// Next returns the whole new document. stored is nil if there is none. An error parks the board.
	Next func(stored Document) (any, error)
}

func (r Row) isUpdate() bool { return r.next != nil }

// storeRows resolves each Update to a plain row, and passes the rows to write.
func storeRows(ctx context.Context, c Collection, rows []Row, write func([]Row) ([]Rejection, error)) ([]Rejection, error) {
	if !slices.ContainsFunc(rows, Row.isUpdate) {
		return write(rows)
	}
	var rejections []Rejection
	for some := range slices.Chunk(rows, updatesAtOnce) {
		ready, failed, err := resolve(ctx, c, some)
		if err != nil {
			return nil, err
		}
		refused, err := write(ready)
		if err != nil {
			return nil, err
		}
		rejections = slices.Concat(rejections, failed, refused)
	}
	if len(rejections) == 0 {
		return nil, nil
	}
	// Some rows were rejected. If the whole collection has been dropped, that may be the only reason. Then report
	// no rejections, because the runner would park their boards although they are not at fault.
	if intact, err := c.Intact(ctx); !intact {
		return nil, err
	}
	return rejections, nil
}

// resolve turns each Update into the row that replaces its document.
func resolve(ctx context.Context, c Collection, rows []Row) (ready []Row, failed []Rejection, err error) {
	ready, ids := make([]Row, 0, len(rows)), make([]string, 0, len(rows))
	for _, row := range rows {
		if row.isUpdate() {
			ids = append(ids, row.id)
		}
	}
	found, err := c.Find(ctx, Query{Where: []Condition{{FieldID, In, ids}}, Sort: []string{FieldID}, Limit: len(ids)})
	if err != nil {
		return nil, nil, err
	}
	stored := make(map[string]Document, len(found))
	for _, document := range found {
		stored[document.Lookup(FieldID).StringValue()] = document
	}
	for _, row := range rows {
		if !row.isUpdate() {
			ready = append(ready, row)
		} else if updated, err := row.updating(stored[row.id]); err == nil {
			ready = append(ready, updated)
		} else {
			failed = append(failed, Rejection{row.owner, fmt.Errorf("update document %q: %w", row.id, err)})
		}
	}
	return ready, failed, nil
}

func (r Row) updating(stored Document) (updated Row, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the projector panicked: %v", value)
		}
	}()
	document, err := r.next(stored)
	if err != nil {
		return Row{}, err
	}
	storedSeq, _ := stored.Lookup(FieldGuard).AsInt64OK()
	updated, err = NewRow(Write{ID: r.id, Document: document}, r.owner, uint64(max(r.sourceSeq, storedSeq)))
	updated.replaces = stored != nil
	if err == nil && (len(updated.hidden) > 0 || updated.isUpdate()) {
		err = errors.New(`an update must give a document with no field that starts with "_"`)
	}
	return updated, err
}
