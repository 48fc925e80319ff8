package terminal

import (
	"maps"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// AuditLine returns an audit entry as one line: when, who, what, and then its other fields as name=value.
func (n Names) AuditLine(entry *boardlogv1.AuditEntry) string {
	actor := "the server"
	if entry.GetActorId() != "" {
		actor = n.withID(entry.GetActorId())
	}
	words := []string{Time(entry.GetTime(), n.Zone), Clean(entry.GetAction()), "by " + actor}
	add := func(name, value string) {
		if value != "" {
			words = append(words, Clean(name+"="+value))
		}
	}
	add("user", n.withID(entry.GetUserId()))
	add("otherUser", n.withID(entry.GetOtherUserId()))
	add("workspace", entry.GetWorkspaceId())
	add("board", entry.GetBoardId())
	for _, name := range slices.Sorted(maps.Keys(entry.GetDetails())) {
		add(name, entry.GetDetails()[name])
	}
	return strings.Join(words, "  ")
}

// withID returns a user's id and then their name, since names need not be unique.
func (n Names) withID(userID string) string {
	if name := n.User(userID); name != "" {
		return Clean(userID) + " " + Quote(name)
	}
	return Clean(userID)
}
