package testenv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// StreamFiles is the directory in which a NATS server keeps one stream's blocks. A running server notices
// damage to a block only after the block has left its cache.
type StreamFiles string

// FilesOf returns the files of a stream, given the server's store directory. For an embedded server, that is
// "nats" in the data directory. The stream of a key-value bucket is named "KV_" plus the bucket's name.
func FilesOf(storeDir, stream string) StreamFiles {
	return StreamFiles(filepath.Join(storeDir, "jetstream", "$G", "streams", stream, "msgs"))
}

// Files returns the files of one of the server's streams.
func (n *NATS) Files(stream string) StreamFiles { return FilesOf(n.options.StoreDir, stream) }

// FlipBit changes one bit in the newest record that contains text.
func (s StreamFiles) FlipBit(t testing.TB, text string) {
	t.Helper()
	path, block, at := s.find(t, text)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.WriteAt([]byte{block[at] ^ 1}, int64(at))
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

// CutOff removes the newest record that contains text, and the rest of its block. It cuts between two records,
// so the remaining block looks undamaged.
func (s StreamFiles) CutOff(t testing.TB, text string) {
	t.Helper()
	path, block, at := s.find(t, text)
	if err := os.Truncate(path, int64(recordStart(block, at))); err != nil {
		t.Fatal(err)
	}
}

// RemoveIndex makes a stopped server start as it would after a crash. The server then reads every block again,
// and truncates a damaged block at its first damaged record.
func (s StreamFiles) RemoveIndex(t testing.TB) {
	t.Helper()
	if err := os.Remove(filepath.Join(string(s), "index.db")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
}

// find returns the newest block that contains text, and the offset of the last match in that block.
func (s StreamFiles) find(t testing.TB, text string) (path string, block []byte, at int) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(string(s), "*.blk"))
	// Block numbers have no leading zeros, so sorting the names by length puts them in numeric order.
	slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) })
	for _, path := range slices.Backward(paths) {
		block, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if at := bytes.LastIndex(block, []byte(text)); at >= 0 {
			return path, block, at
		}
	}
	t.Fatalf("no block in %s holds %q", s, text)
	return "", nil, 0
}

// recordStart returns the start of the record that contains offset. Each record begins with its length. The top
// bit of the length is a flag that says whether the record has headers.
func recordStart(block []byte, offset int) int {
	for start := 0; ; {
		next := start + int(binary.LittleEndian.Uint32(block[start:])&^(1<<31))
		if next > offset || next == start {
			return start
		}
		start = next
	}
}
