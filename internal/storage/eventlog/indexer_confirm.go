package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/storage/boardindex"
)

// confirm compares the index's position with the log, and empties the index if they differ. Tags are random, so if
// the last commit that the index read is in the log, the earlier ones came from this log too.
func (x *Indexer) confirm(ctx context.Context) error {
	l := x.log
	confirmed := &confirmedIndex{Index: x.index, epoch: l.epoch()}
	if _, err := l.End(ctx); err != nil { // This refreshes the log's id.
		return err
	}
	confirmed.logID = l.ID()
	// The index leaves out boards that are too new for the build that filled it, so the level is part of its source.
	source := fmt.Sprintf("format %d, level %d, log %s", indexFormat, schema.NewestLevel(), confirmed.logID)
	matches := x.position.StreamSeq == 0
	if !matches && x.position.Source == source {
		var err error
		if matches, err = x.matchesLog(ctx); err != nil {
			return err
		}
	}
	if !matches {
		l.logger.InfoContext(ctx, "the board index does not match the log, and will be filled again")
		err := x.discard()
		if err == nil {
			_, err = x.index.Open()
		}
		if err != nil {
			return errors.Join(err, x.discard())
		}
	}
	x.position.Source = source
	l.index.through.Store(x.position.StreamSeq)
	l.index.confirmed.Store(confirmed)
	return nil
}

func (x *Indexer) matchesLog(ctx context.Context) (bool, error) {
	// If the log has fewer gaps than it had, commits have come back that the index stepped over.
	if absent, err := x.log.countAbsent(ctx); err != nil || absent < x.position.Absent {
		return false, err
	}
	if has, err := x.log.has(ctx, x.position.Point); has || err != nil {
		return has, err
	}
	// The last commit may only have been purged. The index then goes back to before that board's last commits.
	key := Key(x.position.Board)
	head, err := x.log.Head(ctx, key)
	if head == nil || !head.Purged {
		return false, transientOnly(err)
	}
	if has, err := x.log.has(ctx, x.position.Earlier); !has {
		return false, err
	}
	x.position.Point, x.position.Board, x.position.Earlier = x.position.Earlier, "", boardindex.Point{}
	return true, x.drop(ctx, key)
}

// transientOnly returns nil for an error that says that a board is unreadable, because trying again would not help.
func transientOnly(err error) error {
	if reason := refusal.ReasonOf(err); reason == refusal.Quarantined || reason == refusal.UpgradeNeeded {
		return nil
	}
	return err
}

func (l *Log) has(ctx context.Context, commit boardindex.Point) (bool, error) {
	if commit.Tag == "" {
		return false, nil
	}
	at, err := l.PositionAt(ctx, commit.StreamSeq)
	if err == nil && at.Tag == "" {
		if err = l.ConfirmLeader(ctx); err == nil {
			at, err = l.PositionAt(ctx, commit.StreamSeq)
		}
	}
	return at.Tag == commit.Tag, err
}

// countAbsent returns how many of the log's stream sequences have no message, because it was purged or lost.
func (l *Log) countAbsent(ctx context.Context) (uint64, error) {
	info, err := l.conn.Info(ctx, l.names.log, "")
	if err != nil {
		return 0, err
	}
	return info.State.LastSeq - min(info.State.Msgs, info.State.LastSeq), nil
}
