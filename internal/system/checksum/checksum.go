// Package checksum checks a stream against its size and SHA-256 while it is read.
package checksum

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

// Expected describes some content. An uploaded file's description is one.
type Expected interface {
	GetSize() uint64
	// GetSha256 returns lower-case hex.
	GetSha256() string
}

// Reader returns a reader that fails with mismatch in place of ending, unless it has read the expected content. It
// fails at once if there is too much.
func Reader(from io.Reader, expected Expected, mismatch error) io.Reader {
	return &reader{from: from, expected: expected, mismatch: mismatch, hash: sha256.New()}
}

type reader struct {
	from     io.Reader
	expected Expected
	mismatch error
	size     uint64
	hash     hash.Hash
}

func (r *reader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	r.size += uint64(n)
	r.hash.Write(into[:n])
	if r.size > r.expected.GetSize() || errors.Is(err, io.EOF) && !r.matches() {
		return 0, r.mismatch
	}
	return n, err
}

func (r *reader) matches() bool {
	return r.size == r.expected.GetSize() && hex.EncodeToString(r.hash.Sum(nil)) == r.expected.GetSha256()
}
