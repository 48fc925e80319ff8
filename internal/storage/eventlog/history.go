package eventlog

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/stored"
)

// History reads one board's commits as JetStream has them. It is for checks and repairs, and is not safe for
// concurrent use. Only one from IndexedHistory uses the board index.
type History struct {
	Key Key

	log    *Log
	source historySource
	// redactions holds the redaction records of the commits up to searched.
	redactions []board.Entry
	searched   Mark
}

// historySource is JetStream itself, or a Sorted.
type historySource interface {
	// head returns the board's newest commit, as of a stream sequence or later.
	head(ctx context.Context, streamSeq uint64) (*Commit, error)
	checkHead(ctx context.Context, head uint64) error
	fetch(ctx context.Context, key Key, after, until Mark) ([]*Commit, error)
	// from returns the board's first commit at or after a stream sequence, or nil.
	from(ctx context.Context, streamSeq uint64) (*Commit, error)
	mayHaveRedactions() bool
	mayHaveSeveralCommits() bool
}

// History returns a reader of one board. Each pass over it searches the log, so use Sort to read many boards.
func (l *Log) History(key Key) *History {
	return &History{Key: key, log: l, source: streamSource{log: l, key: key}}
}

// IndexedHistory is like History, but reads from the board index where it can. So it costs only the board's own
// commits, but may not notice one that is damaged in JetStream.
func (l *Log) IndexedHistory(key Key) *History {
	return &History{Key: key, log: l, source: indexedSource{streamSource{log: l, key: key}}}
}

// Head returns the board's newest commit as of a stream sequence or later, or nil if it has none. Only the fields
// from the commit's header may be used.
func (h *History) Head(ctx context.Context, streamSeq uint64) (*Commit, error) {
	return h.source.head(ctx, streamSeq)
}

// CheckHead is like Log.CheckHead.
func (h *History) CheckHead(ctx context.Context, head uint64) error {
	return h.source.checkHead(ctx, head)
}

// Read is like Log.Read, but reads up to event seq, which must not be past a commit that Head has returned.
func (h *History) Read(ctx context.Context, after Mark, seq uint64) iter.Seq2[*Commit, error] {
	return h.read(ctx, after, seq, (*Commit).check)
}

func (h *History) read(
	ctx context.Context, after Mark, seq uint64, check func(*Commit, Mark) error,
) iter.Seq2[*Commit, error] {
	reader := boardReader{log: h.log, key: h.Key, until: Mark{Seq: seq}, fetch: h.source.fetch, check: check}
	return reader.after(ctx, after, nil)
}

// Redactions returns a state that has only the board's present redaction records. It returns nil if the board has
// been purged.
func (h *History) Redactions(ctx context.Context) (*board.State, error) {
	head, err := h.Head(ctx, math.MaxUint64)
	if err != nil || head == nil || head.Purged {
		return nil, err
	}
	if !h.source.mayHaveRedactions() {
		return board.Empty(), nil
	}
	for commit, err := range h.read(ctx, h.searched, head.Seq, (*Commit).checkFollows) {
		if err != nil || commit.Purged {
			return nil, err
		}
		for _, note := range commit.Redactions() {
			h.redactions = append(h.redactions, board.Entry{
				Record: note, Seq: note.GetRedaction().GetSeq(), UnixMicro: commit.Time.UnixMicro(),
			})
		}
		h.searched = commit.Mark
	}
	return board.Restore(slices.Values(h.redactions), head.Seq, time.Time{}), nil
}

// IsUnpurged reports whether a purged board still has commits from before its tombstone.
func (h *History) IsUnpurged(ctx context.Context) (bool, error) {
	if !h.source.mayHaveSeveralCommits() {
		return false, nil
	}
	return h.log.HoldsHistory(ctx, h.Key)
}

// Snapshots returns the name of each of the board's snapshots whose first part is stored, in no order.
func (h *History) Snapshots(ctx context.Context) (names []SnapshotName, _ error) {
	parts, err := h.log.Parts(ctx, h.Key)
	for _, part := range parts {
		if part.subject == h.log.names.snapshotSubject(h.Key, part.Snapshot, 0) {
			names = append(names, part.Snapshot)
		}
	}
	return names, err
}

// LoadSnapshot is like Log.LoadSnapshot.
func (h *History) LoadSnapshot(ctx context.Context, name SnapshotName) ([]*stored.SnapshotPart, Mark, error) {
	return h.log.loadSnapshot(ctx, h.Key, name, h.commitAt)
}

// LoadPack is like Log.LoadPack.
func (h *History) LoadPack(ctx context.Context, seq uint64) ([]*Commit, error) {
	return h.log.loadPack(ctx, h.Key, seq, h.commitAt)
}

// commitFinder has the signature of Log.CommitAt.
type commitFinder func(ctx context.Context, key Key, streamSeq uint64) (*Commit, error)

func (h *History) commitAt(ctx context.Context, _ Key, streamSeq uint64) (*Commit, error) {
	commit, err := h.source.from(ctx, streamSeq)
	if commit == nil || commit.StreamSeq != streamSeq {
		return nil, err
	}
	return commit, commit.Err
}

// streamSource reads one board from JetStream.
type streamSource struct {
	log *Log
	key Key
}

func (s streamSource) head(ctx context.Context, _ uint64) (*Commit, error) {
	return s.log.Head(ctx, s.key)
}

func (s streamSource) checkHead(ctx context.Context, head uint64) error {
	return s.log.CheckHead(ctx, s.key, head)
}

func (s streamSource) fetch(ctx context.Context, key Key, after, until Mark) ([]*Commit, error) {
	return s.log.fetchBoard(ctx, key, after, until)
}

func (s streamSource) from(ctx context.Context, streamSeq uint64) (*Commit, error) {
	return s.log.next(ctx, s.key, streamSeq)
}

func (streamSource) mayHaveRedactions() bool     { return true }
func (streamSource) mayHaveSeveralCommits() bool { return true }

// indexedSource reads one board from the board index, and the rest from JetStream.
type indexedSource struct{ streamSource }

func (s indexedSource) head(ctx context.Context, _ uint64) (*Commit, error) {
	return s.log.HeadSince(ctx, s.key, Mark{})
}

func (s indexedSource) fetch(ctx context.Context, key Key, after, until Mark) ([]*Commit, error) {
	return s.log.fetchIndexed(ctx, key, after, until)
}
