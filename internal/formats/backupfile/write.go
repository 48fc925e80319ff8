// Package backupfile reads and writes backup files, one entry at a time. A file consists of:
//
//	the line "boardlog backup 1"
//	one gzip member that holds stored.BackupEntry messages, each after its length as a varint
//	the 32 bytes of the SHA-256 of all the above
//
// A file that is cut short or changed anywhere is refused. Every later build must be able to read this version.
package backupfile

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/boardlog/boardlog/internal/stored"
)

const (
	magic   = "boardlog backup "
	version = 1
	// pieceBytes is the size of a Writer's writes.
	pieceBytes = 256 << 10
)

// Writer writes a backup file. The file is complete only after Finish has succeeded.
type Writer struct {
	out     *bufio.Writer
	sum     hash.Hash
	entries *gzip.Writer
}

// NewWriter starts a file.
func NewWriter(to io.Writer) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, pieceBytes), sum: sha256.New()}
	summed := io.MultiWriter(w.out, w.sum)
	fmt.Fprintf(summed, "%s%d\n", magic, version)
	w.entries, _ = gzip.NewWriterLevel(summed, gzip.BestSpeed) // It fails only on an unknown level.
	return w
}

// Write adds an entry.
func (w *Writer) Write(entry *stored.BackupEntry) error {
	_, err := protodelim.MarshalTo(w.entries, entry)
	return err
}

// Finish writes what is buffered, and the checksum.
func (w *Writer) Finish() error {
	if err := w.entries.Close(); err != nil {
		return err
	}
	if _, err := w.out.Write(w.sum.Sum(nil)); err != nil {
		return err
	}
	return w.out.Flush()
}
