package backup

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
)

// Summary says what a backup holds.
type Summary struct {
	StartedAt time.Time `json:"startedAt"`
	// Position is that of the last commit, or empty if there is none.
	Position string `json:"position"`
	// Boards and Events leave out what was purged before the backup began.
	Boards int    `json:"boards"`
	Events uint64 `json:"events"`
	// Users may count a user twice, if the user changed during the backup.
	Users int `json:"users"`
	// Files counts the uploaded files.
	Files int `json:"files,omitempty"`
}

// Check reads a whole file, and fails unless it is sound and this build can restore it.
func Check(file io.Reader) (Summary, error) {
	var contents contents
	var wrong error
	// A damaged file can cause any error in an entry. So read to the end, and report a wrong checksum first.
	err := backupfile.Read(file, func(entry *stored.BackupEntry) error {
		if wrong == nil {
			_, wrong = contents.take(entry)
		}
		return nil
	})
	switch {
	case err != nil:
		return Summary{}, err
	case wrong != nil:
		return Summary{}, wrong
	case contents.entries == 0:
		return Summary{}, errors.New("the backup has no entries")
	}
	return contents.Summary, nil
}

// contents checks and counts a file's entries in turn.
type contents struct {
	Summary
	entries   int
	streamSeq uint64
	// fileID is the file of the last piece.
	fileID string
}

var bucketKeyForm = regexp.MustCompile(`^[\w=/-]+(\.[\w=/-]+)*$`)

// take returns the entry's commit, if it is one.
func (c *contents) take(entry *stored.BackupEntry) (commit *eventlog.Commit, err error) {
	c.entries++
	switch kind := entry.GetKind().(type) {
	case *stored.BackupEntry_Start:
		c.StartedAt, err = kind.Start.AsTime(), kind.Start.CheckValid()
		if value := entry.GetOptionalState(); value != nil && err == nil {
			err = statestore.CheckKey(value.GetKey())
		}
	case *stored.BackupEntry_RequiredState:
		err = statestore.CheckKey(kind.RequiredState.GetKey())
	case *stored.BackupEntry_Commit:
		if commit, err = eventlog.FromBackup(kind.Commit); err == nil {
			err = c.count(commit)
		}
	case *stored.BackupEntry_Account:
		c.Users++
		err = errors.Join(checkKey(kind.Account), proto.Unmarshal(kind.Account.GetValue(), new(stored.Account)))
	case *stored.BackupEntry_UserIndex:
		err = checkKey(kind.UserIndex)
	case *stored.BackupEntry_FilePiece:
		err = c.countFile(kind.FilePiece.GetKey())
	case *stored.BackupEntry_PieceName:
		return nil, errors.New("this is only one piece of a continuous backup; give the backup's directory to --from")
	default:
		return nil, backupfile.ErrTooNew
	}
	if err != nil {
		return nil, fmt.Errorf("entry %d of the backup cannot be restored: %w", c.entries, err)
	}
	return commit, nil
}

func (c *contents) count(commit *eventlog.Commit) error {
	if commit.StreamSeq <= c.streamSeq {
		return fmt.Errorf("commit %d comes after %d", commit.StreamSeq, c.streamSeq)
	}
	c.streamSeq, c.Position = commit.StreamSeq, commit.Position().String()
	if commit.Purged {
		return nil
	}
	c.Events += uint64(len(commit.Events))
	if commit.First == 1 && commit.Key.BoardID() != "" {
		c.Boards++
	}
	return nil
}

func checkKey(value *stored.BackupValue) error {
	if !bucketKeyForm.MatchString(value.GetKey()) {
		return fmt.Errorf("its key %.80q is malformed", value.GetKey())
	}
	return nil
}
