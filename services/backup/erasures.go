package backup

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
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

// erasuresOf returns the erasures that have not reached every piece of a continuous backup.
func erasuresOf(manifest *stored.BackupManifest) *erasures {
	e := newErasures(nil)
	for _, erasure := range manifest.GetErasures() {
		e.add(erasure)
	}
	return e
}

// erasureIn returns what a decoded commit purges or redacts, or nil. The result holds no user's text.
func erasureIn(commit *eventlog.Commit) *stored.BackupErasure {
	var redactions []*boardlogv1.Event
	for _, event := range commit.Events {
		for _, change := range event.GetChanges() {
			if change.GetAfter().GetRedaction() != nil {
				redactions = append(redactions, &boardlogv1.Event{Seq: event.GetSeq(), Changes: []*boardlogv1.Change{change}})
			}
		}
	}
	if !commit.Purged && len(redactions) == 0 {
		return nil
	}
	return &stored.BackupErasure{StreamSeq: commit.StreamSeq, Key: string(commit.Key), Purged: commit.Purged, Redactions: redactions}
}

func (e *erasures) note(commit *eventlog.Commit) error {
	if erasure := erasureIn(commit); erasure != nil {
		e.add(erasure)
	}
	return nil
}

func (e *erasures) add(erasure *stored.BackupErasure) {
	key := eventlog.Key(erasure.GetKey())
	if erasure.GetPurged() {
		e.purged[key] = true
		delete(e.redactions, key)
	}
	for _, event := range erasure.GetRedactions() {
		e.redactions[key] = cmp.Or(e.redactions[key], board.Empty()).Apply(event)
	}
}

// apply returns an entry without what is erased, or nil if nothing is left of it. If there is nothing to erase, it
// returns the entry itself.
func (e *erasures) apply(entry *stored.BackupEntry) (*stored.BackupEntry, error) {
	key := eventlog.Key(entry.GetCommit().GetKey())
	if !e.purged[key] && e.redactions[key] == nil {
		return entry, nil
	}
	commit, err := eventlog.FromBackup(entry.GetCommit())
	if err != nil || e.drops(commit) {
		return nil, err
	}
	e.blank(commit)
	kept, err := commit.ForBackup()
	if err != nil {
		return nil, err
	}
	if proto.Equal(kept, entry.GetCommit()) {
		return entry, nil
	}
	return &stored.BackupEntry{Kind: &stored.BackupEntry_Commit{Commit: kept}}, nil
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
