package store

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func (s *mongoStore) HasCheckpoints(ctx context.Context) (bool, error) {
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	return hasCheckpoint(ctx, s.database(), bson.D{})
}

func (s *mongoStore) OtherDatabases(ctx context.Context, field, value string) ([]string, error) {
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	own := s.database()
	names, err := own.Client().ListDatabaseNames(ctx, bson.D{}, options.ListDatabases().SetAuthorizedDatabases(true))
	if err != nil && !hasCode(err, codeUnauthorized) {
		return nil, err
	}
	var matching []string
	for _, name := range names {
		if slices.Contains([]string{own.Name(), "admin", "config", "local"}, name) {
			continue
		}
		found, err := hasCheckpoint(ctx, own.Client().Database(name), bson.D{compare("state."+field, "$eq", value)})
		if err != nil && !hasCode(err, codeUnauthorized) {
			return nil, err
		}
		if found {
			matching = append(matching, name)
		}
	}
	slices.Sort(matching)
	return matching, nil
}

func hasCheckpoint(ctx context.Context, database *mongo.Database, filter bson.D) (bool, error) {
	err := database.Collection(checkpointCollection).FindOne(ctx, filter).Err()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	return err == nil, err
}
