package archive

import (
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// Size measures a history against the import limits. The export writer and reader both use it, so
// they agree on whether a file is too large.
type Size struct {
	// OpenFile, unless it is nil, makes WriteJSON include the board's uploaded files.
	OpenFile Files

	files      board.FileHistory
	eventBytes int
	users      map[string]bool
}

// add counts an event and returns its size in bytes.
func (s *Size) add(event *boardlogv1.Event) int {
	if s.users == nil {
		s.users = map[string]bool{}
	}
	collectUsers(event, s.users)
	s.files.Add(event)
	bytes := limits.EventBytes(event)
	s.eventBytes += bytes
	return bytes
}

// Check refuses a history that is too large to import.
func (s *Size) Check() error {
	if err := limits.ExportEventBytes.Check(s.eventBytes); err != nil {
		return err
	}
	if err := s.checkFiles(); err != nil && s.OpenFile != nil {
		return err
	}
	return importfile.PeopleLimit.Check(len(s.users))
}

// checkSoFar is Check for a history that has not ended, whose full size is unknown.
func (s *Size) checkSoFar() error {
	if s.eventBytes > limits.ExportEventBytes.Max {
		return limits.ExportEventBytes.Passed()
	}
	if len(s.users) > importfile.PeopleLimit.Max {
		return importfile.PeopleLimit.Passed()
	}
	return nil
}
