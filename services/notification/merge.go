package notification

import (
	"cmp"
	"context"

	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
)

// Merge gives one user's notifications and watches to another, and the e-mail setting if that one has chosen none. It
// is safe to repeat. A watch for which the second user has no room is dropped.
func (s *Service) Merge(ctx context.Context, fromID, intoID string) error {
	for entry, err := range s.watches.All(ctx, watchKey(anyID, fromID)) {
		if err != nil {
			return err
		}
		boardID, _ := splitWatchKey(entry.Key)
		for cardID, afterSeq := range entry.Value.GetAfterSeq() {
			if err := s.startWatch(ctx, intoID, boardID, cardID, afterSeq); err != nil && refusal.ReasonOf(err) != refusal.Full {
				return err
			}
		}
	}
	from, err := s.inboxes.Get(ctx, fromID)
	if err != nil {
		return err
	}
	_, err = s.inboxes.Update(ctx, intoID, func(into *stored.Inbox) error {
		into.Email = cmp.Or(into.GetEmail(), from.Value.GetEmail())
		for _, entry := range from.Value.GetEntries() {
			entry.MailAt = nil
			notice.Add(into, entry, nil)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.announce(intoID)
	return s.Erase(ctx, fromID)
}

// followMerges addresses each notice to its user's present id, since a text may mention an id that has been merged.
// It drops the notices that would then tell someone about their own action.
func (s *Service) followMerges(ctx context.Context, notices []notice.Notice) (kept []notice.Notice, _ error) {
	for _, next := range notices {
		account, err := s.config.Users.Resolve(ctx, next.UserID)
		if err != nil {
			return nil, err
		}
		presentID := cmp.Or(account.GetUser().GetId(), next.UserID)
		if presentID == next.UserID || presentID != next.Entry.GetActorId() {
			kept = append(kept, notice.Notice{UserID: presentID, Entry: next.Entry})
		}
	}
	return kept, nil
}
