package archive

import (
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// collectUsers adds the users that an event names to a set.
func collectUsers(event *boardlogv1.Event, users map[string]bool) {
	replaceUsers(event, func(userID string) string {
		users[userID] = true
		return userID
	})
}

// replaceUsers replaces each user id in an event with the result of replace. It writes only the ids that
// change, so with a replace that changes nothing it is safe on an event that other goroutines are reading.
func replaceUsers(event *boardlogv1.Event, replace func(userID string) string) {
	for value := range schema.Values(event) {
		var replaced string
		switch {
		case value.Content == boardlogv1.Content_CONTENT_KEY:
			replaced = schema.ReplaceUserInKey(value.String(), replace)
		case value.Content == boardlogv1.Content_CONTENT_USER_ID && value.String() != "":
			replaced = replace(value.String())
		default:
			continue
		}
		if replaced != value.String() {
			value.SetString(replaced)
		}
	}
}

// replaceUsersInDataKeys gives application data whose key is a replaced user's id, such as a vote, that user's new id.
// Other keys stay, even if they look like a user's id: an application may have ids of its own in that form.
func replaceUsersInDataKeys(event *boardlogv1.Event, newIDs map[string]string) {
	replaced := func(key string) string {
		oldID := api.IDOf(key)
		if newIDs[oldID] == "" || schema.KindAt(strings.TrimPrefix(key, api.RedactionKey(""))) != "data" {
			return key
		}
		return strings.TrimSuffix(key, oldID) + newIDs[oldID]
	}
	for _, change := range event.GetChanges() {
		change.Key = replaced(change.GetKey())
		for _, record := range []*boardlogv1.Record{change.GetBefore(), change.GetAfter()} {
			if record != nil {
				record.Key = replaced(record.GetKey())
			}
		}
	}
}
