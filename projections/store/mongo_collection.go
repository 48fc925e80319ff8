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

// A collection's own notes are stored among its documents, so that both are lost together. The notes are
// marked as tombstones, so no query finds them. Their ids are not strings, so they never clash with a
// projector's.
var (
	// sealID is the id of a marker document that only Create writes. If a write makes MongoDB recreate a dropped
	// collection, the marker is missing.
	sealID    = bson.D{{Key: "note", Value: "created"}}
	isDeleted = bson.E{Key: fieldDeleted, Value: true}
)

func parkedID(owner string) bson.D { return bson.D{{Key: "parked", Value: owner}} }

type mongoCollection struct {
	store *mongoStore
	name  string
}

func (c mongoCollection) documents() *mongo.Collection { return c.store.database().Collection(c.name) }

func (c mongoCollection) Create(ctx context.Context, indexes []Index) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var models []mongo.IndexModel
	for _, index := range withOwnerIndex(indexes) {
		models = append(models, mongo.IndexModel{Keys: ordered(index, false)})
	}
	// With under 500 MB of disk free, MongoDB builds indexes only on an empty collection.
	if _, err := c.documents().Indexes().CreateMany(ctx, models); err != nil {
		return err
	}
	if _, err := c.documents().InsertOne(ctx, append(byID(sealID), isDeleted)); err != nil {
		return err
	}
	// If the collection was dropped between the two steps above, it now has the marker document but no indexes. So
	// create the indexes again. Normally this changes nothing.
	_, err := c.documents().Indexes().CreateMany(ctx, models)
	return err
}

func (c mongoCollection) Intact(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	err := c.documents().FindOne(ctx, byID(sealID)).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	return err == nil, err
}

func (c mongoCollection) Drop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.documents().Drop(ctx)
}

// Fence sets a validator, so MongoDB itself refuses a late write, however long it was on its way.
func (c mongoCollection) Fence(ctx context.Context, term int64) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := modify(ctx, c.store.database(), c.name, bson.D{
		{Key: "validator", Value: bson.D{compare(fieldTerm, "$not", bson.D{{Key: "$lt", Value: term}})}},
		{Key: "validationLevel", Value: "moderate"},
	})
	if hasCode(err, codeNamespaceNotFound) {
		return nil
	}
	return err
}

func (c mongoCollection) Apply(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	return storeRows(ctx, c, rows, func(rows []Row) ([]Rejection, error) { return c.replace(ctx, term, rows) })
}

func (c mongoCollection) replace(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	models := make([]mongo.WriteModel, len(rows))
	for i, row := range rows {
		models[i] = mongo.NewReplaceOneModel().SetUpsert(true).SetReplacement(row.withTerm(term)).
			SetFilter(append(byID(row.id), compare(FieldGuard, "$lte", row.sourceSeq)))
	}
	_, err := c.documents().BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false))
	// If the stored document is newer, the upsert fails with a duplicate key. That is expected, and ignored.
	_, rejections, err := splitBulkError(rows, err)
	return rejections, err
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
			rejections[i], err = c.insert(ctx, term, part)
			return err
		})
	}
	err := inserts.Wait()
	return slices.Concat(rejections...), err
}

// insert tries a plain insert first, and falls back to Apply for the documents that exist already.
func (c mongoCollection) insert(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	documents := make([]any, len(rows))
	for i, row := range rows {
		documents[i] = row.withTerm(term)
	}
	_, err := c.documents().InsertMany(ctx, documents, options.InsertMany().SetOrdered(false))
	taken, rejections, err := splitBulkError(rows, err)
	if err != nil {
		return nil, err
	}
	more, err := c.Apply(ctx, term, taken)
	return append(rejections, more...), err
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

func (c mongoCollection) Purge(ctx context.Context, owner string) error {
	ctx, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	_, err := c.documents().DeleteMany(ctx, bson.D{{Key: FieldOwner, Value: owner}})
	return err
}

func (c mongoCollection) Park(ctx context.Context, parked Parked) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	note := bson.D{isDeleted, {Key: "_parked", Value: parked}}
	_, err := c.documents().ReplaceOne(ctx, byID(parkedID(parked.Owner)), note, options.Replace().SetUpsert(true))
	return err
}

func (c mongoCollection) Unpark(ctx context.Context, owner string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := c.documents().DeleteOne(ctx, byID(parkedID(owner)))
	return err
}

func (c mongoCollection) Parked(ctx context.Context, owners []string, limit int) ([]Parked, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	filter := compare(FieldID, "$gte", parkedID(""))
	if owners != nil {
		ids := make(bson.A, len(owners))
		for i, owner := range owners {
			ids[i] = parkedID(owner)
		}
		filter = compare(FieldID, "$in", ids)
	}
	cursor, err := c.documents().Find(ctx, bson.D{filter}, options.Find().SetSort(byID(1)).SetLimit(int64(limit)))
	if err != nil {
		return nil, err
	}
	var notes []struct {
		Parked Parked `bson:"_parked"`
	}
	if err := cursor.All(ctx, &notes); err != nil {
		return nil, err
	}
	var parked []Parked
	for _, note := range notes {
		parked = append(parked, note.Parked)
	}
	return parked, nil
}
