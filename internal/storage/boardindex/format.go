package boardindex

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// The database has these keys. A board's name never holds a zero byte.
//
//	c BOARD 0 FIRST   a commit, by the seq of its first event
//	c BOARD 0 0       the board's snapshot, which sorts before its commits
//	e BOARD 0 NAME    an erasure that is not finished
//	p                 the position
const (
	commitKind  = 'c'
	erasureKind = 'e'
	positionKey = "p"
	snapshotSeq = 0
)

// Position says how much of which log the index holds.
type Position struct {
	// Source names the log, and the rules by which its commits were copied.
	Source string
	// Point is the last commit that was read from the log, and Board is the board of that commit.
	Point
	Board string
	// Earlier is the last commit of any other board. It takes the place of Point if Board is purged.
	Earlier Point
	// Absent is how many stream sequences the log lacked when a read last stepped over some.
	Absent uint64
	// SnapshotEra is raised to make all the stored snapshots void.
	SnapshotEra uint64
}

// Point identifies a commit in the log.
type Point struct {
	StreamSeq uint64
	Tag       string
}

// After returns the position once a board's commit has been read.
func (p Position) After(board string, commit Point) Position {
	if board != p.Board {
		p.Earlier = p.Point
	}
	p.Point, p.Board = commit, board
	return p
}

// Entry is a copy of one commit.
type Entry struct {
	First, StreamSeq uint64
	// Totals covers the board's history up to and including this commit.
	Totals Totals
	// ErasedAt is the last seq of the board's newest commit up to this one that redacts or purges, or zero.
	ErasedAt uint64
	Header   string
	Body     []byte
}

// Totals is the size of a board's history in the log.
type Totals struct{ Commits, Bytes uint64 }

var errMalformed = errors.New("an entry is malformed")

// span returns the range of a board's keys of one kind. The end is exclusive.
func span(kind byte, board string) (start, end []byte) {
	return append(append([]byte{kind}, board...), 0), append(append([]byte{kind}, board...), 1)
}

func boardOf(key []byte) string {
	board, _, _ := bytes.Cut(key[1:], []byte{0})
	return string(board)
}

func appendCommitKey(key []byte, board string, first uint64) []byte {
	return binary.BigEndian.AppendUint64(append(append(append(key, commitKind), board...), 0), first)
}

func (e Entry) appendValue(value []byte) []byte {
	for _, number := range [...]uint64{e.StreamSeq, e.Totals.Commits, e.Totals.Bytes, e.ErasedAt, uint64(len(e.Header))} {
		value = binary.AppendUvarint(value, number)
	}
	return append(append(value, e.Header...), e.Body...)
}

// parseEntry copies what it needs from key and value.
func parseEntry(key, value []byte) (Entry, error) {
	var numbers [5]uint64
	for i := range numbers {
		number, length := binary.Uvarint(value)
		if length <= 0 {
			return Entry{}, errMalformed
		}
		numbers[i], value = number, value[length:]
	}
	headerLength := numbers[4]
	if len(key) < 8 || headerLength > uint64(len(value)) {
		return Entry{}, errMalformed
	}
	return Entry{
		First: binary.BigEndian.Uint64(key[len(key)-8:]), StreamSeq: numbers[0],
		Totals: Totals{Commits: numbers[1], Bytes: numbers[2]}, ErasedAt: numbers[3],
		Header: string(value[:headerLength]), Body: bytes.Clone(value[headerLength:]),
	}, nil
}

func (db *database) position() (position Position, _ error) {
	value, closer, err := db.Get([]byte(positionKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return Position{}, nil
	}
	if err != nil {
		return Position{}, err
	}
	return position, errors.Join(json.Unmarshal(value, &position), closer.Close())
}
