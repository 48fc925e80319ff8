package store

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
)

type memoryStore struct {
	mu          sync.Mutex
	checkpoints map[string]Checkpoint
	tables      map[string]*table
	views       map[string]string
}

// NewMemory returns an empty Store that keeps everything in memory, so it is lost when the process exits.
func NewMemory() Store {
	return &memoryStore{checkpoints: map[string]Checkpoint{}, tables: map[string]*table{}, views: map[string]string{}}
}

func (s *memoryStore) sealed() {}

func (s *memoryStore) Close() error { return nil }

func (s *memoryStore) Checkpoint(_ context.Context, id string) (Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	checkpoint := s.checkpoints[id]
	checkpoint.ID = id
	return checkpoint, nil
}

func (s *memoryStore) Swap(_ context.Context, old Checkpoint, state Document) (Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checkpoints[old.ID].Revision != old.Revision || state == nil && old.Revision == "" {
		return Checkpoint{}, ErrConflict
	}
	if state == nil {
		delete(s.checkpoints, old.ID)
		return Checkpoint{ID: old.ID}, nil
	}
	s.checkpoints[old.ID] = Checkpoint{ID: old.ID, Revision: rand.Text(), State: state}
	return s.checkpoints[old.ID], nil
}

func (s *memoryStore) HasCheckpoints(context.Context) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.checkpoints) > 0, nil
}

// OtherDatabases finds none, since a store in memory stands alone.
func (s *memoryStore) OtherDatabases(context.Context, string, string) ([]string, error) {
	return nil, nil
}

func (s *memoryStore) Collection(name string) Collection { return memoryCollection{s, name} }

func (s *memoryStore) CreateCompressed(ctx context.Context, name string, indexes []Index) error {
	return s.Collection(name).Create(ctx, indexes)
}

func (s *memoryStore) Collections(_ context.Context, prefix string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.tables)), func(name string) bool {
		return !strings.HasPrefix(name, prefix)
	}), nil
}

func (s *memoryStore) Publish(_ context.Context, view, collection string, _ []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.views[view] = collection
	return nil
}

func (s *memoryStore) Published(_ context.Context, view string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.views[view], nil
}

type memoryCollection struct {
	store *memoryStore
	name  string
}

// table returns the collection's content or, if it doesn't exist, an empty table that nobody keeps.
func (c memoryCollection) table() (found *table, exists bool) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	found, exists = c.store.tables[c.name]
	if !exists {
		found = newTable(nil)
	}
	return found, exists
}

func (c memoryCollection) change(change func(*table)) {
	found, _ := c.table()
	found.mu.Lock()
	defer found.mu.Unlock()
	change(found)
}

func (c memoryCollection) Create(_ context.Context, indexes []Index) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.store.tables[c.name] = newTable(indexes)
	return nil
}

func (c memoryCollection) Intact(context.Context) (bool, error) {
	_, exists := c.table()
	return exists, nil
}

func (c memoryCollection) Drop(context.Context) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	delete(c.store.tables, c.name)
	return nil
}

func (c memoryCollection) Fence(_ context.Context, term int64) error {
	c.change(func(t *table) { t.fence = term })
	return nil
}

func (c memoryCollection) Apply(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	return storeRows(ctx, c, rows, func(rows []Row) ([]Rejection, error) { return c.replace(term, rows) })
}

func (c memoryCollection) replace(term int64, rows []Row) (rejections []Rejection, err error) {
	c.change(func(t *table) {
		if term < t.fence {
			err = ErrFenced
			return
		}
		for _, row := range rows {
			if err := t.put(row); err != nil {
				rejections = append(rejections, Rejection{row.owner, err})
			}
		}
	})
	return rejections, err
}

func (c memoryCollection) Fill(ctx context.Context, term int64, rows []Row) ([]Rejection, error) {
	return c.Apply(ctx, term, rows)
}

func (c memoryCollection) Purge(_ context.Context, owner string) error {
	c.change(func(t *table) { t.purge(owner) })
	return nil
}

func (c memoryCollection) Find(_ context.Context, query Query) ([]Document, error) {
	found, _ := c.table()
	documents, _, err := found.find(query)
	documents, _ = query.Cut(documents)
	return documents, err
}

func (c memoryCollection) Explain(_ context.Context, query Query) (Plan, error) {
	found, _ := c.table()
	_, plan, err := found.find(query)
	return plan, err
}

func (c memoryCollection) Park(_ context.Context, parked Parked) error {
	c.change(func(t *table) { t.parked[parked.Owner] = parked })
	return nil
}

func (c memoryCollection) Unpark(_ context.Context, owner string) error {
	c.change(func(t *table) { delete(t.parked, owner) })
	return nil
}

func (c memoryCollection) Parked(_ context.Context, owners []string, limit int) ([]Parked, error) {
	found, _ := c.table()
	found.mu.RLock()
	defer found.mu.RUnlock()
	if owners == nil {
		owners = slices.Collect(maps.Keys(found.parked))
	}
	var notes []Parked
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(owners))) {
		if note, ok := found.parked[owner]; ok && len(notes) < limit {
			notes = append(notes, note)
		}
	}
	return notes, nil
}
