package notification

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// inboxesPerWrite is how many inboxes share a flush. Full ones make a batch of a few MiB.
const inboxesPerWrite = 50

// newEntries holds the entries for some inboxes, by user id.
type newEntries map[string][]*stored.InboxEntry

// deliver puts notices into their inboxes. One inbox that fails does not hold up the others. deliver then returns
// the boards whose notices must be delivered again, and one of the errors.
func (s *Service) deliver(ctx context.Context, notices []notice.Notice) (failed map[string]bool, failure error) {
	entries := newEntries{}
	for _, next := range notices {
		entries[next.UserID] = append(entries[next.UserID], next.Entry)
	}
	failed = map[string]bool{}
	for userIDs := range slices.Chunk(slices.Sorted(maps.Keys(entries)), inboxesPerWrite) {
		if s.addTogether(ctx, userIDs, entries) == nil {
			continue
		}
		// A user may have changed an inbox meanwhile, which fails the whole batch.
		for _, userID := range userIDs {
			if err := s.addAlone(ctx, userID, entries[userID]); err != nil {
				failure = err
				for _, entry := range entries[userID] {
					failed[entry.GetBoardId()] = true
				}
			}
		}
	}
	return failed, failure
}

func (s *Service) addTogether(ctx context.Context, userIDs []string, entries newEntries) error {
	var writes []statestore.Write
	inboxes := make([]*stored.Inbox, len(userIDs))
	for i, userID := range userIDs {
		old, err := s.inboxes.Get(ctx, userID)
		if err != nil {
			return err
		}
		inboxes[i] = cmp.Or(old.Value, new(stored.Inbox))
		if err := s.add(ctx, userID, inboxes[i], entries[userID]); err != nil {
			return err
		}
		write, err := s.inboxes.Write(userID, inboxes[i])
		if err != nil {
			return err
		}
		write.Revision = &old.Revision
		writes = append(writes, write)
	}
	if _, err := s.config.State.Apply(ctx, writes...); err != nil {
		return err
	}
	for i, userID := range userIDs {
		s.delivered(userID, inboxes[i])
	}
	return nil
}

func (s *Service) addAlone(ctx context.Context, userID string, entries []*stored.InboxEntry) error {
	inbox, err := s.inboxes.Update(ctx, userID, func(inbox *stored.Inbox) error { return s.add(ctx, userID, inbox, entries) })
	if err == nil {
		s.delivered(userID, inbox.Value)
	}
	return err
}

func (s *Service) add(ctx context.Context, userID string, inbox *stored.Inbox, entries []*stored.InboxEntry) error {
	account, err := s.config.Users.Recent(ctx, userID)
	if err != nil {
		return err
	}
	var mailAt *timestamppb.Timestamp
	if s.canMail(account.GetUser()) {
		mailAt = timestamppb.New(time.Now().Add(s.config.MailDelay))
		inbox.UnsubscribeToken = cmp.Or(inbox.GetUnsubscribeToken(), rand.Text())
	}
	for _, entry := range entries {
		notice.Add(inbox, entry, mailAt)
	}
	return nil
}

func (s *Service) delivered(userID string, inbox *stored.Inbox) {
	s.announce(userID)
	if s.mailer != nil {
		s.mailer.schedule(userID, notice.NextMail(inbox))
	}
}
