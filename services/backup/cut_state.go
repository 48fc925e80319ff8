package backup

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// These begin the keys of the state that refers to places in the log.
const (
	optionalPrefix     = string(statestore.Optional) + "."
	leasePrefix        = optionalPrefix + statestore.LeaseTable + "."
	progressPrefix     = optionalPrefix + statestore.ProgressTable + "."
	inboxPrefix        = optionalPrefix + "inbox."
	watchPrefix        = optionalPrefix + "watch."
	timerPrefix        = optionalPrefix + "timer-"
	subscriptionPrefix = string(statestore.Required) + ".subscription."
)

// boardTimers begin the keys of the timers that a board can have.
var boardTimers = []string{timerPrefix + "rules.", timerPrefix + "reminders."}

// stateCut fits the newest accounts and state to a log that has been cut. Otherwise consumers would pass over the
// new events that take the place of those left out.
type stateCut struct {
	*cut
	// streamSeq is the end of the part of the log that is as it was.
	streamSeq uint64
	// mergedBy holds the operator who merged each user that was merged after the time.
	mergedBy map[string]string
	// timers holds the keys of the timers that must ring from the time on, and have not been met yet.
	timers map[string]bool
}

func newStateCut(c *cut, streamSeq uint64, mergedBy map[string]string) *stateCut {
	s := &stateCut{cut: c, streamSeq: streamSeq, mergedBy: mergedBy, timers: map[string]bool{}}
	for key, limit := range c.limits {
		for _, prefix := range boardTimers {
			if key.BoardID() != "" && limit > 1 {
				s.timers[prefix+key.BoardID()] = true
			}
		}
	}
	return s
}

// fit changes an entry in place.
func (s *stateCut) fit(entry *stored.BackupEntry) error {
	if value := entry.GetAccount(); s.mergedBy[value.GetKey()] != "" {
		// The merge stands, but the events that moved the user's memberships are gone. A node makes them again.
		return edit(value, new(stored.Account), func(account *stored.Account) {
			if account.GetUser().GetMergedInto() != "" {
				account.UnfinishedMergeBy = s.mergedBy[value.GetKey()]
			}
		})
	}
	value := stateIn(entry)
	switch key := value.GetKey(); {
	case strings.HasPrefix(key, leasePrefix):
		return edit(value, new(stored.ConsumerLease), s.fitLease)
	case strings.HasPrefix(key, progressPrefix):
		return edit(value, new(stored.ConsumerProgress), s.fitProgress)
	case strings.HasPrefix(key, subscriptionPrefix):
		return edit(value, new(stored.SubscriptionEntry), func(subscription *stored.SubscriptionEntry) {
			subscription.StartStreamSeq = min(subscription.GetStartStreamSeq(), s.streamSeq)
		})
	case strings.HasPrefix(key, inboxPrefix):
		return edit(value, new(stored.Inbox), s.fitInbox)
	case strings.HasPrefix(key, watchPrefix):
		boardID, _, _ := strings.Cut(strings.TrimPrefix(key, watchPrefix), ".")
		return edit(value, new(stored.BoardWatches), func(watches *stored.BoardWatches) {
			for cardID, after := range watches.GetAfterSeq() {
				watches.AfterSeq[cardID] = s.atMostLast(boardID, after)
			}
		})
	case s.timers[key]:
		delete(s.timers, key)
		return edit(value, new(timestamppb.Timestamp), s.fitTimer)
	}
	return nil
}

func edit[M proto.Message](value *stored.BackupValue, message M, change func(M)) (err error) {
	if err := proto.Unmarshal(value.GetValue(), message); err != nil {
		return err
	}
	change(message)
	value.Value, err = proto.Marshal(message)
	return err
}

// atMostLast lowers a seq to that of the board's last event that is kept.
func (s *stateCut) atMostLast(boardID string, seq uint64) uint64 {
	if limit, limited := s.limits[eventlog.Board(boardID)]; limited {
		return min(seq, limit-1)
	}
	return seq
}

func (s *stateCut) fitLease(lease *stored.ConsumerLease) {
	if position, err := api.ParseCursor(lease.GetPosition()); err == nil && position.Seq > s.streamSeq {
		lease.Position = api.Cursor{Seq: s.streamSeq}.String()
	}
}

func (s *stateCut) fitProgress(progress *stored.ConsumerProgress) {
	progress.StreamSeq = min(progress.GetStreamSeq(), s.streamSeq)
	progress.Behind = slices.DeleteFunc(progress.Behind, func(board *stored.BoardBacklog) bool {
		return board.GetSinceStreamSeq() > s.streamSeq || !s.keepsEvent(eventlog.Board(board.GetBoardId()), board.GetNextSeq())
	})
	for _, board := range progress.GetBehind() {
		board.LastSeq = s.atMostLast(board.GetBoardId(), board.GetLastSeq())
		board.DoneSeqs = slices.DeleteFunc(board.DoneSeqs, func(seq uint64) bool {
			return !s.keepsEvent(eventlog.Board(board.GetBoardId()), seq)
		})
	}
}

func (s *stateCut) fitInbox(inbox *stored.Inbox) {
	inbox.Entries = slices.DeleteFunc(inbox.Entries, func(entry *stored.InboxEntry) bool {
		limit, limited := s.limits[eventlog.Board(entry.GetBoardId())]
		return limited && (entry.GetSeq() >= limit || entry.GetSeq() == 0 && entry.GetTime().AsTime().After(s.until))
	})
}

// fitTimer makes a timer ring for the time of the cut, unless it is set for earlier. Zero seconds mean that it is not set.
func (s *stateCut) fitTimer(at *timestamppb.Timestamp) {
	if at.GetSeconds() == 0 || at.AsTime().After(s.until) {
		at.Seconds, at.Nanos = s.until.Unix(), int32(s.until.Nanosecond())
	}
}

// missingTimers returns a timer for each changed board that had none. Call it after every entry has been fitted.
func (s *stateCut) missingTimers() (entries []*stored.BackupEntry, _ error) {
	at := timestamppb.New(s.until)
	data, err := proto.Marshal(at)
	for _, key := range slices.Sorted(maps.Keys(s.timers)) {
		entries = append(entries, valueEntry(storeKey{stateStore, key}, data, at))
	}
	return entries, err
}
