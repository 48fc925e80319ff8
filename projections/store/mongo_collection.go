package store

import (
	"context"
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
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

const indexNameSeparator = ","

func parkedID(owner string) bson.D { return bson.D{{Key: "parked", Value: owner}} }

type mongoCollection struct {
	store *mongoStore
	name  string
}

func (c mongoCollection) documents() *mongo.Collection { return c.store.database().Collection(c.name) }

func (c mongoCollection) Create(ctx context.Context, indexes []Index) error {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	var models []mongo.IndexModel
	for _, index := range withOwnerIndex(indexes) {
		models = append(models, indexModel(index))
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

// indexModel names a partial index after its fields and their marks, so that a plan can tell which Index it is.
func indexModel(index Index) mongo.IndexModel {
	model := mongo.IndexModel{Keys: ordered(index.paths(), false)}
	var filter bson.D
	for _, path := range index.required() {
		filter = append(filter, compare(path, "$exists", true))
	}
	if filter != nil {
		name := strings.Join(index, indexNameSeparator)
		model.Options = options.Index().SetPartialFilterExpression(filter).SetName(name)
	}
	return model
}

func (c mongoCollection) Intact(ctx context.Context) (bool, error) {
	ctx, cancel := begin(ctx, lookupTimeout)
	defer cancel()
	err := c.documents().FindOne(ctx, byID(sealID)).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	return err == nil, err
}

func (c mongoCollection) Drop(ctx context.Context) error {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	return c.documents().Drop(ctx)
}

// Fence sets a validator, so MongoDB itself refuses a late write, however long it was on its way.
func (c mongoCollection) Fence(ctx context.Context, term int64) error {
	ctx, cancel := begin(ctx, writeTimeout)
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

func (c mongoCollection) Purge(ctx context.Context, owner string) error {
	ctx, cancel := begin(ctx, purgeTimeout)
	defer cancel()
	_, err := c.documents().DeleteMany(ctx, bson.D{{Key: FieldOwner, Value: owner}})
	return err
}

func (c mongoCollection) Park(ctx context.Context, parked Parked) error {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	note := bson.D{isDeleted, {Key: "_parked", Value: parked}}
	_, err := c.documents().ReplaceOne(ctx, byID(parkedID(parked.Owner)), note, options.Replace().SetUpsert(true))
	return err
}

func (c mongoCollection) Unpark(ctx context.Context, owner string) error {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	_, err := c.documents().DeleteOne(ctx, byID(parkedID(owner)))
	return err
}

func (c mongoCollection) Parked(ctx context.Context, owners []string, limit int) ([]Parked, error) {
	ctx, cancel := begin(ctx, queryTimeout)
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
