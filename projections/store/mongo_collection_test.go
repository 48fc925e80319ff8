package store_test

import (
	"context"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

func TestACompressedCollectionUsesZstd(t *testing.T) {
	t.Parallel()
	opened, database := openMongoDatabase(t)
	check(t, opened.CreateCompressed(t.Context(), "things", []store.Index{{"n"}}))
	intact, err := opened.Collection("things").Intact(t.Context())
	check(t, err)
	same(t, intact, true)
	stats, err := database.RunCommand(t.Context(), bson.M{"collStats": "things"}).Raw()
	check(t, err)
	same(t, stats.Lookup("nindexes").AsInt64(), int64(3))
	settings := stats.Lookup("wiredTiger", "creationString").StringValue()
	if !strings.Contains(settings, "compressor=zstd") {
		t.Fatalf("the collection was created with %s", settings)
	}
}

// openMongoDatabase returns a store, and direct access to its database.
func openMongoDatabase(t *testing.T) (store.Store, *mongo.Database) {
	uri, name := testenv.Mongo(t)
	opened, err := store.OpenMongo(t.Context(), uri, name)
	check(t, err)
	t.Cleanup(func() { check(t, opened.Close()) })
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	check(t, err)
	t.Cleanup(func() { check(t, client.Disconnect(context.Background())) })
	return opened, client.Database(name)
}

// It changes a setting of the shared server, so it does not run in parallel.
func TestACollectionIsCreatedOnADiskTooFullForIndexBuilds(t *testing.T) {
	uri, _ := testenv.Mongo(t)
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	check(t, err)
	defer func() { check(t, client.Disconnect(t.Context())) }()
	requireFree := func(megabytes int) {
		command := bson.D{{Key: "setParameter", Value: 1}, {Key: "indexBuildMinAvailableDiskSpaceMB", Value: megabytes}}
		check(t, client.Database("admin").RunCommand(t.Context(), command).Err())
	}
	requireFree(8_000_000)
	defer requireFree(500)

	plan, err := create(t, openMongo(t), store.Index{"n"}).Explain(t.Context(),
		store.Query{Sort: []string{"n"}, Hint: store.Index{"n"}})
	check(t, err)
	same(t, plan.Indexes, []store.Index{{"n"}})
}
