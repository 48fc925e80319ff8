package history

import (
	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
)

// HasTag reports whether a cursor can belong to the commit with a tag. A cursor with no tag always can.
func HasTag(cursor api.Cursor, tag string) bool { return cursor.Tag == "" || cursor.Tag == tag }

// CheckTag refuses a cursor whose tag is not the one that the log has at its seq.
func CheckTag(cursor api.Cursor, tag string, now boardcache.View) error {
	if HasTag(cursor, tag) {
		return nil
	}
	err := refusal.New(refusal.CursorDiverged,
		"cursor %s comes from another history, such as another server or the time before a restore; read the board again", cursor)
	err.Detail.Cursor = now.Head.Cursor().String()
	return err
}
