package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/system/spool"
	"github.com/boardlog/boardlog/projections/internal/failure"
)

// source decides where each board's commits are read from. The zero source reads all of them from JetStream.
type source struct {
	sorted *eventlog.Sorted
	// shortened holds the boards that have lost their last commits. Reading them from JetStream reports the loss.
	shortened map[eventlog.Key]bool
}

func (s *source) history(log *eventlog.Log, key eventlog.Key) *eventlog.History {
	if s.sorted == nil || s.shortened[key] {
		return log.History(key)
	}
	return s.sorted.History(key)
}

// bytes returns the size of a board's history, or the most that it could be.
func (s *source) bytes(key eventlog.Key) int64 {
	if s.sorted == nil {
		return bytesAtOnce
	}
	return int64(s.sorted.Bytes(key))
}

func (s *source) close() {
	if s.sorted != nil {
		s.sorted.Close()
	}
}

// survey copies the log, and returns the keys to check, in order. It includes boards that have lost all their commits.
func (v *verification) survey(ctx context.Context) ([]eventlog.Key, error) {
	log := v.target.Log
	keys, err := log.Histories(ctx)
	if err != nil {
		return nil, err
	}
	v.totals.HistoriesTotal, v.source.shortened = uint64(len(keys)), map[eventlog.Key]bool{}
	noteLoss := func(key eventlog.Key, err error) error {
		if !failure.IsUnreadable(err) {
			return err
		}
		keys, v.source.shortened[key] = append(keys, key), true
		return nil
	}
	v.source.sorted, err = log.Sort(ctx, v.target.SortBytes, func() error { return v.send(nil) })
	switch {
	case err == nil:
		err = v.source.sorted.CheckHeads(ctx, noteLoss)
	case errors.Is(err, spool.ErrDisk):
		v.target.Logger.WarnContext(ctx,
			"verify cannot copy the log, so it searches the log for each board, which is slow", "error", err)
		err = log.CheckHeads(ctx, nil, noteLoss)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	v.totals.HistoriesTotal = uint64(len(keys))
	return keys, err
}
