package backupstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/stored"
)

// Reader reads the pieces of a backup. A Destination and a Snapshot are both one.
type Reader interface {
	// Read returns a piece's entries. It fails unless the piece is the one that the manifest describes.
	Read(ctx context.Context, piece *stored.BackupPiece) ([]*stored.BackupEntry, error)
}

// Read implements Reader.
func (d *Destination) Read(ctx context.Context, piece *stored.BackupPiece) ([]*stored.BackupEntry, error) {
	content, err := fetchPiece(ctx, d.blobs, piece)
	if err != nil {
		return nil, err
	}
	return decodePiece(piece, content)
}

func fetchPiece(ctx context.Context, blobs blobstore.Store, piece *stored.BackupPiece) ([]byte, error) {
	key := pieceDir + piece.GetName()
	content, err := readObject(ctx, blobs, key)
	if errors.Is(err, blobstore.ErrNotFound) {
		return nil, damaged("%s is missing", key)
	}
	if err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(content); !bytes.Equal(sum[:], piece.GetSha256()) {
		return nil, damaged("%s does not match its checksum in the manifest", key)
	}
	return content, nil
}

func decodePiece(piece *stored.BackupPiece, content []byte) (entries []*stored.BackupEntry, _ error) {
	if err := backupfile.Read(bytes.NewReader(content), func(entry *stored.BackupEntry) error {
		if entry.GetPieceName() == "" {
			entries = append(entries, entry)
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("read %s%s: %w", pieceDir, piece.GetName(), err)
	}
	return entries, nil
}

// Appender writes entries into new pieces. They are part of the backup once a committed manifest lists them.
type Appender struct {
	to      *Destination
	written []*stored.BackupPiece
	// open is the piece that is being filled, or nil.
	open    *stored.BackupPiece
	file    *backupfile.Writer
	content bytes.Buffer
}

// Append returns an Appender. Call its Finish before the next Commit.
func (d *Destination) Append() *Appender { return &Appender{to: d} }

// Add buffers an entry, and stores the piece if it is full.
func (a *Appender) Add(ctx context.Context, entry *stored.BackupEntry) error {
	if a.open == nil {
		a.open = &stored.BackupPiece{Name: generationName(a.to.generation+1) + "-" + rand.Text()[:12]}
		a.file = backupfile.NewWriter(&a.content)
		// The name keeps the piece from being restored as if it were a whole backup file.
		if err := a.file.Write(&stored.BackupEntry{Kind: &stored.BackupEntry_PieceName{PieceName: a.open.GetName()}}); err != nil {
			return err
		}
	}
	a.open.ContentBytes += uint64(proto.Size(entry))
	if err := a.file.Write(entry); err != nil || a.open.GetContentBytes() < a.to.PieceBytes {
		return err
	}
	return a.store(ctx)
}

// Finish stores the last piece, and returns all of them in order.
func (a *Appender) Finish(ctx context.Context) ([]*stored.BackupPiece, error) {
	if a.open == nil {
		return a.written, nil
	}
	err := a.store(ctx)
	return a.written, err
}

func (a *Appender) store(ctx context.Context) error {
	if err := a.file.Finish(); err != nil {
		return err
	}
	piece, sum := a.open, sha256.Sum256(a.content.Bytes())
	piece.Size, piece.Sha256 = uint64(a.content.Len()), sum[:]
	a.open, a.written, a.to.written = nil, append(a.written, piece), append(a.to.written, piece.GetName())
	defer a.content.Reset()
	return a.to.blobs.Put(ctx, pieceDir+piece.GetName(), &a.content)
}

// piecesToMerge is the fewest pieces that are worth a merge.
const piecesToMerge = 8

// MergeFrom returns the index from which the last pieces should be merged into one, or len(pieces) for no merge.
//
// A piece is merged only once those after it are together as large as it is. So each merge at least doubles it, an
// entry is rewritten only a few times, and only a few dozen pieces at the end are not full.
func MergeFrom(pieces []*stored.BackupPiece, pieceBytes uint64) int {
	from, after := len(pieces), uint64(0)
	for i := len(pieces) - 1; i >= 0 && after+pieces[i].GetContentBytes() <= pieceBytes; i-- {
		if pieces[i].GetContentBytes() <= after && len(pieces)-i >= piecesToMerge {
			from = i
		}
		after += pieces[i].GetContentBytes()
	}
	return from
}

// ContentBytes returns the size of some pieces before compression.
func ContentBytes(pieces []*stored.BackupPiece) (sum uint64) {
	for _, piece := range pieces {
		sum += piece.GetContentBytes()
	}
	return sum
}
