package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// MongoDB takes longer to plan an update statement than to store a small document. So small documents are inserted
// if they are new, and otherwise replaced in groups, with one statement for each group.
const (
	// Fewer rows than minGroupRows are written one by one, which saves the lookup of their ids.
	minGroupRows, maxGroupRows = 8, 100
	// maxGroupedBytes is the largest row that joins a group. It keeps a statement far below MongoDB's limit.
	maxGroupedBytes = 16 << 10
	// rowsAtOnce does the same for a lookup or an insert.
	rowsAtOnce = 500
)

func (r Row) isLarge() bool { return r.Size() > maxGroupedBytes }

func (c mongoCollection) Apply(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	return storeRows(ctx, c, rows, func(rows []Row) ([]Rejection, error) { return c.put(ctx, term, rows) })
}

func (c mongoCollection) Fill(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	if len(rows) == 0 || slices.ContainsFunc(rows, Row.isUpdate) {
		return c.Apply(ctx, term, rows)
	}
	// MongoDB runs each command on one thread, so a large batch is sent as a few concurrent commands.
	const fewRows, atOnce = 250, 4
	parts := slices.Collect(slices.Chunk(rows, max(fewRows, (len(rows)+atOnce-1)/atOnce)))
	rejections := make([][]Rejection, len(parts))
	var inserts errgroup.Group
	for i, part := range parts {
		inserts.Go(func() (err error) {
			defer fault.Recover(&err)
			taken, refused, err := c.insert(ctx, term, part)
			if err != nil {
				return err
			}
			more, err := c.put(ctx, term, taken)
			rejections[i] = slices.Concat(refused, more)
			return err
		})
	}
	err := inserts.Wait()
	return slices.Concat(rejections...), err
}

// put stores each row in the cheapest way. The lookup of ids only chooses that way: if another writer adds or removes
// a document after it, the row is upserted instead.
func (c mongoCollection) put(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	large, small := partition(rows, Row.isLarge)
	if len(small) < minGroupRows {
		return c.upsertEach(ctx, term, rows, notNewer)
	}
	_, unknown := partition(small, func(row Row) bool { return row.replaces })
	stored, err := c.storedIDs(ctx, unknown)
	if err != nil {
		return nil, err
	}
	existing, missing := partition(small, func(row Row) bool { return row.replaces || stored[row.id] })
	taken, refused, err := c.insert(ctx, term, missing)
	if err != nil {
		return nil, err
	}
	unsure, err := c.replaceInGroups(ctx, term, existing)
	if err != nil {
		return nil, err
	}
	more, err := c.upsertEach(ctx, term, slices.Concat(large, taken, unsure), notNewer)
	return append(refused, more...), err
}

// partition keeps the rows' order. If all go to one side, that side is rows itself.
func partition(rows []Row, test func(Row) bool) (passed, failed []Row) {
	if !slices.ContainsFunc(rows, test) {
		return nil, rows
	}
	if !slices.ContainsFunc(rows, func(row Row) bool { return !test(row) }) {
		return rows, nil
	}
	for _, row := range rows {
		if test(row) {
			passed = append(passed, row)
		} else {
			failed = append(failed, row)
		}
	}
	return passed, failed
}

// storedIDs returns the ids of the rows that have a document or a tombstone.
func (c mongoCollection) storedIDs(ctx context.Context, rows []Row) (map[string]bool, error) {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	stored := make(map[string]bool, len(rows))
	for some := range slices.Chunk(rows, rowsAtOnce) {
		cursor, err := c.documents().Find(ctx, bson.D{compare(FieldID, "$in", encodedIDs(some))},
			options.Find().SetProjection(byID(1)).SetBatchSize(rowsAtOnce+1))
		if err != nil {
			return nil, err
		}
		for cursor.Next(ctx) {
			id, _ := cursor.Current.Lookup(FieldID).StringValueOK()
			stored[id] = true
		}
		if err := errors.Join(cursor.Err(), cursor.Close(ctx)); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// insert adds new documents. It returns the rows that must be upserted instead, because their ids were taken or they
// are large, and the rows that can never be stored.
func (c mongoCollection) insert(ctx context.Context, term int64, rows []Row) ([]Row, []Rejection, error) {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	large, small := partition(rows, Row.isLarge)
	left, rejections := slices.Clone(large), []Rejection(nil)
	for some := range slices.Chunk(small, rowsAtOnce) {
		// InsertMany would decode each document to find its id.
		command := bson.D{
			{Key: "insert", Value: c.name},
			{Key: "documents", Value: encodedDocuments(some, term)},
			{Key: "ordered", Value: false},
			toMajority,
		}
		taken, refused, err := splitWriteError(some, c.store.database().RunCommand(ctx, command).Err())
		if err != nil {
			return nil, nil, err
		}
		left, rejections = append(left, taken...), append(rejections, refused...)
	}
	return left, rejections, nil
}

// replaceInGroups replaces stored documents, except those with a higher source seq. If a document has gone, or
// MongoDB refuses one, the answer does not say which. All the rows are then returned, to be written one by one.
func (c mongoCollection) replaceInGroups(ctx context.Context, term int64, rows []Row) ([]Row, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	var models []mongo.WriteModel
	for group := range slices.Chunk(rows, maxGroupRows) {
		ids := encodedIDs(group)
		models = append(models, mongo.NewUpdateManyModel().SetFilter(bson.D{compare(FieldID, "$in", ids)}).
			SetUpdate(replacingPipeline(ids, encodedDocuments(group, term))))
	}
	result, err := c.documents().BulkWrite(ctx, models)
	if isRefusal(err) || err == nil && result.MatchedCount < int64(len(rows)) {
		return rows, nil
	}
	return nil, err
}

// notNewer matches a stored document unless it comes from a later event than the row.
func notNewer(row Row) bson.E { return compare(FieldGuard, "$lte", row.sourceSeq) }

// upsertEach stores rows with one statement each. It leaves alone a stored document that replaces does not match.
func (c mongoCollection) upsertEach(
	ctx context.Context, term int64, rows []Row, replaces func(Row) bson.E,
) ([]Rejection, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	models := make([]mongo.WriteModel, len(rows))
	for i, row := range rows {
		models[i] = mongo.NewReplaceOneModel().SetUpsert(true).SetReplacement(row.withTerm(term)).
			SetFilter(append(byID(row.id), replaces(row)))
	}
	_, err := c.documents().BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	// If a stored document does not match, the upsert fails with a duplicate key. That is expected, and ignored.
	_, rejections, err := splitWriteError(rows, err)
	return rejections, err
}

// splitWriteError splits the error of a write of many rows into the rows whose ids were taken, the rows that can never
// be stored, and a failure of the write as a whole.
func splitWriteError(rows []Row, err error) (taken []Row, rejections []Rejection, failure error) {
	write, ok := errors.AsType[mongo.WriteException](err)
	if bulk, isBulk := errors.AsType[mongo.BulkWriteException](err); isBulk {
		ok, write.WriteConcernError = true, bulk.WriteConcernError
		for _, failed := range bulk.WriteErrors {
			write.WriteErrors = append(write.WriteErrors, failed.WriteError)
		}
	}
	if !ok || write.WriteConcernError != nil {
		return nil, nil, err
	}
	for _, failed := range write.WriteErrors {
		switch row := rows[failed.Index]; {
		case failed.Code == codeDuplicateKey:
			taken = append(taken, row)
		case failed.Code == codeValidationFailed:
			return nil, nil, ErrFenced
		case documentFaults[failed.Code] != "":
			rejections = append(rejections, Rejection{
				row.owner, fmt.Errorf("document %q %s", row.id, documentFaults[failed.Code]),
			})
		default:
			return nil, nil, failed
		}
	}
	return taken, rejections, nil
}

// documentFaults are the errors that the same document would meet every time.
var documentFaults = map[int]string{
	2:     "holds a value that MongoDB refuses",
	15:    "is nested too deeply",
	52:    "has a field whose name starts with $",
	171:   "has arrays in two fields of one index",
	10334: "is too large",
}
