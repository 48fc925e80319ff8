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
