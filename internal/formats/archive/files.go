package archive

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/system/relay"
)

const noteNoFile = "Attachments whose files are not in the export kept only their names."

// pieceBytes is how much of a file one line of an export holds.
const pieceBytes = 192 << 10

// filePiece is an element of an export's "files". A file has at least one, and its pieces follow each other.
type filePiece struct {
	ID   string `json:"id"`
	Data []byte `json:"data"`
}

// Files opens a file of the board that is being exported.
type Files func(file *boardlogv1.File) (io.ReadCloser, error)

// write writes the member "files", unless there is none to write.
func (open Files) write(out *bufio.Writer, files []*boardlogv1.File) error {
	if open == nil || len(files) == 0 {
		return nil
	}
	before, buffer := `,"files":[`, make([]byte, pieceBytes)
	for _, file := range files {
		content, err := open(file)
		if err != nil {
			return err
		}
		err = writePieces(out, before, file, content, buffer)
		if err = errors.Join(err, content.Close()); err != nil {
			return fmt.Errorf("file %s: %w", file.GetFileId(), err)
		}
		before = ","
	}
	_, err := out.WriteString("\n]")
	return err
}

func writePieces(out *bufio.Writer, before string, file *boardlogv1.File, content io.Reader, buffer []byte) error {
	for left, first := file.GetSize(), true; left > 0 || first; first, before = false, "," {
		data := buffer[:min(left, pieceBytes)]
		if _, err := io.ReadFull(content, data); err != nil {
			return err
		}
		line, err := json.Marshal(filePiece{ID: file.GetFileId(), Data: data})
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s\n%s", before, line); err != nil {
			return err
		}
		left -= uint64(len(data))
	}
	// Read to the end, where the source may find that the file is damaged.
	_, err := io.Copy(io.Discard, content)
	return err
}

// FileSink stores a file of an export, after checking it against its description. It returns the file as it is stored,
// which may be under another id.
type FileSink func(described *boardlogv1.File, content io.Reader) (*boardlogv1.File, error)

// readFiles reads the member "files". It must come after the events, which describe the files.
func (r *reader) readFiles() error {
	if err := r.size.checkFiles(); err != nil {
		return err
	}
	pieces := &relay.Relay{Read: r.file}
	defer pieces.Abort()
	err := r.stream.Elements(func(encoded json.RawMessage) (int, error) {
		var piece filePiece
		if err := json.Unmarshal(encoded, &piece); err != nil {
			return 0, unreadable("a file", err)
		}
		return len(piece.Data), pieces.Write(piece.ID, piece.Data)
	})
	if err != nil {
		return err
	}
	return pieces.Finish()
}

func (r *reader) file(fileID string, content io.Reader) (err error) {
	described := r.size.files.Find(fileID)
	if described == nil || r.files[fileID] != nil {
		return damaged("it has file %q twice, or no event names it", importfile.Cut(fileID, 100))
	}
	if r.sink == nil {
		_, err := io.Copy(io.Discard, content)
		return err
	}
	if !board.IsMediaType(described.GetMediaType()) {
		return damaged("file %q has no media type", importfile.Cut(fileID, 100))
	}
	r.files[fileID], err = r.sink(described, content)
	return err
}

func (s *Size) checkFiles() error {
	var bytes uint64
	for _, file := range s.files.Files() {
		// Each size is capped, so that the sum cannot wrap around.
		bytes += min(file.GetSize(), uint64(limits.ExportFileBytes.Max)+1)
	}
	if bytes > uint64(limits.ExportFileBytes.Max) {
		return limits.ExportFileBytes.Passed()
	}
	return nil
}

// replaceFiles makes an event name only files that came with the export. Otherwise an export could be written that
// gives its importer someone else's file.
func (e *Export) replaceFiles(event *boardlogv1.Event, notes *importfile.Notes) {
	for _, file := range board.FilesPut(event) {
		if e.files[file.GetFileId()] == nil {
			notes.Add(noteNoFile, 1, file.GetName())
		}
	}
	for _, change := range event.GetChanges() {
		for _, record := range []*boardlogv1.Record{change.GetBefore(), change.GetAfter()} {
			if attachment := record.GetAttachment(); attachment.GetFileId() != "" {
				file := e.files[attachment.GetFileId()]
				if file == nil {
					attachment.Name = cmp.Or(attachment.GetName(), attachment.GetFileId())
				}
				board.SetFile(attachment, file)
			}
		}
	}
}
