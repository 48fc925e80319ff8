package importfile

import (
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// blanks holds an imported history to the rule of the commands, that names and texts are not blank.
//
// Redaction empties such texts, and copies and moves then spread them. So an empty text is refused only in a history
// that shows none of those. Redaction never leaves spaces.
type blanks struct {
	// inSettings and inContent are the refusals for the first empty name of the board, and of anything else.
	inSettings, inContent error
	settingsExplained     bool
	contentExplained      bool
}

func (b *blanks) add(event *boardlogv1.Event) error {
	// A copy of a board has its name from the first event, and its content, if any, from board.copied.
	copied := event.GetType() == api.EventBoardCopied
	b.settingsExplained = b.settingsExplained || copied
	b.contentExplained = b.contentExplained || copied || event.GetType() == api.EventCardMovedIn
	for _, change := range event.GetChanges() {
		key := change.GetKey()
		if change.GetAfter().GetRedaction() != nil {
			b.contentExplained = true
			b.settingsExplained = b.settingsExplained || key == api.RedactionKey(api.BoardKey)
		}
		for field, text := range board.RequiredTexts(change.GetAfter()) {
			// An attachment keeps only its name if its file was left out of an export.
			if strings.TrimSpace(text) != "" || text == "" && change.GetAfter().GetAttachment().GetName() != "" {
				continue
			}
			refused := refusal.New(refusal.Invalid, "event %d: the %s of %q must not be empty; fill it in", event.GetSeq(), field, key)
			switch {
			case text != "":
				return refused
			case key == api.BoardKey && b.inSettings == nil:
				b.inSettings = refused
			case key != api.BoardKey && b.inContent == nil:
				b.inContent = refused
			}
		}
	}
	return nil
}

func (b *blanks) finish() error {
	if b.inSettings != nil && !b.settingsExplained {
		return b.inSettings
	}
	if !b.contentExplained {
		return b.inContent
	}
	return nil
}
