package archive

import (
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// replacer gives the id to put in place of a user's.
type replacer func(userID string) string

// collectUsers adds the users that an event names to a set.
func collectUsers(event *boardlogv1.Event, users map[string]bool) {
	replaceUsers(event, func(userID string) string {
		users[userID] = true
		return userID
	})
}

// replaceUsers calls replace for every mention of a user in an event. It writes to the event only
// where the answer differs, so it can also list the users of an event that others are reading.
func replaceUsers(event *boardlogv1.Event, replace replacer) {
	replace.id(&event.ActorId)
	replace.ids(event.GetCard().GetAssigneeIds())
	for _, change := range event.GetChanges() {
		replace.key(&change.Key)
		replace.record(change.GetBefore())
		replace.record(change.GetAfter())
	}
}

func (r replacer) record(record *boardlogv1.Record) {
	if record == nil {
		return
	}
	r.key(&record.Key)
	if card := record.GetCard(); card != nil {
		r.id(&card.CreatorId)
		r.ids(card.GetAssigneeIds())
	}
	if comment := record.GetComment(); comment != nil {
		r.id(&comment.AuthorId)
	}
	if attachment := record.GetAttachment(); attachment != nil {
		r.id(&attachment.CreatorId)
	}
	if item := record.GetItem(); item != nil {
		r.id(&item.AssigneeId)
	}
}

func (r replacer) key(key *string) {
	if userID, ok := strings.CutPrefix(*key, api.MemberKey("")); ok {
		if r.id(&userID); *key != api.MemberKey(userID) {
			*key = api.MemberKey(userID)
		}
	}
}

func (r replacer) ids(userIDs []string) {
	for i := range userIDs {
		r.id(&userIDs[i])
	}
}

func (r replacer) id(userID *string) {
	if *userID == "" {
		return
	}
	if replaced := r(*userID); replaced != *userID {
		*userID = replaced
	}
}
