package backupfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/boardlog/boardlog/internal/stored"
)

// maxEntryBytes is twice the largest commit. It bounds what a damaged length can allocate.
const maxEntryBytes = 8 << 20

var (
	// ErrDamaged means that a file is not as it was written.
	ErrDamaged = errors.New("the backup is damaged or cut short")
	// ErrNotBackup means that a file doesn't begin as a backup does.
	ErrNotBackup = errors.New("this is not a file that `boardlog backup` wrote; if it was compressed or encrypted since, undo that first")
	// ErrTooNew means that a file is sound, as far as this build can tell, but needs a newer one.
	ErrTooNew = errors.New("the backup was made by a newer boardlog; use that one")
)

// Read gives each entry of a file to take, and stops at its first error. Entries can be trusted
// only once Read has returned nil, since the checksum comes last.
func Read(from io.Reader, take func(*stored.BackupEntry) error) error {
	source := &summed{from: bufio.NewReaderSize(from, pieceBytes), sum: sha256.New()}
	err := read(source, take)
	if source.failure != nil {
		return source.failure
	}
	return err
}

func read(source *summed, take func(*stored.BackupEntry) error) error {
	content := bufio.NewReader(source)
	if err := readVersion(content); err != nil {
		return err
	}
	inflated, err := gzip.NewReader(content)
	if err != nil {
		return damaged(err)
	}
	inflated.Multistream(false)
	for entries := bufio.NewReader(inflated); ; {
		entry := new(stored.BackupEntry)
		err := protodelim.UnmarshalOptions{MaxSize: maxEntryBytes}.UnmarshalFrom(entries, entry)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damaged(err)
		}
		if err := take(entry); err != nil {
			return err
		}
	}
	if _, err := content.ReadByte(); err == nil || !source.matches() {
		return damaged(errChecksum)
	}
	return nil
}

var errChecksum = errors.New("its checksum does not match")

func damaged(cause error) error { return fmt.Errorf("%w (%w): use another copy", ErrDamaged, cause) }

func readVersion(content *bufio.Reader) error {
	line, _ := content.ReadSlice('\n')
	stated, isBackup := strings.CutPrefix(string(line), magic)
	number, _ := strconv.Atoi(strings.TrimSpace(stated))
	switch {
	case !isBackup && !strings.HasPrefix(magic, string(line)):
		return ErrNotBackup
	case number > version:
		return fmt.Errorf("%w: it has format %d, and this build reads up to %d", ErrTooNew, number, version)
	case strings.HasSuffix(stated, "\r\n"):
		return damaged(errors.New("its line ends were changed, as by a transfer in text mode"))
	case stated != fmt.Sprintln(version):
		return damaged(errors.New("it does not begin as a backup does"))
	}
	return nil
}

// summed gives out all but the last bytes of a file, which are the checksum, and sums what it gives.
type summed struct {
	from *bufio.Reader
	sum  hash.Hash
	// failure is an error of the reader below, which says nothing about the file.
	failure error
}

func (s *summed) Read(into []byte) (int, error) {
	ahead, err := s.from.Peek(min(len(into), pieceBytes/2) + sha256.Size)
	if err != nil && !errors.Is(err, io.EOF) {
		s.failure = err
		return 0, err
	}
	if len(ahead) <= sha256.Size {
		return 0, err
	}
	n := copy(into, ahead[:len(ahead)-sha256.Size])
	s.sum.Write(into[:n])
	return s.from.Discard(n)
}

// matches reports whether all that is left is the checksum of what was given out.
func (s *summed) matches() bool {
	rest, _ := s.from.Peek(sha256.Size + 1)
	return bytes.Equal(rest, s.sum.Sum(nil))
}
