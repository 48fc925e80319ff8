package api

import "strings"

// The keys of the records that a board or a workspace has once.
const (
	BoardKey     = "board"
	WorkspaceKey = "workspace"
)

// ValidID reports whether text may be an id: 1 to 64 ASCII letters, digits, "_" and "-".
func ValidID(text string) bool {
	for _, c := range []byte(text) {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			return false
		}
	}
	return text != "" && len(text) <= 64
}

// MemberKey returns the key of a user's membership.
func MemberKey(userID string) string { return "members/" + userID }

// ListKey returns the key of a list.
func ListKey(listID string) string { return "lists/" + listID }

// LabelKey returns the key of a label.
func LabelKey(labelID string) string { return "labels/" + labelID }

// FieldKey returns the key of a custom field's definition.
func FieldKey(fieldID string) string { return "fields/" + fieldID }

// CardKey returns the key of a card. Everything on the card lies under it.
func CardKey(cardID string) string { return "cards/" + cardID }

// DescriptionKey returns the key of a card's description.
func DescriptionKey(cardID string) string { return CardKey(cardID) + "/description" }

// CommentKey returns the key of a comment.
func CommentKey(cardID, commentID string) string {
	return CardKey(cardID) + "/comments/" + commentID
}

// AttachmentKey returns the key of an attachment.
func AttachmentKey(cardID, attachmentID string) string {
	return CardKey(cardID) + "/attachments/" + attachmentID
}

// ChecklistKey returns the key of a checklist. Its items lie under it.
func ChecklistKey(cardID, checklistID string) string {
	return CardKey(cardID) + "/checklists/" + checklistID
}

// ItemKey returns the key of a checklist item.
func ItemKey(cardID, checklistID, itemID string) string {
	return ChecklistKey(cardID, checklistID) + "/items/" + itemID
}

// FieldValueKey returns the key of a card's value for a custom field.
func FieldValueKey(cardID, fieldID string) string { return CardKey(cardID) + "/fields/" + fieldID }

// MovedCardKey returns the key of the note that a card leaves when it moves to another board.
func MovedCardKey(cardID string) string { return "moved/" + cardID }

// RedactionKey returns the key of the note that the record at key was redacted.
func RedactionKey(key string) string { return "redactions/" + key }

// IDOf returns the id of the record at key: the key's last part.
func IDOf(key string) string { return key[strings.LastIndexByte(key, '/')+1:] }

// CardIDOf returns the id of the card that key names or lies under, or "" if there is none.
func CardIDOf(key string) string {
	rest, ok := strings.CutPrefix(key, CardKey(""))
	if !ok {
		return ""
	}
	id, _, _ := strings.Cut(rest, "/")
	return id
}
