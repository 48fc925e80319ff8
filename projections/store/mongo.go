package store

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/boardlog/boardlog/internal/telemetry"
)

const (
	checkpointCollection = "boardlog.checkpoints"

	// selectTimeout is how long a call waits for a server that is known to be down. lookupTimeout is how long a
	// read by id waits for a server that has stopped answering.
	selectTimeout = time.Second
	lookupTimeout = 3 * time.Second
	queryTimeout  = 15 * time.Second
	writeTimeout  = time.Minute
	purgeTimeout  = 10 * time.Minute
)

// MongoDB's error codes.
const (
	codeUnauthorized      = 13
	codeNamespaceNotFound = 26
	codeValidationFailed  = 121
	codeDuplicateKey      = 11000
)

// begin returns the context for one call to MongoDB. Every call must use it.
func begin(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	telemetry.Use(ctx, "MongoDB")
	return context.WithTimeout(ctx, timeout)
}

func (s *mongoStore) sealed() {}

func (s *mongoStore) Checkpoint(ctx context.Context, id string) (Checkpoint, error) {
	ctx, cancel := begin(ctx, lookupTimeout)
	defer cancel()
	checkpoint := Checkpoint{ID: id}
	err := s.database().Collection(checkpointCollection).FindOne(ctx, byID(id)).Decode(&checkpoint)
	if errors.Is(err, mongo.ErrNoDocuments) {
		err = nil
	}
	return checkpoint, err
}

func (s *mongoStore) Swap(ctx context.Context, old Checkpoint, state Document) (Checkpoint, error) {
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	checkpoints := s.database().Collection(checkpointCollection)
	unchanged := append(byID(old.ID), bson.E{Key: "revision", Value: old.Revision})
	next := Checkpoint{ID: old.ID, Revision: rand.Text(), State: state}
	switch {
	case state == nil:
		result, err := checkpoints.DeleteOne(ctx, unchanged)
		if err == nil && result.DeletedCount == 0 {
			err = ErrConflict
		}
		return Checkpoint{ID: old.ID}, err
	case old.Revision == "":
		_, err := checkpoints.InsertOne(ctx, next)
		if mongo.IsDuplicateKeyError(err) {
			err = ErrConflict
		}
		return next, err
	default:
		result, err := checkpoints.ReplaceOne(ctx, unchanged, next)
		if err == nil && result.MatchedCount == 0 {
			err = ErrConflict
		}
		return next, err
	}
}

func (s *mongoStore) Collection(name string) Collection {
	return mongoCollection{s, name}
}

func (s *mongoStore) CreateCompressed(ctx context.Context, name string, indexes []Index) error {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	zstd := bson.M{"wiredTiger": bson.M{"configString": "block_compressor=zstd"}}
	err := s.database().CreateCollection(ctx, name, options.CreateCollection().SetStorageEngine(zstd))
	// Some hosted services refuse storage options. Create then makes the collection with the server's defaults.
	if err != nil && !isRefusal(err) {
		return err
	}
	return s.Collection(name).Create(ctx, indexes)
}

func (s *mongoStore) Collections(ctx context.Context, prefix string) ([]string, error) {
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	names, err := s.database().ListCollectionNames(ctx, bson.D{
		{Key: "type", Value: "collection"}, {Key: "name", Value: bson.Regex{Pattern: "^" + literal(prefix)}},
	})
	slices.Sort(names)
	return names, err
}

func (s *mongoStore) Publish(ctx context.Context, view, collection string, hidden []string) error {
	ctx, cancel := begin(ctx, writeTimeout)
	defer cancel()
	// Fields are removed by name, since that leaves a reader's filters free to use the indexes.
	pipeline := bson.A{
		bson.D{{Key: "$match", Value: bson.D{notDeleted, compare(fieldUnlisted, "$ne", true)}}},
		bson.D{{Key: "$unset", Value: append([]string{FieldOwner, FieldGuard, fieldTerm}, hidden...)}},
	}
	err := modify(ctx, s.database(), view, bson.D{{Key: "viewOn", Value: collection}, {Key: "pipeline", Value: pipeline}})
	if hasCode(err, codeNamespaceNotFound) {
		return s.database().CreateView(ctx, view, collection, pipeline)
	}
	return err
}

func (s *mongoStore) Published(ctx context.Context, view string) (string, error) {
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	found, err := s.database().ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: view}})
	if err != nil || len(found) == 0 {
		return "", err
	}
	collection, _ := found[0].Options.Lookup("viewOn").StringValueOK()
	return collection, nil
}

// modify changes the options of a collection or a view.
func modify(ctx context.Context, database *mongo.Database, name string, changes bson.D) error {
	return database.RunCommand(ctx, slices.Concat(bson.D{{Key: "collMod", Value: name}}, changes, bson.D{toMajority})).Err()
}

// toMajority must be in each command that writes, because RunCommand does not add the client's write concern.
var toMajority = bson.E{Key: "writeConcern", Value: bson.D{{Key: "w", Value: "majority"}}}

func byID(id any) bson.D { return bson.D{{Key: FieldID, Value: id}} }

// isRefusal reports whether MongoDB answered a command with an error. A network error or a timeout is no refusal.
func isRefusal(err error) bool {
	_, answered := errors.AsType[mongo.ServerError](err)
	return answered && !mongo.IsNetworkError(err) && !mongo.IsTimeout(err)
}

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[mongo.ServerError](err)
	return ok && failure.HasErrorCode(code)
}
