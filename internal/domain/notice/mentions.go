package notice

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

const (
	// maxMentions is how many different users one text can notify.
	maxMentions = 100
	// An excerpt has up to excerptCharacters, of which up to excerptLead come before the reader's mention.
	excerptCharacters, excerptLead = 280, 80
)

var (
	mentionForm = regexp.MustCompile(`<@(usr_[A-Za-z0-9_-]{1,60})>`)
	// codeOrMention also matches a fenced block, a code span and an escaped character, so that a mention in one is passed over.
	codeOrMention = regexp.MustCompile("(?s:```.*?```)|`[^`\n]+`|\\\\.|" + mentionForm.String())
)

// Mentions returns the users whom a Markdown text mentions outside code, in order and without repeats.
func Mentions(text string) (userIDs []string) {
	for len(userIDs) < maxMentions {
		match := codeOrMention.FindStringSubmatchIndex(text)
		if match == nil {
			break
		}
		if match[2] >= 0 && !slices.Contains(userIDs, text[match[2]:match[3]]) {
			userIDs = append(userIDs, text[match[2]:match[3]])
		}
		text = text[match[1]:]
	}
	return userIDs
}

// mayMention reports whether a change holds text that its actor has just typed, and that looks as if it has a mention.
func mayMention(event *boardlogv1.Event, change *boardlogv1.Change) bool {
	switch event.GetType() {
	case api.EventCommentAdded, api.EventCommentEdited, api.EventCardCreated, api.EventCardDescriptionEdited,
		api.EventBoardCreated, api.EventBoardUpdated:
		return event.GetUndoesSeq() == 0 && strings.Contains(markdownOf(change.GetAfter()), "<@")
	}
	return false
}

func newMentions(event *boardlogv1.Event, change *boardlogv1.Change) []string {
	if !mayMention(event, change) {
		return nil
	}
	return without(Mentions(markdownOf(change.GetAfter())), Mentions(markdownOf(change.GetBefore())))
}

// markdownOf returns the Markdown in a record. At most one of the three is set.
func markdownOf(record *boardlogv1.Record) string {
	return record.GetComment().GetText() + record.GetDescription().GetText() + record.GetBoard().GetDescription()
}

// excerpt returns the start of a text or, if it mentions the reader further on, the part around that mention.
func excerpt(text, readerID string) string {
	characters := []rune(text)
	if len(characters) <= excerptCharacters {
		return text
	}
	if before, _, found := strings.Cut(text, "<@"+readerID+">"); found && utf8.RuneCountInString(before) > excerptLead {
		characters = characters[utf8.RuneCountInString(before)-excerptLead:]
		characters[0] = '…'
	}
	if len(characters) > excerptCharacters {
		characters = append(characters[:excerptCharacters-1], '…')
	}
	return string(characters)
}

// WithNames replaces each mention in a text with @ and the user's name, for a reader that does not render Markdown.
func WithNames(text string, name func(userID string) string) string {
	return mentionForm.ReplaceAllStringFunc(text, func(mention string) string {
		return "@" + name(strings.Trim(mention, "<@>"))
	})
}
