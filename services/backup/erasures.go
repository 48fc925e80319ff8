package backup

import (
	"cmp"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// erasures is what must stay out of a backup. It grows with redactions and purges, not with the log.
type erasures struct {
	without map[string]bool
	purged  map[eventlog.Key]bool
	// redactions holds a state for each board that has redactions. That state has only the redaction records.
	redactions map[eventlog.Key]*board.State
}

func newErasures(without []string) *erasures {
	e := &erasures{without: map[string]bool{}, purged: map[eventlog.Key]bool{}, redactions: map[eventlog.Key]*board.State{}}
	for _, id := range without {
		e.without[id] = true
	}
	return e
}

func (e *erasures) note(commit *eventlog.Commit) error {
	if commit.Purged {
		e.purged[commit.Key] = true
		delete(e.redactions, commit.Key)
	}
	for _, event := range commit.Events {
		for _, change := range event.GetChanges() {
			if change.GetAfter().GetRedaction() != nil {
				notes := cmp.Or(e.redactions[commit.Key], board.Empty())
				e.redactions[commit.Key] = notes.Apply(&boardlogv1.Event{
					Seq: event.GetSeq(), Changes: []*boardlogv1.Change{change},
				})
			}
		}
	}
	return nil
}

func (e *erasures) drops(commit *eventlog.Commit) bool {
	return e.without[idOf(commit.Key)] || e.purged[commit.Key] && !commit.Purged
}

// blank removes redacted text from a commit. It also removes the digest of the request, since a short secret
// can be guessed from its hash.
func (e *erasures) blank(commit *eventlog.Commit) {
	notes := e.redactions[commit.Key]
	if notes == nil {
		return
	}
	isRedacted := func(event *boardlogv1.Event) bool { return notes.Blank(event) != event }
	for _, receipt := range commit.Receipts {
		if slices.ContainsFunc(commit.Request(receipt.GetFirstSeq()), isRedacted) {
			receipt.Digest = nil
		}
	}
	for i, event := range commit.Events {
		commit.Events[i] = notes.Blank(event)
	}
}
