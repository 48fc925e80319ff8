package backup

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// The names of the stores whose entries can change. They are part of the stored format.
const (
	stateStore   = "state"
	accountStore = "account"
	indexStore   = "index"
)

// storeNames has the accounts before their index, so that a copied index covers every copied account.
var storeNames = []string{stateStore, accountStore, indexStore}

// storeKey names an entry of one of those stores.
type storeKey struct{ store, key string }

// isOfFiles reports whether the key is in the index of uploaded files.
func (k storeKey) isOfFiles() bool { return k.store == stateStore && filestore.OwnsKey(k.key) }

// keyOf returns the key that an entry sets or removes, or the zero key.
func keyOf(entry *stored.BackupEntry) storeKey {
	switch {
	case stateIn(entry) != nil:
		return storeKey{stateStore, stateIn(entry).GetKey()}
	case entry.GetAccount() != nil:
		return storeKey{accountStore, entry.GetAccount().GetKey()}
	case entry.GetUserIndex() != nil:
		return storeKey{indexStore, entry.GetUserIndex().GetKey()}
	}
	store, key, _ := strings.Cut(entry.GetRemovedKey(), "/")
	return storeKey{store, key}
}

// valueEntry returns the entry that sets a key. An older build refuses a file with required state. Optional state
// looks to it like another copy of the start, so it passes over that.
func valueEntry(key storeKey, data []byte, start *timestamppb.Timestamp) *stored.BackupEntry {
	value := &stored.BackupValue{Key: key.key, Value: data}
	switch {
	case key.store == accountStore:
		return &stored.BackupEntry{Kind: &stored.BackupEntry_Account{Account: value}}
	case key.store == indexStore:
		return &stored.BackupEntry{Kind: &stored.BackupEntry_UserIndex{UserIndex: value}}
	case strings.HasPrefix(key.key, string(statestore.Optional)+"."):
		return &stored.BackupEntry{Kind: &stored.BackupEntry_Start{Start: start}, OptionalState: value}
	}
	return &stored.BackupEntry{Kind: &stored.BackupEntry_RequiredState{RequiredState: value}}
}

func removalEntry(key storeKey) *stored.BackupEntry {
	return &stored.BackupEntry{Kind: &stored.BackupEntry_RemovedKey{RemovedKey: key.store + "/" + key.key}}
}

// eachLatest calls take with the last entry for each key in some pieces, which may be a removal. It holds the keys
// and one piece in memory.
func eachLatest(ctx context.Context, from backupstore.Reader, pieces []*stored.BackupPiece, take func(*stored.BackupEntry) error) error {
	seen := map[storeKey]bool{}
	for _, piece := range slices.Backward(pieces) {
		entries, err := from.Read(ctx, piece)
		if err != nil {
			return err
		}
		for _, entry := range slices.Backward(entries) {
			key := keyOf(entry)
			if seen[key] {
				continue
			}
			seen[key] = true
			if err := take(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// keySets holds the keys of each store.
type keySets map[string]map[string]bool

func (k keySets) add(key storeKey) {
	if k[key.store] == nil {
		k[key.store] = map[string]bool{}
	}
	k[key.store][key.key] = true
}

// miscounted returns the stores that had another number of entries at a checkpoint, as they do after a removal.
func (k keySets) miscounted(checkpoint *stored.BackupCheckpoint) (stores []string) {
	for _, store := range storeNames {
		if checkpoint != nil && checkpoint.GetStores()[store].GetEntries() != uint64(len(k[store])) {
			stores = append(stores, store)
		}
	}
	return stores
}
