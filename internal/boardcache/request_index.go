package boardcache

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

// requestHash stands for an actor and a request id.
type requestHash [16]byte

const indexRowBytes = len(requestHash{}) + 8 + 8

func hashRequest(actorID, requestID string) requestHash {
	sum := sha256.Sum256([]byte(actorID + "/" + requestID))
	return requestHash(sum[:16])
}

// requestIndex says which commit holds each of a board's latest requests.
// A nil index is one that has not been loaded.
type requestIndex struct {
	capacity int
	// at is the last commit that the index holds.
	at eventlog.Mark
	// forgotten is the first event of the newest request that has dropped out.
	forgotten uint64
	commits   map[requestHash]uint64
	oldest    []indexRow
}

type indexRow struct {
	hash     requestHash
	firstSeq uint64
}

func newRequestIndex(capacity int) *requestIndex {
	return &requestIndex{capacity: capacity, commits: map[requestHash]uint64{}}
}

// add takes a decoded commit, if it comes next.
func (x *requestIndex) add(commit *eventlog.Commit) {
	if x == nil || !commit.Follows(x.at) {
		return
	}
	x.at = commit.Mark
	for _, receipt := range commit.Receipts {
		first := commit.Events[receipt.GetFirstSeq()-commit.First]
		x.put(indexRow{hashRequest(first.GetActorId(), first.GetRequestId()), first.GetSeq()}, commit.StreamSeq)
	}
}

func (x *requestIndex) put(row indexRow, streamSeq uint64) {
	x.commits[row.hash] = streamSeq
	if x.oldest = append(x.oldest, row); len(x.oldest) > x.capacity {
		x.forgotten = x.oldest[0].firstSeq
		delete(x.commits, x.oldest[0].hash)
		x.oldest = x.oldest[1:]
	}
}

// bytes estimates the memory that the index holds.
func (x *requestIndex) bytes() int {
	if x == nil {
		return 0
	}
	return 3 * x.snapshotBytes()
}

func (x *requestIndex) snapshotBytes() int { return len(x.oldest) * indexRowBytes }

func (x *requestIndex) encode() *stored.SnapshotPart {
	rows := make([]byte, 0, x.snapshotBytes())
	for _, row := range x.oldest {
		rows = binary.BigEndian.AppendUint64(append(rows, row.hash[:]...), row.firstSeq)
		rows = binary.BigEndian.AppendUint64(rows, x.commits[row.hash])
	}
	return &stored.SnapshotPart{Requests: rows, ForgottenSeq: x.forgotten}
}

func decodeRequestIndex(part *stored.SnapshotPart, at eventlog.Mark, capacity int) *requestIndex {
	index := newRequestIndex(capacity)
	if len(part.GetRequests())%indexRowBytes != 0 {
		return index
	}
	index.at, index.forgotten = at, part.GetForgottenSeq()
	for row := range slices.Chunk(part.GetRequests(), indexRowBytes) {
		seqs := row[len(requestHash{}):]
		index.put(indexRow{requestHash(row), binary.BigEndian.Uint64(seqs)}, binary.BigEndian.Uint64(seqs[8:]))
	}
	return index
}
