package archive

import (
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

// replaceUsers calls replace for every mention of a user in an event. It writes to the event only
// where the answer differs, so it can also list the users of an event that others are reading.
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
