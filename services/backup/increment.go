package backup

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// increment sorts one answer of BackupChanges into new pieces. None of it counts until a manifest lists them.
type increment struct {
	*session
	log, values *backupstore.Appender
	contents    contents
	files       filestore.Inventory
	erasures    []*stored.BackupErasure
	// listing names the stores whose keys were asked for, and listed holds those keys.
	listing []string
	listed  keySets
	next    *stored.BackupCheckpoint
	// forgets is set if earlier values must not be kept, because they may hold what has been erased.
	forgets bool
	// mayReuseIDs is set by an import or an erasure. An import can give the id of an erased file to other bytes.
	mayReuseIDs bool
}

func (s *session) newIncrement() *increment {
	checkpoint := s.to.Manifest.GetCheckpoint()
	return &increment{
		session: s, log: s.to.Append(), values: s.to.Append(), contents: contents{streamSeq: checkpoint.GetStreamSeq()},
		listing: s.keys.miscounted(checkpoint), listed: keySets{}, files: filestore.Inventory{},
	}
}

func (in *increment) receive(ctx context.Context) error {
	checkpoint, err := in.checkpoint()
	if err != nil {
		return err
	}
	answer, err := in.Source.BackupChanges(ctx, &boardlogv1.BackupChangesRequest{
		Checkpoint: checkpoint, ListKeys: in.listing, StartsRun: !in.asked,
		Options: &boardlogv1.BackupRequest{Without: in.to.Manifest.GetWithout(), AcceptShortened: in.Options.GetAcceptShortened()},
	}, func(loss string) { in.Warn(errors.New(loss)) })
	if err != nil {
		return err
	}
	defer answer.Close()
	if err := backupfile.Read(answer, func(entry *stored.BackupEntry) error { return in.take(ctx, entry) }); err != nil {
		return err
	}
	if in.next == nil {
		return errors.New("the server's answer has no checkpoint")
	}
	in.asked = true
	return nil
}

func (in *increment) take(ctx context.Context, entry *stored.BackupEntry) error {
	in.touched = true
	switch kind := entry.GetKind().(type) {
	case *stored.BackupEntry_Checkpoint:
		in.next = kind.Checkpoint
		return nil
	case *stored.BackupEntry_Keys:
		for _, key := range kind.Keys.GetKeys() {
			in.listed.add(storeKey{kind.Keys.GetStore(), key})
		}
		return nil
	}
	commit, err := in.contents.take(entry)
	if err != nil {
		return err
	}
	if key := keyOf(entry); key != (storeKey{}) {
		in.keys.add(key)
		in.forgets = in.forgets || isErasedAccount(entry)
		return in.values.Add(ctx, entry)
	}
	if commit != nil {
		in.files.Add(commit)
		if erasure := erasureIn(commit); erasure != nil {
			in.erasures, in.forgets = append(in.erasures, erasure), true
		}
		in.mayReuseIDs = in.mayReuseIDs || commit.Imported() || len(in.erasures) > 0
	}
	return in.log.Add(ctx, entry)
}

func isErasedAccount(entry *stored.BackupEntry) bool {
	var account stored.Account
	return proto.Unmarshal(entry.GetAccount().GetValue(), &account) == nil && account.GetUser().GetErased()
}

// join stores the last pieces, and adds the increment to the destination's manifest. It reports whether there is
// anything new to commit.
func (in *increment) join(ctx context.Context) (changed bool, _ error) {
	if err := in.noteRemovals(ctx); err != nil {
		return false, err
	}
	if err := in.copyUploads(ctx); err != nil {
		return false, err
	}
	log, err := in.log.Finish(ctx)
	if err != nil {
		return false, err
	}
	values, err := in.values.Finish(ctx)
	if err != nil {
		return false, err
	}
	for _, piece := range log {
		piece.ErasedThrough = in.next.GetErasedThrough()
	}
	manifest := in.to.Manifest
	manifest.Checkpoint = in.next
	manifest.Log, manifest.Values = append(manifest.Log, log...), append(manifest.Values, values...)
	manifest.Erasures = append(manifest.Erasures, in.erasures...)
	if in.forgets {
		err = in.rewriteValues(ctx, 0)
	}
	return len(log)+len(values) > 0, err
}

// noteRemovals adds a removal for each key that the backup has, and the server's list has not.
func (in *increment) noteRemovals(ctx context.Context) error {
	for _, store := range in.listing {
		for key := range in.keys[store] {
			if in.listed[store][key] {
				continue
			}
			delete(in.keys[store], key)
			removed := storeKey{store, key}
			in.uploads.noteRemoved(key)
			// Timers and the keys of files come and go all day, and hold no text.
			in.forgets = in.forgets || !strings.HasPrefix(key, timerPrefix) && !removed.isOfFiles()
			if err := in.values.Add(ctx, removalEntry(removed)); err != nil {
				return err
			}
		}
	}
	return nil
}
