package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// Hash is the hash of an actor id and a request id.
type Hash [16]byte

const indexRowBytes = len(Hash{}) + 8 + 8

func hashOf(actorID, requestID string) Hash {
	sum := sha256.Sum256([]byte(actorID + "/" + requestID))
	return Hash(sum[:16])
}

// Index says which commit holds each of a board's latest requests.
// A nil index is one that has not been loaded.
type Index struct {
	capacity int
	// at is the last commit that was added to the index.
	at eventlog.Mark
	// forgotten is the seq of the first event of the newest request that was evicted.
	forgotten uint64
	commits   map[Hash]uint64
	oldest    []indexRow
}

type indexRow struct {
	hash     Hash
	firstSeq uint64
}

// NewIndex returns an empty Index that remembers up to capacity requests.
func NewIndex(capacity int) *Index {
	return &Index{capacity: capacity, commits: map[Hash]uint64{}}
}

// At returns the last commit that was added to the index.
func (x *Index) At() eventlog.Mark { return x.at }

// LookUp looks a request up by its hash.
func (x *Index) LookUp(hash Hash) Hit { return Hit{StreamSeq: x.commits[hash], Forgotten: x.forgotten} }

// Add indexes the requests of a decoded commit. It ignores a commit that does not directly follow the last one added.
func (x *Index) Add(commit *eventlog.Commit) {
	if x == nil || !commit.Follows(x.at) {
		return
	}
	x.at = commit.Mark
	for _, receipt := range commit.Receipts {
		first := commit.Events[receipt.GetFirstSeq()-commit.First]
		x.put(indexRow{hashOf(senderOf(first), first.GetRequestId()), first.GetSeq()}, commit.StreamSeq)
	}
}

func (x *Index) put(row indexRow, streamSeq uint64) {
	x.commits[row.hash] = streamSeq
	x.oldest = append(x.oldest, row)
	if len(x.oldest) > x.capacity {
		x.forgotten = x.oldest[0].firstSeq
		delete(x.commits, x.oldest[0].hash)
		x.oldest = x.oldest[1:]
	}
}

// Bytes estimates the memory that the index uses.
func (x *Index) Bytes() int {
	if x == nil {
		return 0
	}
	return 3 * x.SnapshotBytes()
}

// SnapshotBytes is the size of the encoded index.
func (x *Index) SnapshotBytes() int { return len(x.oldest) * indexRowBytes }

// Encode returns the index in the form that is stored in a snapshot.
func (x *Index) Encode() *stored.SnapshotPart {
	rows := make([]byte, 0, x.SnapshotBytes())
	for _, row := range x.oldest {
		rows = binary.BigEndian.AppendUint64(append(rows, row.hash[:]...), row.firstSeq)
		rows = binary.BigEndian.AppendUint64(rows, x.commits[row.hash])
	}
	return &stored.SnapshotPart{Requests: rows, ForgottenSeq: x.forgotten}
}

// DecodeIndex reads an Index from a snapshot. If the snapshot is malformed, the Index is empty.
func DecodeIndex(part *stored.SnapshotPart, at eventlog.Mark, capacity int) *Index {
	index := NewIndex(capacity)
	if len(part.GetRequests())%indexRowBytes != 0 {
		return index
	}
	index.at, index.forgotten = at, part.GetForgottenSeq()
	for row := range slices.Chunk(part.GetRequests(), indexRowBytes) {
		seqs := row[len(Hash{}):]
		index.put(indexRow{Hash(row), binary.BigEndian.Uint64(seqs)}, binary.BigEndian.Uint64(seqs[8:]))
	}
	return index
}

// Rows returns how many requests a snapshot of an index holds.
func Rows(part *stored.SnapshotPart) int { return len(part.GetRequests()) / indexRowBytes }
