package board

import (
	"maps"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Moderation tracks the comments that an undo would restore. A comment is moderated if it was last deleted by
// someone other than its author. Only an admin may restore a moderated comment, whichever event is undone.
type Moderation struct {
	// moderated has an entry for each comment that the undone events removed.
	moderated map[commentIdentity]bool
	from      uint64
	// undoer is the user who asks for the undo, if known.
	undoer Caller
}

// commentIdentity distinguishes a comment from a later comment that reuses its id.
type commentIdentity struct {
	key, authorID string
	createdMicro  int64
}

func identityOf(record *boardlogv1.Record) commentIdentity {
	comment := record.GetComment()
	return commentIdentity{record.GetKey(), comment.GetAuthorId(), comment.GetCreatedAt().AsTime().UnixMicro()}
}

// ModerationFor returns the initial Moderation for undoing some events of one board. The caller
// must then pass the board's events to With, starting at the event that From returns.
func ModerationFor(undone []*boardlogv1.Event) Moderation {
	m := Moderation{moderated: map[commentIdentity]bool{}}
	for _, event := range undone {
		m.track(event)
	}
	return m
}

// track adds the comments that undoing an event would restore. It changes m in place.
func (m *Moderation) track(undone *boardlogv1.Event) {
	// Undoing a move between boards restores no deleted comments: the card returns with its current ones.
	if undone.GetOtherHalf() != nil {
		return
	}
	for _, change := range undone.GetChanges() {
		if !removesComment(change) {
			continue
		}
		m.moderated[identityOf(change.GetBefore())] = false
		if m.from == 0 || undone.GetSeq() < m.from {
			m.from = undone.GetSeq()
		}
	}
}

// By returns the Moderation for one user, so that it knows the comments that they deleted under another of their ids.
func (m Moderation) By(userID string, aliases []string) Moderation {
	m.undoer = Caller{ID: userID, Aliases: aliases}
	return m
}

// From returns the sequence number of the first event that With needs, or zero if With needs no events.
func (m Moderation) From() uint64 { return m.from }

// With returns the Moderation after the board's next events. It leaves m unchanged.
func (m Moderation) With(events []*boardlogv1.Event) Moderation {
	shared := true
	for _, event := range events {
		for identity, moderated := range m.changesIn(event) {
			if shared {
				m.moderated, shared = maps.Clone(m.moderated), false
			}
			m.moderated[identity] = moderated
		}
	}
	return m
}

// follow is like With, but changes m in place.
func (m *Moderation) follow(event *boardlogv1.Event) { maps.Copy(m.moderated, m.changesIn(event)) }

// changesIn returns the tracked comments that an event makes moderated, or no longer so.
func (m *Moderation) changesIn(event *boardlogv1.Event) map[commentIdentity]bool {
	changed := map[commentIdentity]bool{}
	note := func(comment *boardlogv1.Record, moderated bool) {
		if was, matters := m.moderated[identityOf(comment)]; matters && was != moderated {
			changed[identityOf(comment)] = moderated
		}
	}
	for _, change := range event.GetChanges() {
		if change.GetAfter().GetComment() != nil {
			note(change.GetAfter(), false)
		} else if removesComment(change) {
			// A comment that left with its card counts as moderated until it returns, because an admin of the
			// other board may have deleted it.
			own := m.undoer.Is(event.GetActorId()) && m.undoer.Is(change.GetBefore().GetComment().GetAuthorId())
			note(change.GetBefore(), event.GetOtherHalf() != nil || !own && moderates(event, change))
		}
	}
	return changed
}

func removesComment(change *boardlogv1.Change) bool {
	return change.GetBefore().GetComment() != nil && change.GetAfter() == nil
}

// moderates reports whether a change deletes another user's comment without deleting the comment's card.
func moderates(event *boardlogv1.Event, change *boardlogv1.Change) bool {
	return removesComment(change) && change.GetBefore().GetComment().GetAuthorId() != event.GetActorId() &&
		!addsOrRemovesCard(event)
}

func addsOrRemovesCard(event *boardlogv1.Event) bool {
	card := changeAt(event, api.CardKey(event.GetCard().GetId()))
	return card != nil && (card.GetBefore() == nil || card.GetAfter() == nil)
}

// withoutModerated returns the changes of an event that the caller may reverse. For a caller who is not an admin,
// a deleted card is restored without its moderated comments, and restoring only a moderated comment is refused.
func (u *undoing) withoutModerated(event *boardlogv1.Event) ([]*boardlogv1.Change, error) {
	if u.held >= admin || event.GetOtherHalf() != nil {
		return event.GetChanges(), nil
	}
	changes := slices.DeleteFunc(slices.Clone(event.GetChanges()), func(change *boardlogv1.Change) bool {
		return removesComment(change) && u.moderation.moderated[identityOf(change.GetBefore())]
	})
	if len(changes) < len(event.GetChanges()) && !addsOrRemovesCard(event) {
		return nil, refusal.New(refusal.Forbidden, "only an admin may bring back a comment that an admin has deleted")
	}
	return changes, nil
}
