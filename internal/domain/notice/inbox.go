package notice

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/deadline"
)

// InboxEntries is how many notifications an inbox keeps.
const InboxEntries = 500

// Add puts a copy of an entry into an inbox, unless the inbox has it already. So an event that is delivered twice
// notifies once. mailAt is when to mail the entry, if the user wants that; nil means never.
func Add(inbox *stored.Inbox, entry *stored.InboxEntry, mailAt *timestamppb.Timestamp) {
	if slices.ContainsFunc(inbox.GetEntries(), func(old *stored.InboxEntry) bool { return covers(old, entry) }) {
		return
	}
	entry = proto.CloneOf(entry)
	inbox.LastId++
	entry.Id = inbox.GetLastId()
	if WantsMail(inbox, entry) {
		entry.MailAt = mailAt
	}
	joins := func(old *stored.InboxEntry) bool {
		return isJoined(old) && !old.GetRead() && sameSubject(old, entry)
	}
	if at := slices.IndexFunc(inbox.GetEntries(), joins); at >= 0 {
		old := inbox.GetEntries()[at]
		entry.Count, entry.MailAt = entry.GetCount()+old.GetCount(), cmp.Or(old.GetMailAt(), entry.GetMailAt())
		inbox.Entries = slices.Delete(inbox.Entries, at, at+1)
	}
	if len(inbox.GetEntries()) >= InboxEntries {
		at := leastNeeded(inbox.GetEntries())
		inbox.Entries = slices.Delete(inbox.Entries, at, at+1)
	}
	inbox.Entries = append(inbox.Entries, entry)
}

// isJoined reports whether unread entries like this one become one entry.
func isJoined(entry *stored.InboxEntry) bool {
	return entry.GetReason() == Watching || entry.GetReason() == RuleFailed
}

func sameSubject(a, b *stored.InboxEntry) bool {
	return a.GetReason() == b.GetReason() && a.GetCardId() == b.GetCardId() && a.GetBoardId() == b.GetBoardId() &&
		(a.GetReason() != RuleFailed || a.GetKey() == b.GetKey())
}

// covers reports whether an old entry already stands for a new one. A board's events come in order.
func covers(old, entry *stored.InboxEntry) bool {
	switch {
	case !sameSubject(old, entry):
		return false
	case isJoined(entry):
		return old.GetSeq() >= entry.GetSeq()
	}
	return old.GetSeq() == entry.GetSeq() && old.GetKey() == entry.GetKey() && proto.Equal(old.GetDue(), entry.GetDue())
}

// leastNeeded picks the entry that a full inbox drops, so that a busy board does not push out an unread mention.
func leastNeeded(entries []*stored.InboxEntry) int {
	if at := slices.IndexFunc(entries, (*stored.InboxEntry).GetRead); at >= 0 {
		return at
	}
	return max(slices.IndexFunc(entries, func(entry *stored.InboxEntry) bool { return entry.GetReason() == Watching }), 0)
}

// EmailSetting returns a user's setting, with the default filled in.
func EmailSetting(inbox *stored.Inbox) boardlogv1.EmailSetting {
	return cmp.Or(inbox.GetEmail(), boardlogv1.EmailSetting_EMAIL_SETTING_ALL)
}

// WantsMail reports whether an inbox's user wants an entry by e-mail.
func WantsMail(inbox *stored.Inbox, entry *stored.InboxEntry) bool {
	setting := EmailSetting(inbox)
	return !entry.GetRead() && (setting == boardlogv1.EmailSetting_EMAIL_SETTING_ALL ||
		setting == boardlogv1.EmailSetting_EMAIL_SETTING_DIRECT && entry.GetReason() != Watching)
}

// NextMail returns when an inbox's next e-mail is to be sent, or the zero time if no entry waits for one.
func NextMail(inbox *stored.Inbox) (next time.Time) {
	for _, entry := range inbox.GetEntries() {
		if entry.GetMailAt() != nil {
			next = deadline.Earliest(next, entry.GetMailAt().AsTime())
		}
	}
	return next
}

// Mailed records that the entries up to an id need no more e-mail. Later entries wait for the next message, at nextAt.
func Mailed(inbox *stored.Inbox, throughID uint64, nextAt time.Time) {
	for _, entry := range inbox.GetEntries() {
		if entry.GetId() <= throughID {
			entry.MailAt = nil
		} else if entry.GetMailAt() != nil {
			entry.MailAt = timestamppb.New(nextAt)
		}
	}
}
