package consumer

import (
	"context"
	"errors"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/lease"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// onlyKey is the key in a table that has one entry.
const onlyKey = "all"

type tables struct {
	store    *statestore.Store
	lease    statestore.Table[*stored.ConsumerLease]
	progress statestore.Table[*stored.ConsumerProgress]
	outbound statestore.Table[*stored.OutboundSwitch]
}

func tablesIn(store *statestore.Store) tables {
	return tables{
		store:    store,
		lease:    statestore.NewTable[*stored.ConsumerLease](store, statestore.Optional, statestore.LeaseTable),
		progress: statestore.NewTable[*stored.ConsumerProgress](store, statestore.Optional, statestore.ProgressTable),
		outbound: statestore.NewTable[*stored.OutboundSwitch](store, statestore.Optional, "outbound"),
	}
}

// PauseOutbound pauses outbound delivery in an installation that is not running.
func PauseOutbound(ctx context.Context, store *statestore.Store) error {
	write, err := tablesIn(store).outboundWrite(true)
	if err != nil {
		return err
	}
	_, err = store.Apply(ctx, write)
	return err
}

func (t tables) outboundWrite(paused bool) (statestore.Write, error) {
	return t.outbound.Write(onlyKey, &stored.OutboundSwitch{Paused: paused})
}

// leaseRecord is the lease, with entries to store in the same atomic batch. So a node that has lost the lease can
// store none of them.
type leaseRecord struct {
	*stored.ConsumerLease
	with []statestore.Write
}

func (r *leaseRecord) LeaseState() lease.State {
	return lease.State{Holder: r.GetHolder(), Term: r.GetTerm(), Beat: r.GetBeat()}
}

func (r *leaseRecord) SetLeaseState(state lease.State) {
	r.Holder, r.Term, r.Beat = state.Holder, state.Term, state.Beat
}

// leaseStore implements lease.Store.
type leaseStore struct{ tables }

func (s leaseStore) Load(ctx context.Context) (lease.Version, error) {
	entry, err := s.lease.Get(ctx, onlyKey)
	if err != nil {
		return lease.Version{}, err
	}
	data, err := proto.Marshal(entry.Value)
	return lease.Version{Revision: strconv.FormatUint(entry.Revision, 10), Data: data}, err
}

func (s leaseStore) Swap(ctx context.Context, old lease.Version, record *leaseRecord) (lease.Version, error) {
	expected, err := strconv.ParseUint(old.Revision, 10, 64)
	if err != nil {
		return old, err
	}
	write, err := s.lease.Write(onlyKey, record.ConsumerLease)
	if err != nil {
		return old, err
	}
	write.Revision = &expected
	revision, err := s.store.Apply(ctx, append(record.with[:len(record.with):len(record.with)], write)...)
	if errors.Is(err, statestore.ErrConflict) {
		return old, lease.ErrConflict
	}
	return lease.Version{Revision: strconv.FormatUint(revision, 10), Data: write.Value}, err
}

func (leaseStore) Decode(version lease.Version) *leaseRecord {
	record := &leaseRecord{ConsumerLease: new(stored.ConsumerLease)}
	_ = proto.Unmarshal(version.Data, record.ConsumerLease) // Load or Swap has just encoded the data.
	return record
}
