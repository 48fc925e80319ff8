package archive_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

func TestRandomHistoriesKeepTheirFilesUnderNewIDs(t *testing.T) {
	stored := 0
	for seed := range uint64(3) {
		events, _ := randomHistory(t, seed, boardtest.FileIDs...)
		var file bytes.Buffer
		size := archive.Size{OpenFile: func(file *boardlogv1.File) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(file.GetFileId())), nil
		}}
		if err := size.WriteJSON(&file, "garden", importfile.HistoryOf(events), names); err != nil {
			t.Fatal(err)
		}
		export, err := archive.ReadJSONWithFiles(&file, func(described *boardlogv1.File, content io.Reader) (*boardlogv1.File, error) {
			got, err := io.ReadAll(content)
			renamed := proto.CloneOf(described)
			renamed.FileId = "new-" + string(got)
			stored++
			return renamed, err
		})
		if err != nil {
			t.Fatal(err)
		}
		checked, err := export.Adopt(t.Context(), asOperator)
		if err != nil {
			t.Fatal(err)
		}
		var original board.FileHistory
		original.Add(events...)
		for _, want := range original.Files() {
			if got := checked.Files.Find("new-" + want.GetFileId()); got.GetSha256() != want.GetSha256() || got.GetName() != want.GetName() {
				t.Errorf("seed %d: %v became %v", seed, want, got)
			}
		}
		if checked.Files.Len() != original.Len() {
			t.Errorf("seed %d: %d files became %d", seed, original.Len(), checked.Files.Len())
		}
	}
	if stored == 0 {
		t.Error("no history had a file")
	}
}
