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

// maxEntryBytes is twice the size of the largest commit. It limits the memory that a corrupt length can allocate.
const maxEntryBytes = 8 << 20

var (
	// ErrDamaged means that a file was changed or cut short after it was written.
	ErrDamaged = errors.New("the backup is damaged or cut short")
	// ErrNotBackup means that a file doesn't begin as a backup does.
	ErrNotBackup = errors.New("this is not a file that `boardlog backup` wrote; if it was compressed or encrypted since, undo that first")
	// ErrTooNew means that a file shows no damage, but needs a newer build to read it.
	ErrTooNew = errors.New("the backup was made by a newer boardlog; use that one")
)

// Read calls take for each entry of a backup file, and stops at the first error. The entries can
// be trusted only after Read has returned nil, because the checksum is at the end of the file.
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

// summed is a reader that returns a file without its trailing checksum, and hashes the bytes that it returns.
type summed struct {
	from *bufio.Reader
	sum  hash.Hash
	// failure is an error from the underlying reader. It does not mean that the file is damaged.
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

// matches reports whether the unread bytes are exactly the checksum of the bytes returned so far.
func (s *summed) matches() bool {
	rest, _ := s.from.Peek(sha256.Size + 1)
	return bytes.Equal(rest, s.sum.Sum(nil))
}
