package boardtest

import (
	"crypto/sha256"
	"fmt"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// FileIDs are the ids in Files.
var FileIDs = []string{"file1", "file2", "file3", "file4", "file5", "file6"}

// Files is a board.Request's Files for tests that have no server. The content of each file is its id.
func Files() map[string]*boardlogv1.File {
	files := map[string]*boardlogv1.File{}
	for _, id := range FileIDs {
		files[id] = &boardlogv1.File{
			FileId: id, Name: id + ".txt", Size: uint64(len(id)), MediaType: "text/plain", Sha256: fmt.Sprintf("%x", sha256.Sum256([]byte(id))),
		}
	}
	return files
}
