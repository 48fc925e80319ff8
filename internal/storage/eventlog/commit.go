package eventlog

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/stored"
)

// Mark is the end of a commit. The zero Mark is the beginning of a history.
type Mark struct {
	// Seq and Time are the seq and the time of the commit's last event.
	Seq       uint64
	Time      time.Time
	Tag       string
	StreamSeq uint64
	// Level is the format level that a build must support to serve the board from this commit on. It never decreases.
	Level uint32
}

// Cursor returns the mark as a point in its board's history.
func (m Mark) Cursor() api.Cursor { return api.Cursor{Seq: m.Seq, Tag: m.Tag} }

// Position returns the mark as a point in the whole log.
func (m Mark) Position() api.Cursor { return api.Cursor{Seq: m.StreamSeq, Tag: m.Tag} }

// Commit is one message of the log: the events of one or more whole requests to one board.
type Commit struct {
	Key Key
	Mark
	// First is the seq of the first event. Prev is the tag of the board's previous commit.
	First uint64
	Prev  string
	// Purged marks a tombstone: the commits before it are gone, and none may follow.
	Purged bool
	// Size is the body's length in bytes.
	Size int

	// Events and Receipts are set once the commit is decoded.
	Events   []*boardlogv1.Event
	Receipts []*stored.Receipt
	// Err is the refusal for a commit that is damaged, does not follow the previous one, or is too new for this build.
	Err error

	// EndsFetch is true for the last commit of a fetch: reading the next commit needs another fetch.
	EndsFetch bool
	// HistoryBytes is the size of the board's commits up to this one, or zero if that is not known.
	HistoryBytes uint64

	header string
	body   []byte
	// expectedSeq is the stream sequence that a new commit must be appended after.
	expectedSeq uint64
}

// NewCommit returns a commit that appends events after a mark. It writes the commit's new tag into the events.
func NewCommit(key Key, after Mark, events []*boardlogv1.Event, receipts []*stored.Receipt) (*Commit, error) {
	last := events[len(events)-1]
	commit := &Commit{
		Key: key, First: after.Seq + 1, Prev: after.Tag, expectedSeq: after.StreamSeq,
		Mark: Mark{
			Seq: last.GetSeq(), Time: last.GetTime().AsTime(), Tag: newTag(), Level: schema.LevelAfter(after.Level, events),
		},
		Purged: isTombstone(last),
		Events: events, Receipts: receipts,
	}
	for _, event := range events {
		event.Tag = ""
	}
	body, err := proto.Marshal(&stored.Commit{Events: events, Receipts: receipts})
	if err != nil {
		return nil, err
	}
	commit.header, commit.body, commit.Size = commit.formatHeader(), body, len(body)
	return commit, commit.tagEvents()
}

// Follows reports whether the commit comes straight after a mark.
func (c *Commit) Follows(mark Mark) bool { return c.First == mark.Seq+1 && c.Prev == mark.Tag }

// isLarge reports whether the commit is about as large as those of an import, which are filled to 64 KiB or more.
func (c *Commit) isLarge() bool { return c.Size >= 48<<10 }

// hasContent reports whether the commit holds its events, decoded or not.
func (c *Commit) hasContent() bool { return c.body != nil || c.Events != nil }

// MayContain reports whether some text may be in the commit's events. It is far cheaper than decoding them.
func (c *Commit) MayContain(text string) bool {
	return c.Events != nil || bytes.Contains(c.body, []byte(text))
}

// erases reports whether a decoded commit purges its board or redacts some of it.
func (c *Commit) erases() bool {
	return c.Purged || board.Redacts(c.Events)
}

// Decode fills in Events and Receipts, once, and returns Err. It is not safe for concurrent use.
func (c *Commit) Decode() error {
	if c.Err != nil || c.Events != nil {
		return c.Err
	}
	var content stored.Commit
	err := proto.Unmarshal(c.body, &content)
	if err == nil {
		c.Events, c.Receipts, c.body = content.GetEvents(), content.GetReceipts(), nil
		err = c.tagEvents()
	}
	if err != nil {
		c.fail(c.damaged(err))
	}
	return c.Err
}

func (c *Commit) damaged(cause error) error {
	return broken(c.Key, "the commit at stream sequence %d is damaged", c.StreamSeq).WithCause(cause)
}

// Request returns the events of the request that holds event seq, which must be in the commit.
func (c *Commit) Request(seq uint64) []*boardlogv1.Event {
	start := seq - c.First
	end := start
	for start > 0 && c.Events[start-1].GetRequestContinues() {
		start--
	}
	for end+1 < uint64(len(c.Events)) && c.Events[end].GetRequestContinues() {
		end++
	}
	return c.Events[start : end+1]
}

// tagEvents checks that the events match the commit's header, and sets the commit's tag on each event.
func (c *Commit) tagEvents() error {
	if count := uint64(len(c.Events)); count == 0 || c.First+count-1 != c.Seq {
		return fmt.Errorf("it has %d events for seq %d to %d", count, c.First, c.Seq)
	}
	for i, event := range c.Events {
		if want := c.First + uint64(i); event.GetSeq() != want {
			return fmt.Errorf("it has event %d in place of %d", event.GetSeq(), want)
		}
		event.Tag = c.Tag
	}
	for _, receipt := range c.Receipts {
		if seq := receipt.GetFirstSeq(); seq < c.First || seq > c.Seq {
			return fmt.Errorf("it has a receipt for event %d", seq)
		}
	}
	return nil
}

// check calls checkFollows, and then decodes the commit.
func (c *Commit) check(after Mark) error {
	if err := c.checkFollows(after); err != nil {
		return err
	}
	return c.Decode()
}

// checkFollows sets the commit's Err unless the commit follows the mark or is a tombstone. It returns Err.
func (c *Commit) checkFollows(after Mark) error {
	if c.Err == nil && !c.Purged && !c.Follows(after) {
		c.fail(broken(c.Key, "event %d (stream sequence %d) does not follow %s", c.First, c.StreamSeq, after.Cursor()))
	}
	return c.Err
}

func (c *Commit) fail(err error) { c.Err, c.Events, c.Receipts = err, nil, nil }

func broken(key Key, format string, args ...any) *refusal.Error {
	return refusal.New(refusal.Quarantined, "%s is quarantined, because its history has a break: %s",
		key, fmt.Sprintf(format, args...))
}

func newTag() string {
	var tag [8]byte
	rand.Read(tag[:])
	return hex.EncodeToString(tag[:])
}
