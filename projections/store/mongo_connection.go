package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
)

const (
	// firstResolveTimeout is how long a silent DNS server can delay a start. It leaves time to ask a second one.
	firstResolveTimeout = 8 * time.Second
	resolveInterval     = time.Second
)

var errUnresolved = errors.New("MongoDB's name does not resolve")

type mongoStore struct {
	// current is replaced at most once: when a mongodb+srv:// name that did not resolve at the start does so
	// later.
	current       atomic.Pointer[mongo.Database]
	stopResolving context.CancelFunc
	resolving     sync.WaitGroup
}

// OpenMongo returns a Store on a MongoDB database. It connects in the background, so it succeeds
// while MongoDB is down or its name does not resolve. Whatever the URI says, it uses the given
// database, reads the primary and writes to a majority.
func OpenMongo(ctx context.Context, uri, database string) (Store, error) {
	return OpenMongoWithLogger(ctx, uri, database, slog.Default())
}

// OpenMongoWithLogger is OpenMongo with a logger for its warnings.
func OpenMongoWithLogger(ctx context.Context, uri, database string, logger *slog.Logger) (Store, error) {
	if !regexp.MustCompile(`^[^/\\. "$\x00]{1,63}$`).MatchString(database) {
		return nil, fmt.Errorf(`%q cannot name a MongoDB database: use 1 to 63 characters, with no space and none of /\."$`, database)
	}
	address, err := parseMongoURI(uri)
	if err != nil {
		return nil, fmt.Errorf("the MongoDB URI is not usable: %w", err)
	}
	if address.database != "" && address.database != database {
		logger.Warn("the documents do not go to the database in the MongoDB URI, which only says where to log in; "+
			"choose theirs with --mongo-database, and move the other from the URI's path to its authSource option",
			"in_uri", address.database, "in_use", database)
	}
	first, cancel := context.WithTimeout(ctx, firstResolveTimeout)
	defer cancel()
	client, err := address.connect(first)
	unresolved := errors.Is(err, errUnresolved)
	if unresolved {
		logger.Warn("queries are unavailable until MongoDB's name resolves", "error", err)
		client, err = unreachableClient(err)
	}
	if err != nil {
		return nil, fmt.Errorf("the MongoDB URI is not usable: %w", err)
	}
	background, stop := context.WithCancel(context.Background())
	s := &mongoStore{stopResolving: stop}
	s.current.Store(client.Database(database))
	if unresolved {
		s.resolving.Go(func() { s.connectOnceResolved(background, address, logger) })
	}
	return s, nil
}

func (s *mongoStore) database() *mongo.Database { return s.current.Load() }

func (s *mongoStore) Close() error {
	s.stopResolving()
	s.resolving.Wait()
	return disconnect(s.database().Client())
}

// connectOnceResolved replaces the unreachable client. From then on, the driver follows DNS by itself.
func (s *mongoStore) connectOnceResolved(ctx context.Context, address mongoURI, logger *slog.Logger) {
	reported := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(resolveInterval):
		}
		client, err := address.connect(ctx)
		if err == nil {
			replaced := s.current.Swap(client.Database(s.database().Name()))
			_ = disconnect(replaced.Client()) // It never had a connection.
			logger.Info("MongoDB's name resolves now")
			return
		}
		if !errors.Is(err, errUnresolved) && !reported {
			reported = true
			logger.Error("MongoDB's name resolves, but its URI is not usable", "error", err)
		}
	}
}

// connect fails with errUnresolved if the fault lies with DNS.
func (u mongoURI) connect(ctx context.Context) (*mongo.Client, error) {
	if u.srvHost != "" {
		// The driver's own lookup cannot be cancelled, and hides why it failed.
		if _, _, err := net.DefaultResolver.LookupSRV(ctx, u.srvService, "tcp", u.srvHost); err != nil {
			return nil, fmt.Errorf("%w: %w", errUnresolved, err)
		}
	}
	client, err := mongo.Connect(options.Client().
		SetAppName("boardlog").SetServerSelectionTimeout(selectTimeout).SetConnectTimeout(5 * time.Second).
		ApplyURI(u.text).
		SetReadPreference(readpref.Primary()).SetWriteConcern(writeconcern.Majority()))
	if u.srvHost != "" && errors.Is(err, connstring.ErrInvalidConnString) { // The syntax has been checked.
		return nil, fmt.Errorf("%w: the SRV or TXT records of %s are missing or not valid", errUnresolved, u.srvHost)
	}
	return client, err
}

// unreachableClient returns a client on which every call fails as it does while MongoDB is down.
func unreachableClient(cause error) (*mongo.Client, error) {
	return mongo.Connect(options.Client().SetHosts([]string{"unresolved.invalid"}).
		SetDialer(failingDialer{cause}).SetServerSelectionTimeout(selectTimeout))
}

type failingDialer struct{ cause error }

func (d failingDialer) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, d.cause
}

func disconnect(client *mongo.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), selectTimeout)
	defer cancel()
	return client.Disconnect(ctx)
}
