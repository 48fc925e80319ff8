package backup

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// auditInterval is how often the audit log records a run that goes on.
	auditInterval = time.Hour
	// keysInEntry keeps a list of the longest keys within one entry.
	keysInEntry = 1000
)

// Runs remembers when each operator's continuous backup was last recorded in the audit log. The zero value is ready.
type Runs struct{ recordedAt sync.Map }

// admit refuses anyone but an operator. It records the call if it starts a run, or the last record is old.
func (s Service) admit(ctx context.Context, startsRun bool) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	userID := auth.UserOf(ctx).GetId()
	last, _ := s.Runs.recordedAt.Load(userID)
	if at, _ := last.(time.Time); !startsRun && time.Since(at) < auditInterval {
		return nil
	}
	if err := s.recordStart(ctx); err != nil {
		return err
	}
	s.Runs.recordedAt.Store(userID, time.Now())
	return nil
}

// BackupChanges implements BackupService. It keeps nothing between calls, so any node can answer the next one.
func (s Service) BackupChanges(
	ctx context.Context, request *boardlogv1.BackupChangesRequest, stream boardlogv1connect.BackupServiceBackupChangesServerStream,
) error {
	first := len(request.GetCheckpoint()) == 0
	if err := s.admit(ctx, first || request.GetStartsRun()); err != nil {
		return err
	}
	out := &streamWriter{sentAt: time.Now(), send: func(part *boardlogv1.BackupResponse) error {
		return stream.Send(&boardlogv1.BackupChangesResponse{Part: part})
	}}
	c := &changes{
		Service: s, request: request, out: out, file: backupfile.NewWriter(out),
		next: &stored.BackupCheckpoint{Time: timestamppb.Now(), Stores: map[string]*stored.BackupExtent{}},
	}
	var err error
	if first {
		err = s.requireHistories(ctx, request.GetOptions().GetWithout())
	} else {
		c.last, err = s.checkpointOf(ctx, request.GetCheckpoint())
	}
	if err != nil {
		return err
	}
	return c.write(ctx)
}

// checkpointOf decodes a checkpoint, and refuses one that is not part of this log's history.
func (s Service) checkpointOf(ctx context.Context, encoded []byte) (*stored.BackupCheckpoint, error) {
	checkpoint := new(stored.BackupCheckpoint)
	if err := proto.Unmarshal(encoded, checkpoint); err != nil {
		return nil, refusal.New(refusal.Invalid, "the checkpoint is malformed")
	}
	if _, err := s.Log.End(ctx); err != nil { // This also reads the log's id again.
		return nil, err
	}
	const advice = "keep it as it is, and back up to a new directory or prefix"
	if checkpoint.GetLogId() != s.Log.ID() {
		return nil, refusal.New(refusal.Invalid, "the backup is of another installation, or from before this one was restored; "+advice)
	}
	err := s.Log.CheckPosition(ctx, positionOf(checkpoint))
	if reason := refusal.ReasonOf(err); reason == refusal.CursorAhead || reason == refusal.CursorDiverged {
		return nil, refusal.New(refusal.Invalid, "the backup has commits that the server's log no longer has; "+advice)
	}
	return checkpoint, err
}

func positionOf(checkpoint *stored.BackupCheckpoint) api.Cursor {
	return api.Cursor{Seq: checkpoint.GetStreamSeq(), Tag: checkpoint.GetTag()}
}

// changes writes one answer of BackupChanges. It reads the stores in the same order as a backup file does.
type changes struct {
	Service
	request *boardlogv1.BackupChangesRequest
	out     *streamWriter
	file    *backupfile.Writer
	// last is nil if the caller has nothing yet.
	last, next *stored.BackupCheckpoint
}

func (c *changes) write(ctx context.Context) error {
	start := &stored.BackupEntry_Start{Start: c.next.GetTime()}
	acceptLoss := c.request.GetOptions().GetAcceptShortened()
	state := map[string]natsconn.Keyed{stateStore: c.State.Keyed()}
	if err := c.writeStores(ctx, state, func() error {
		return c.writeState(ctx, c.out, acceptLoss, func(key string, value []byte) error {
			return c.writeValue(storeKey{stateStore, key}, value)
		})
	}); err != nil {
		return err
	}
	if err := c.writeLog(ctx); err != nil {
		return err
	}
	accounts, index := c.Users.Keyed()
	users := map[string]natsconn.Keyed{accountStore: accounts, indexStore: index}
	if err := c.writeStores(ctx, users, func() error { return c.writeUsers(ctx, c.file, c.out, acceptLoss) }); err != nil {
		return err
	}
	var err error
	if c.next.AuditSeq, err = c.writeAudit(ctx, c.file, c.out, start, c.last.GetAuditSeq()); err != nil {
		return err
	}
	if err := c.file.Write(&stored.BackupEntry{Kind: &stored.BackupEntry_Checkpoint{Checkpoint: c.next}}); err != nil {
		return err
	}
	return c.file.Finish()
}

// writeStores writes what has changed in some stores. The first time, writeAll writes them instead, because it
// also looks for damage.
func (c *changes) writeStores(ctx context.Context, stores map[string]natsconn.Keyed, writeAll func() error) error {
	for _, name := range storeNames {
		store, wanted := stores[name]
		if !wanted {
			continue
		}
		extent, err := c.writeChanges(ctx, name, store)
		if err == nil && slices.Contains(c.request.GetListKeys(), name) {
			err = c.writeKeys(ctx, name, store)
		}
		if err != nil {
			return err
		}
		c.next.Stores[name] = &stored.BackupExtent{Revision: extent.Revision, Entries: extent.Entries}
	}
	if c.last == nil {
		return writeAll()
	}
	return nil
}

func (c *changes) writeChanges(ctx context.Context, name string, store natsconn.Keyed) (natsconn.Extent, error) {
	if c.last == nil {
		return store.Extent(ctx)
	}
	return store.Changes(ctx, c.last.GetStores()[name].GetRevision(), func(entry natsconn.Entry) error {
		if err := c.writeValue(storeKey{name, entry.Key}, entry.Value); err != nil {
			return err
		}
		return c.out.keepAlive()
	})
}

// writeValue writes an entry of a store. Of the index of uploaded files, which a restore makes again, it writes only
// the keys. They tell the caller when a file is removed.
func (c *changes) writeValue(key storeKey, value []byte) error {
	if key.isOfFiles() {
		value = nil
	}
	return c.file.Write(valueEntry(key, value, c.next.GetTime()))
}

func (c *changes) writeKeys(ctx context.Context, name string, store natsconn.Keyed) error {
	keys, err := store.Keys(ctx)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(keys, keysInEntry) {
		listed := &stored.BackupEntry_Keys{Keys: &stored.BackupKeys{Store: name, Keys: some}}
		if err := c.file.Write(&stored.BackupEntry{Kind: listed}); err != nil {
			return err
		}
	}
	return nil
}

func (c *changes) writeLog(ctx context.Context) error {
	log := c.newLogCopy(c.file, c.out, c.request.GetOptions(), c.out.keepAlive)
	if c.last.GetStreamSeq() > 0 {
		log.starts = map[eventlog.Key]*eventlog.Commit{}
	}
	if err := log.run(ctx, c.last.GetStreamSeq()); err != nil {
		return err
	}
	if c.last.GetStreamSeq() > 0 && log.written.Commits() < log.end-c.last.GetStreamSeq() {
		if err := c.checkGaps(ctx, log); err != nil {
			return err
		}
	}
	position := positionOf(c.last)
	if log.end > position.Seq {
		var err error
		if position, err = c.Log.PositionAt(ctx, log.end); err != nil {
			return err
		}
	}
	if c.last != nil && c.last.GetLogId() != log.logID {
		return logReplaced()
	}
	c.next.LogId, c.next.StreamSeq, c.next.Tag, c.next.ErasedThrough = log.logID, position.Seq, position.Tag, log.erasedThrough
	return nil
}

// checkGaps fails unless purges explain the commits that are missing from what was read. Only a purge or damage can
// have removed them. If it suspects damage, it reads the whole log, as the first run did.
func (c *changes) checkGaps(ctx context.Context, log *logCopy) error {
	if len(log.erased.purged) > 0 {
		lost, err := c.lostAStart(ctx, log.starts)
		if err != nil {
			return err
		}
		if !lost {
			return c.Log.CheckHeads(ctx, &log.written, log.onHeadChecked)
		}
	}
	return c.newLogCopy(backupfile.NewWriter(io.Discard), c.out, c.request.GetOptions(), c.out.keepAlive).run(ctx, 0)
}

// lostAStart reports whether some history has a commit after the checkpoint and before the first one that was read.
// The scan cannot tell, because it has not seen the commit that the first one must follow.
func (c *changes) lostAStart(ctx context.Context, starts map[eventlog.Key]*eventlog.Commit) (bool, error) {
	for key, start := range starts {
		if start.First == 1 || start.Purged {
			continue
		}
		// The board index may still have a commit that NATS has lost.
		before, err := c.Log.Locate(ctx, key, start.Mark, start.First-1)
		if refusal.ReasonOf(err) == refusal.Quarantined || err == nil && !before.Purged && before.StreamSeq > c.last.GetStreamSeq() {
			return true, nil
		}
		if err == nil {
			err = c.out.keepAlive()
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}
