package notification

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/mail"
)

const (
	// listedInMail is how many notifications a message spells out.
	listedInMail = 30
	// nameCharacters is the length at which a name or a title is cut.
	nameCharacters = 100
)

// compose writes the message for some entries. Mentions, assignments and reminders come before watched changes.
func (m *mailer) compose(
	ctx context.Context, user *boardlogv1.User, token string, entries []*stored.InboxEntry,
) (mail.Message, error) {
	isWatching := func(entry *stored.InboxEntry) bool { return entry.GetReason() == notice.Watching }
	isDirect := func(entry *stored.InboxEntry) bool { return !isWatching(entry) }
	ordered := slices.Concat(slices.DeleteFunc(slices.Clone(entries), isWatching), slices.DeleteFunc(slices.Clone(entries), isDirect))
	shown, err := m.show(ctx, user, ordered[:min(len(ordered), listedInMail)])
	if err != nil {
		return mail.Message{}, err
	}
	message := mail.Message{To: user.GetEmail(), UnsubscribeURL: m.unsubscribeURL(user.GetId(), token)}
	sight := m.recentSight()
	var text strings.Builder
	for _, n := range shown {
		name := func(userID string) string { return m.nameOn(ctx, sight, n.GetBoardId(), userID) }
		sentence := notice.Sentence(n, name(n.GetActorId()), quote)
		message.Subject = cmp.Or(message.Subject, sentence)
		text.WriteString(sentence)
		if n.GetBoardName() != "" {
			text.WriteString(", in " + quote(n.GetBoardName()))
		}
		if n.GetExcerpt() != "" {
			text.WriteString("\n> " + mail.OneLine(notice.WithNames(n.GetExcerpt(), name)))
		}
		text.WriteString("\n" + m.linkTo(n) + "\n\n")
	}
	if len(entries) > 1 {
		message.Subject += fmt.Sprintf(", and %d more", len(entries)-1)
	}
	if len(entries) > len(shown) {
		fmt.Fprintf(&text, "Your inbox has %d more.\n\n", len(entries)-len(shown))
	}
	message.Text = text.String() + "To stop these messages: " + message.UnsubscribeURL + "\n"
	return message, nil
}

// nameOn names only those who may see the board, so that a mention cannot be used to look up a stranger's name.
func (m *mailer) nameOn(ctx context.Context, sight *sight, boardID, userID string) string {
	const unknown = "Someone"
	if userID == "" {
		return unknown
	}
	// A name is only for display, so the message does not wait for one that cannot be read.
	if sees, _ := sight.sees(ctx, userID, boardID); !sees {
		return unknown
	}
	account, _ := m.config.Users.Resolve(ctx, userID)
	return cmp.Or(shorten(account.GetUser().GetName()), unknown)
}

func (m *mailer) linkTo(n *boardlogv1.Notification) string {
	link := m.config.URL + "/b/" + n.GetBoardId()
	if n.GetCardTitle() != "" {
		link += "/c/" + n.GetCardId()
	}
	return link
}

func quote(text string) string { return `"` + shorten(text) + `"` }

func shorten(text string) string {
	characters := []rune(mail.OneLine(text))
	if len(characters) > nameCharacters {
		characters = append(characters[:nameCharacters-1], '…')
	}
	return string(characters)
}
