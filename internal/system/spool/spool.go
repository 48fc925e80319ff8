// Package spool groups records by key, when they arrive mixed and may not fit in memory. It writes what does not fit
// to a temporary file, once and sequentially. The file is unlinked at once, so not even a crash leaves it behind.
//
// Besides its buffer, a Spool keeps about 100 bytes in memory for each key. It is safe for concurrent use.
package spool

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/boardlog/boardlog/internal/system/diskspace"
)

const (
	// chunkBytes is the size at which a key's records go on in a new chunk. A Reader holds one chunk at a time.
	chunkBytes = 256 << 10
	// leastFreeBytes is the disk space that a Spool always leaves for others.
	leastFreeBytes = 256 << 20
)

// ErrDisk means that the temporary file could not be written. The Spool takes no more records after that.
var ErrDisk = errors.New("the temporary file cannot be written")

// Spool holds a list of records for each key.
type Spool struct {
	dir         string
	bufferBytes int

	mu       sync.RWMutex
	groups   map[string]*group
	buffered int
	file     *os.File
	size     int64
	err      error
}

// group is one key's records. The older ones are in the file, where each chunk points to the one before.
type group struct {
	written  extent
	buffered []chunk
}

// chunk is some consecutive records of one key. last is the number of the last one.
type chunk struct {
	records []byte
	last    uint64
}

// New returns an empty Spool. It makes a file in dir only if its records take more than bufferBytes.
func New(dir string, bufferBytes int) *Spool {
	return &Spool{dir: dir, bufferBytes: bufferBytes, groups: map[string]*group{}}
}

// Add copies a record to the end of a key's list. The numbers of a key's records must rise.
func (s *Spool) Add(key string, record Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	g := s.groups[key]
	if g == nil {
		g = new(group)
		s.groups[key] = g
	}
	if len(g.buffered) == 0 || len(g.buffered[len(g.buffered)-1].records) >= chunkBytes {
		g.buffered = append(g.buffered, chunk{})
	}
	open := &g.buffered[len(g.buffered)-1]
	before := cap(open.records)
	open.records, open.last = record.appendTo(open.records), record.Number
	s.buffered += cap(open.records) - before
	if s.buffered <= s.bufferBytes {
		return nil
	}
	if err := s.spill(); err != nil {
		s.err = fmt.Errorf("%w: %w", ErrDisk, err)
	}
	return s.err
}

// spill moves every buffered record to the file.
func (s *Spool) spill() (err error) {
	if usage, err := diskspace.Measure(s.dir); err == nil && usage.Free < leastFreeBytes+int64(s.buffered) {
		return fmt.Errorf("the disk of %s is nearly full", s.dir)
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "boardlog-spool-*"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Where an open file cannot be removed, Close does it.
	}
	out := bufio.NewWriterSize(s.file, 1<<20)
	var encoded []byte
	for _, g := range s.groups {
		for _, c := range g.buffered {
			encoded = c.encode(encoded, g.written)
			_, _ = out.Write(encoded) // Flush returns any error.
			g.written = extent{offset: s.size, size: int64(len(encoded)), last: c.last}
			s.size += g.written.size
		}
		g.buffered = nil
	}
	s.buffered = 0
	return out.Flush()
}

// Close frees the file's disk space. Call it once no Reader is in use.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in the file is needed any more.
		_ = os.Remove(s.file.Name())
	}
}
