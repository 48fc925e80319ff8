package backup

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	statusKey = "all"
	// statusTimeout is how long a scrape waits for the state store.
	statusTimeout = time.Second
)

// The status is in the state store, so that every node reports it, also after the backup has died.
func statusTable(state *statestore.Store) statestore.Table[*stored.BackupStatus] {
	return statestore.NewTable[*stored.BackupStatus](state, statestore.Local, "backup-status")
}

// ConfirmBackup implements BackupService.
func (s Service) ConfirmBackup(ctx context.Context, request *boardlogv1.ConfirmBackupRequest) (*boardlogv1.ConfirmBackupResponse, error) {
	if err := auth.RequireOperator(ctx); err != nil {
		return nil, err
	}
	if len(request.GetCheckpoint()) == 0 { // The caller has stored nothing yet.
		return new(boardlogv1.ConfirmBackupResponse), nil
	}
	checkpoint, err := s.checkpointOf(ctx, request.GetCheckpoint())
	if err != nil {
		return nil, err
	}
	at := checkpoint.GetTime()
	if at.AsTime().After(time.Now()) {
		at = timestamppb.Now()
	}
	_, err = statusTable(s.State).Update(ctx, statusKey, func(status *stored.BackupStatus) error {
		confirm(status, request, at)
		return nil
	})
	return new(boardlogv1.ConfirmBackupResponse), err
}

// confirm adds a confirmation to the status. A single run to the destination that was followed says that nothing
// follows it any more, which ends the alert.
func confirm(status *stored.BackupStatus, request *boardlogv1.ConfirmBackupRequest, at *timestamppb.Timestamp) {
	if at.AsTime().After(status.GetNewest().AsTime()) {
		status.Newest = at
	}
	switch {
	case request.GetFollows() && at.AsTime().After(status.GetFollowed().AsTime()):
		status.Followed, status.FollowedDestinationId = at, request.GetDestinationId()
	case !request.GetFollows() && request.GetDestinationId() == status.GetFollowedDestinationId():
		status.Followed, status.FollowedDestinationId = nil, ""
	}
}

// Metrics returns the gauges of continuous backups. While the state store cannot be read, they go on rising from
// the last status that was read.
func Metrics(state *statestore.Store) []prometheus.Collector {
	var last atomic.Pointer[stored.BackupStatus]
	gauge := func(name, help string, timeIn func(*stored.BackupStatus) *timestamppb.Timestamp) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
			defer cancel()
			if entry, err := statusTable(state).Get(ctx, statusKey); err == nil {
				last.Store(entry.Value)
			}
			if at := timeIn(last.Load()); at != nil {
				return max(0, time.Since(at.AsTime()).Seconds())
			}
			return math.NaN()
		})
	}
	return []prometheus.Collector{
		gauge("boardlog_backup_lag_seconds", "How far `backup --follow` is behind. NaN if nothing follows the log.",
			(*stored.BackupStatus).GetFollowed),
		gauge("boardlog_backup_age_seconds", "The age of the newest backup by `backup --to`. NaN if there is none.",
			(*stored.BackupStatus).GetNewest),
	}
}
