package eventlog

import (
	"context"
	"errors"
	"time"

	"github.com/boardlog/boardlog/internal/storage/boardindex"
)

const (
	// sizesPerPage is how many histories Sizes reads from the index at once.
	sizesPerPage = 1000
	// sizesWait is how long Sizes waits for the index to copy the newest commits.
	sizesWait = 2 * time.Second
)

var errIndexUnusable = errors.New("this node's board index is not usable just now; the node's log may have the cause")

// LogBytes returns the size of one copy of the log's stream.
func (l *Log) LogBytes(ctx context.Context) (uint64, error) { return l.conn.Bytes(ctx, l.names.log) }

// SnapshotBytes returns the size of one copy of the stream of snapshots.
func (l *Log) SnapshotBytes(ctx context.Context) (uint64, error) {
	return l.conn.Bytes(ctx, l.names.snapshots)
}

// HeadBytes returns the size of one copy of the stream of high-water marks.
func (l *Log) HeadBytes(ctx context.Context) (uint64, error) { return l.conn.Bytes(ctx, l.names.heads) }

// UsedBytes returns the disk space that the index uses. It fails while the index is not usable.
func (x *Indexer) UsedBytes(context.Context) (uint64, error) {
	index := x.log.usableIndex()
	if index == nil {
		return 0, errIndexUnusable
	}
	return uint64(index.Bytes()), nil
}

// HistorySize is the size in the log of one board's or workspace's commits, without what NATS adds to each message.
type HistorySize struct {
	Key Key
	boardindex.Totals
}

// Coverage says how much of the log a list of sizes covers.
type Coverage struct {
	// Filling is true if the index had not reached the end of the log.
	Filling bool
	// Uncounted is how many of the log's commits the index lacks. It leaves out boards that are damaged or too new.
	Uncounted uint64
}

// Sizes calls use with the sizes of all the histories in the index, a page at a time, and leaves out purged boards.
// It reads one commit's header for each history. use must not keep the page.
func (x *Indexer) Sizes(ctx context.Context, use func(page []HistorySize) error) (Coverage, error) {
	info, err := x.log.conn.Info(ctx, x.log.names.log, "")
	if err != nil {
		return Coverage{}, err
	}
	caughtUp := x.await(ctx, sizesWait, func() bool { return x.log.HasIndexed(info.State.LastSeq) })
	coverage := Coverage{Filling: !caughtUp, Uncounted: info.State.Msgs}
	index := x.log.usableIndex()
	if index == nil {
		return Coverage{}, errIndexUnusable
	}
	var page []HistorySize
	for before, more := "", true; more; {
		page, more = page[:0], false
		err := index.LastEntries(before, sizesPerPage, func(board string, last boardindex.Entry) {
			before, more = board, true
			coverage.Uncounted -= min(last.Totals.Commits, coverage.Uncounted)
			if key := Key(board); last.Totals.Commits > 1 || !parseEntry(key, last).Purged {
				page = append(page, HistorySize{key, last.Totals})
			}
		})
		// If the index was discarded meanwhile, the pages may be from different fills.
		if err != nil || x.log.usableIndex() != index {
			return Coverage{}, errors.Join(errIndexUnusable, err)
		}
		if err := ctx.Err(); err != nil {
			return Coverage{}, err
		}
		if err := use(page); err != nil {
			return Coverage{}, err
		}
	}
	return coverage, nil
}
