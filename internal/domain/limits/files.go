package limits

import (
	"math"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// The limits on uploaded files.
var (
	// FileBytes is the default. An operator may set another.
	FileBytes          = Limit{"bytes in a file", 250 << 20, refusal.TooLarge}
	FileNameCharacters = Limit{"characters in a file's name", 1_024, refusal.TooLarge}
	// ExportFileBytes bounds the disk that one import can fill, however well its file is compressed.
	ExportFileBytes = Limit{"bytes of files in an export", min(32<<30, math.MaxInt), refusal.TooLarge}
)

// WorkspaceFileBytes returns the limit for a workspace's quota.
func WorkspaceFileBytes(quota int) Limit {
	return Limit{"bytes of files in a workspace", quota, refusal.Full}
}
