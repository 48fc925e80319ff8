package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrConflict means that a checkpoint is no longer at the revision that a swap named.
	ErrConflict = errors.New("the checkpoint has changed")
	// ErrFenced means that a later lease term writes the collection now, so this term's write was refused.
	ErrFenced = errors.New("the collection has passed to another runner")
	// ErrBadQuery means that a Query is not valid.
	ErrBadQuery = errors.New("malformed query")
)

// Store is a database of collections and their checkpoints. It is safe for concurrent use.
// Only this package implements it, so it may gain methods.
type Store interface {
	// Checkpoint returns a checkpoint. One that is missing has no Revision and no State.
	Checkpoint(ctx context.Context, id string) (Checkpoint, error)
	// Swap durably replaces a checkpoint's state, if the checkpoint is still at old's revision. Otherwise it
	// fails with ErrConflict, also if the checkpoint has been removed. A nil state removes it.
	Swap(ctx context.Context, old Checkpoint, state Document) (Checkpoint, error)
	// HasCheckpoints reports whether there is any checkpoint.
	HasCheckpoints(ctx context.Context) (bool, error)
	// OtherDatabases lists the other databases on this server that have a checkpoint whose state has a value
	// at a dotted path. The list is sorted, and holds only databases that this user may read.
	OtherDatabases(ctx context.Context, field, value string) ([]string, error)

	// Collection returns a handle, whether or not the collection exists.
	Collection(name string) Collection
	// CreateCompressed is Collection(name).Create with stronger compression. The collection takes less disk, but
	// replacing its documents takes longer.
	CreateCompressed(ctx context.Context, name string, indexes []Index) error
	// Collections returns the names of the collections that start with prefix, in order.
	Collections(ctx context.Context, prefix string) ([]string, error)
	// Publish points a view at a collection. The view shows no tombstones or unlisted documents, none of the store's
	// fields but FieldID, and none of the hidden fields.
	Publish(ctx context.Context, view, collection string, hidden []string) error
	// Published returns the collection that a view points at, or "".
	Published(ctx context.Context, view string) (string, error)

	// Close closes the connection to the database.
	Close() error

	sealed()
}

// Collection is one generation of one projection.
//
// Writing to a collection that was dropped creates a new one, which holds only some of the documents. So call
// Intact after a write or a read, before you rely on the result.
type Collection interface {
	// Create makes the collection. A name must never be used twice.
	Create(ctx context.Context, indexes []Index) error
	// Intact reports whether the collection was created, and has not been dropped since.
	Intact(ctx context.Context) (bool, error)
	// Drop removes the collection, if there is one.
	Drop(ctx context.Context) error
	// Fence makes the collection refuse new documents from earlier lease terms. An existing document is protected
	// from late writes by its source seq. A purged document has no source seq, so without the fence a late write
	// could bring it back.
	Fence(ctx context.Context, term int64) error

	// Apply stores rows durably. It skips a row if the stored document has a higher source seq. The rows' ids
	// must differ. It returns the rows that can never be stored.
	Apply(ctx context.Context, term int64, rows []Row) ([]Rejection, error)
	// Fill is Apply, but faster where most of the documents are new.
	Fill(ctx context.Context, term int64, rows []Row) ([]Rejection, error)
	// Purge removes an owner's documents and tombstones.
	Purge(ctx context.Context, owner string) error
	// Overwrite is Apply for repairs: it ignores source seqs, since those may be damaged. It does not touch
	// documents that a later term has written.
	Overwrite(ctx context.Context, term int64, rows []Row) ([]Rejection, error)
	// Erase is Purge for an owner whose documents may be made again. It does not touch documents that a later
	// term has written, so a runner that was paused cannot remove those.
	Erase(ctx context.Context, term int64, owner string) error

	// Find returns the documents that a query selects. A Limit of zero means all of them.
	Find(ctx context.Context, query Query) ([]Document, error)
	// Explain runs a query, and says how it was answered.
	Explain(ctx context.Context, query Query) (Plan, error)

	// Park notes that an owner's documents are no longer updated, and Unpark removes the note.
	Park(ctx context.Context, parked Parked) error
	Unpark(ctx context.Context, owner string) error
	// Parked returns up to limit notes of the given owners, sorted by owner. Nil means all owners.
	Parked(ctx context.Context, owners []string, limit int) ([]Parked, error)
}

// Checkpoint is a small document that changes only by compare-and-set.
type Checkpoint struct {
	ID string `bson:"_id"`
	// Revision is random, so it is not repeated after the database is dropped.
	Revision string   `bson:"revision"`
	State    Document `bson:"state"`
}

// Parked says at which event an owner's documents stopped being updated, and why.
type Parked struct {
	Owner string `bson:"owner"`
	Seq   int64  `bson:"seq"`
	// Reason is the name of one of the API's reasons, and Cause is for people.
	Reason string `bson:"reason"`
	Cause  string `bson:"cause"`
}

// Rejection is a row that a store cannot hold.
type Rejection struct {
	Owner string
	Err   error
}

// Plan says how a query was answered.
type Plan struct {
	// Indexes lists the indexes that were read. It is empty if the whole collection was.
	Indexes []Index
	// SortedInMemory is true if no index gave the order.
	SortedInMemory    bool
	KeysExamined      int
	DocumentsExamined int
}

// check refuses a query that the stores could answer differently.
func (q Query) check() error {
	if len(q.After) > 0 && len(q.After) != len(q.Sort) {
		return fmt.Errorf("%w: it has %d values to start after, for %d sort fields", ErrBadQuery, len(q.After), len(q.Sort))
	}
	if q.Limit < 0 {
		return fmt.Errorf("%w: its limit is negative", ErrBadQuery)
	}
	for _, value := range q.After {
		if _, ok := keyOfValue(value); !ok || value == nil {
			return fmt.Errorf("%w: it cannot start after a %T", ErrBadQuery, value)
		}
	}
	if !q.Hint.covers(q.Where) {
		return fmt.Errorf("%w: the index on %v may lack documents that it selects", ErrBadQuery, q.Hint)
	}
	return checkConditions(q.Where)
}

func checkConditions(conditions []Condition) error {
	for _, condition := range conditions {
		var ok bool
		switch condition.Op {
		case Equal:
			_, ok = keyOfValue(condition.Value)
		case AtLeast, Above, AtMost, Below:
			_, ok = keyOfValue(condition.Value)
			ok = ok && condition.Value != nil
		case In:
			_, ok = condition.Value.([]string)
		case HasPrefix, Contains:
			_, ok = condition.Value.(string)
		case AnyElement:
			inner, _ := condition.Value.([]Condition)
			if err := checkConditions(inner); err != nil {
				return err
			}
			ok = len(inner) > 0
		}
		if !ok || condition.Field == "" || strings.HasPrefix(condition.Field, "$") {
			return fmt.Errorf("%w: comparison %d cannot test field %q with a %T", ErrBadQuery, condition.Op,
				condition.Field, condition.Value)
		}
	}
	return nil
}
