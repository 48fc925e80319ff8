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
	// idsAtOnce does the same for a lookup.
	idsAtOnce = 500
)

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
	large, small := partition(rows, func(row Row) bool { return row.Size() > maxGroupedBytes })
	if len(small) < minGroupRows {
		return c.upsertEach(ctx, term, rows, notNewer)
	}
	stored, err := c.storedIDs(ctx, small)
	if err != nil {
		return nil, err
	}
	existing, missing := partition(small, func(row Row) bool { return stored[row.id] })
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

func partition(rows []Row, test func(Row) bool) (passed, failed []Row) {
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
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	stored := make(map[string]bool, len(rows))
	for some := range slices.Chunk(rows, idsAtOnce) {
		cursor, err := c.documents().Find(ctx, bson.D{compare(FieldID, "$in", idsOf(some))},
			options.Find().SetProjection(byID(1)).SetBatchSize(idsAtOnce+1))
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

// insert adds new documents. It returns the rows whose ids were taken, and those that can never be stored.
func (c mongoCollection) insert(ctx context.Context, term int64, rows []Row) ([]Row, []Rejection, error) {
	if len(rows) == 0 {
		return nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := c.documents().InsertMany(ctx, documentsOf(rows, term), options.InsertMany().SetOrdered(false))
	return splitBulkError(rows, err)
}

// replaceInGroups replaces stored documents, except those with a higher source seq. If a document has gone, or
// MongoDB refuses one, the answer does not say which. All the rows are then returned, to be written one by one.
func (c mongoCollection) replaceInGroups(ctx context.Context, term int64, rows []Row) ([]Row, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var models []mongo.WriteModel
	for group := range slices.Chunk(rows, maxGroupRows) {
		ids := idsOf(group)
		models = append(models, mongo.NewUpdateManyModel().SetFilter(bson.D{compare(FieldID, "$in", ids)}).
			SetUpdate(replacingPipeline(ids, documentsOf(group, term))))
	}
	result, err := c.documents().BulkWrite(ctx, models)
	if isRefusal(err) || err == nil && result.MatchedCount < int64(len(rows)) {
		return rows, nil
	}
	return nil, err
}

// replacingPipeline returns an update that replaces the document that has ids[i] with documents[i], unless the stored
// one has a higher source seq. Both lists are literals, so MongoDB never reads their text as an expression.
func replacingPipeline(ids []string, documents bson.A) bson.A {
	place := bson.M{"$indexOfArray": bson.A{bson.M{"$literal": ids}, "$" + FieldID}}
	notOlder := bson.M{"$lte": bson.A{"$" + FieldGuard, "$$next." + FieldGuard}}
	return bson.A{bson.M{"$replaceWith": bson.M{"$let": bson.M{
		"vars": bson.M{"next": bson.M{"$arrayElemAt": bson.A{bson.M{"$literal": documents}, place}}},
		"in":   bson.M{"$cond": bson.A{notOlder, "$$next", "$$ROOT"}},
	}}}}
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
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	models := make([]mongo.WriteModel, len(rows))
	for i, row := range rows {
		models[i] = mongo.NewReplaceOneModel().SetUpsert(true).SetReplacement(row.withTerm(term)).
			SetFilter(append(byID(row.id), replaces(row)))
	}
	_, err := c.documents().BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	// If a stored document does not match, the upsert fails with a duplicate key. That is expected, and ignored.
	_, rejections, err := splitBulkError(rows, err)
	return rejections, err
}

func idsOf(rows []Row) []string {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.id
	}
	return ids
}

func documentsOf(rows []Row, term int64) bson.A {
	documents := make(bson.A, len(rows))
	for i, row := range rows {
		documents[i] = row.withTerm(term)
	}
	return documents
}

// splitBulkError splits a bulk write's error into the rows whose ids were taken, the rows that can never
// be stored, and a failure of the write as a whole.
func splitBulkError(rows []Row, err error) (taken []Row, rejections []Rejection, failure error) {
	bulk, ok := errors.AsType[mongo.BulkWriteException](err)
	if !ok || bulk.WriteConcernError != nil {
		return nil, nil, err
	}
	for _, failed := range bulk.WriteErrors {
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
			return nil, nil, failed.WriteError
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
