package store_test

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections/store"
)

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
