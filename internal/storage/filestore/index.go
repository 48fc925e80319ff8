package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// The tables' names. They are part of the stored format.
const entriesTable, byBoardTable, pendingTable = "files", "files-by-board", "files-pending"

// batchesAtOnce keeps uploads well below the number of atomic batches that NATS allows on a stream.
const batchesAtOnce = 8

// index is what the state store knows of the files. The two listings have only keys, of the form OWNER.FILE.SIZE, so
// that adding up sizes reads no entry. A listing's key is written in the same batch as its file's entry.
type index struct {
	state   *statestore.Store
	entries statestore.Table[*stored.FileEntry]
	// byBoard lists each file under the boards that hold it, or that it was uploaded to.
	byBoard listing
	// pending lists a file under a workspace while it has an upload, or a hold that has not been confirmed.
	pending listing
	batches chan struct{}
}

type listing struct {
	statestore.Table[*emptypb.Empty]
}

func newIndex(state *statestore.Store) index {
	return index{
		state: state, entries: statestore.NewTable[*stored.FileEntry](state, statestore.Optional, entriesTable),
		byBoard: listing{statestore.NewTable[*emptypb.Empty](state, statestore.Optional, byBoardTable)},
		pending: listing{statestore.NewTable[*emptypb.Empty](state, statestore.Optional, pendingTable)},
		batches: make(chan struct{}, batchesAtOnce),
	}
}

// OwnsKey reports whether a key of the state store is this package's. A backup leaves those out, since RestoreIndex
// makes them again from the log.
func OwnsKey(key string) bool {
	class, rest, _ := strings.Cut(key, ".")
	table, _, _ := strings.Cut(rest, ".")
	return class == string(statestore.Optional) && (table == entriesTable || table == byBoardTable || table == pendingTable)
}

// EntryKey returns the key that the state store has for as long as a file's bytes are kept.
func EntryKey(fileID string) string {
	return string(statestore.Optional) + "." + entriesTable + "." + fileID
}

// entry is a file's entry as it was read. Its FileEntry is empty, and its revision zero, if there is none.
type entry struct {
	*stored.FileEntry
	id       string
	revision uint64
}

func (x index) load(ctx context.Context, fileID string) (entry, error) {
	found, err := x.entries.Get(ctx, fileID)
	return entry{FileEntry: cmp.Or(found.Value, new(stored.FileEntry)), id: fileID, revision: found.Revision}, err
}

// waits reports whether the file is a finished upload that may still be attached.
func (e entry) waits(now time.Time) bool {
	return e.GetUpload() != nil && e.GetSha256() != "" && now.Before(e.GetUpload().GetExpiresAt().AsTime())
}

func (e entry) file() *boardlogv1.File {
	return &boardlogv1.File{
		FileId: e.id, Name: e.GetUpload().GetName(), Size: e.GetSize(), MediaType: e.GetMediaType(), Sha256: e.GetSha256(),
	}
}

func (e entry) setHold(boardID string, hold *stored.FileHold) {
	if e.Holds == nil {
		e.Holds = map[string]*stored.FileHold{}
	}
	e.Holds[boardID] = hold
}

// writes returns the conditional write of an entry, after the keys that list it under a board and as pending in a
// workspace. An empty id leaves that key out. The entry comes last, so no key has a later revision than it.
func (x index) writes(e entry, boardID, pendingIn string) ([]statestore.Write, error) {
	var writes []statestore.Write
	for _, listed := range []struct {
		in    listing
		owner string
	}{{x.byBoard, boardID}, {x.pending, pendingIn}} {
		if listed.owner == "" {
			continue
		}
		write, err := listed.in.write(listed.owner, e)
		if err != nil {
			return nil, err
		}
		writes = append(writes, write)
	}
	write, err := x.entries.Write(e.id, e.FileEntry)
	write.Revision = &e.revision
	return append(writes, write), err
}

// save stores what writes returns, and returns the entry's new revision.
func (x index) save(ctx context.Context, e entry, boardID, pendingIn string) (uint64, error) {
	writes, err := x.writes(e, boardID, pendingIn)
	if err != nil {
		return 0, err
	}
	return x.apply(ctx, writes)
}

func (x index) apply(ctx context.Context, writes []statestore.Write) (uint64, error) {
	select {
	case x.batches <- struct{}{}:
		defer func() { <-x.batches }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return x.state.Apply(ctx, writes...)
}

// listed is a key of a listing.
type listed struct {
	owner, fileID string
	size          uint64
}

func (l listing) write(owner string, e entry) (statestore.Write, error) {
	return l.Write(fmt.Sprintf("%s.%s.%d", owner, e.id, e.GetSize()), new(emptypb.Empty))
}

// list returns an owner's keys, or everyone's for the owner "*". An upload that did not announce its size has two keys.
func (l listing) list(ctx context.Context, owner string) ([]listed, error) {
	keys, err := l.Keys(ctx, owner+".*.*")
	all := make([]listed, len(keys))
	for i, key := range keys {
		parts := strings.Split(key, ".")
		size, _ := strconv.ParseUint(parts[2], 10, 64) // Only write makes these keys.
		all[i] = listed{owner: parts[0], fileID: parts[1], size: size}
	}
	return all, err
}

// drop removes a file's keys under an owner, except those written after a revision. Zero spares none.
func (l listing) drop(ctx context.Context, owner, fileID string, revision uint64) error {
	if revision == 0 {
		return l.Delete(ctx, owner+"."+fileID+".*")
	}
	return l.DeleteAt(ctx, owner+"."+fileID+".*", revision)
}

// untilNoConflict runs a read, change and conditional write again until no other writer comes between.
func untilNoConflict(attempt func() error) error {
	const attempts = 50
	for range attempts {
		if err := attempt(); !errors.Is(err, statestore.ErrConflict) {
			return err
		}
	}
	return refusal.New(refusal.Busy, "too many changes to the same file at once; try again")
}
