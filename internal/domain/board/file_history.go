package board

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// FileHistory knows which files a board's history can show: those that an event names, unless a redaction has blanked
// that event. The zero value is an empty history. It is not safe for concurrent use.
type FileHistory struct {
	// mentions holds, by file id and then by attachment key, the last event that put the file there.
	mentions map[string]map[string]fileMention
	// notes has only the board's redaction records. It is nil until there is one.
	notes *State
}

type fileMention struct {
	key  string
	seq  uint64
	file *boardlogv1.File
}

// Add takes the board's next events, blanked or not. It may skip those that have no attachment and no redaction.
func (h *FileHistory) Add(events ...*boardlogv1.Event) {
	for _, event := range events {
		for _, change := range event.GetChanges() {
			if change.GetAfter().GetRedaction() != nil && strings.HasPrefix(change.GetKey(), api.RedactionKey("")) {
				note := &boardlogv1.Event{Seq: event.GetSeq(), Changes: []*boardlogv1.Change{change}}
				h.notes = h.Redactions().Apply(note)
			}
			if file := FileOf(change.GetAfter().GetAttachment()); file != nil {
				h.mention(fileMention{change.GetKey(), event.GetSeq(), file})
			}
		}
	}
}

func (h *FileHistory) mention(mention fileMention) {
	if h.mentions == nil {
		h.mentions = map[string]map[string]fileMention{}
	}
	fileID := mention.file.GetFileId()
	if h.mentions[fileID] == nil {
		h.mentions[fileID] = map[string]fileMention{}
	}
	h.mentions[fileID][mention.key] = mention
}

// Find returns a file under its latest name, or nil if the history cannot show it.
func (h *FileHistory) Find(fileID string) *boardlogv1.File { return h.latest(fileID).file }

func (h *FileHistory) latest(fileID string) (latest fileMention) {
	for key, mention := range h.mentions[fileID] {
		later := cmp.Or(cmp.Compare(mention.seq, latest.seq), cmp.Compare(key, latest.key)) > 0
		if later && (h.notes == nil || !h.notes.redacts(key, mention.seq)) {
			latest = mention
		}
	}
	return latest
}

// All yields every file that the history can show, in order of id, with the key of its latest attachment.
func (h *FileHistory) All() iter.Seq2[string, *boardlogv1.File] {
	return func(yield func(string, *boardlogv1.File) bool) {
		for _, fileID := range slices.Sorted(maps.Keys(h.mentions)) {
			if latest := h.latest(fileID); latest.file != nil && !yield(latest.key, latest.file) {
				return
			}
		}
	}
}

// Files returns the files of All.
func (h *FileHistory) Files() (files []*boardlogv1.File) {
	for _, file := range h.All() {
		files = append(files, file)
	}
	return files
}

// Len returns the number of files that events have named, redacted ones too.
func (h *FileHistory) Len() int { return len(h.mentions) }

// Redactions returns a state that has only the board's redaction records.
func (h *FileHistory) Redactions() *State {
	if h.notes == nil {
		return Empty()
	}
	return h.notes
}

// KeyRedactedAfter reports whether a redaction that came after event seq covers a key.
func (s *State) KeyRedactedAfter(key string, seq uint64) bool { return s.redacts(key, seq+1) }

// FilesPut yields each file that events put into an attachment that did not have it, with the attachment's key.
func FilesPut(events ...*boardlogv1.Event) iter.Seq2[string, *boardlogv1.File] {
	return func(yield func(string, *boardlogv1.File) bool) {
		for _, event := range events {
			for _, change := range event.GetChanges() {
				file := FileOf(change.GetAfter().GetAttachment())
				if file != nil && file.GetFileId() != change.GetBefore().GetAttachment().GetFileId() && !yield(change.GetKey(), file) {
					return
				}
			}
		}
	}
}
