package eventlog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// commitHeader is the NATS header that describes a commit, so that continuity checks and searches need not
// decode the body. Its format is "level first last tag prev time state". The level stays first in every later
// format, and words after the state are ignored. All fields share one header, because each header slows down
// every read.
const (
	commitHeader = "Boardlog-Commit"
	noPrev       = "-"
	stateOpen    = "open"
	statePurged  = "purged"
)

func (c *Commit) formatHeader() string {
	state := stateOpen
	if c.Purged {
		state = statePurged
	}
	return fmt.Sprintf("%d %d %d %s %s %s %s",
		c.Level, c.First, c.Seq, c.Tag, cmp.Or(c.Prev, noPrev), c.Time.UTC().Format(time.RFC3339Nano), state)
}

func (n names) message(c *Commit) *nats.Msg {
	return &nats.Msg{Subject: n.subject(c.Key), Header: nats.Header{commitHeader: {c.header}}, Data: c.body}
}

func (n names) parse(message *jetstream.RawStreamMsg) *Commit {
	return parse(Key(strings.TrimPrefix(message.Subject, n.logPrefix)), message.Sequence, message.Header.Get(commitHeader), message.Data)
}

// parse builds a Commit from its header, without decoding the body. A bad header is reported in the commit's Err.
func parse(key Key, streamSeq uint64, header string, body []byte) *Commit {
	rest := header
	word := func() (next string) {
		next, rest, _ = strings.Cut(rest, " ")
		return next
	}
	level, levelErr := strconv.ParseUint(word(), 10, 32)
	first, firstErr := strconv.ParseUint(word(), 10, 64)
	last, lastErr := strconv.ParseUint(word(), 10, 64)
	tag, prev := word(), strings.TrimPrefix(word(), noPrev)
	at, timeErr := time.Parse(time.RFC3339Nano, word())
	commit := &Commit{
		Key: key, Mark: Mark{Seq: last, Time: at, Tag: tag, StreamSeq: streamSeq, Level: uint32(level)},
		First: first, Prev: prev, Purged: word() == statePurged, Size: len(body), header: header, body: body,
	}
	if commit.Level > schema.NewestLevel() {
		commit.fail(refusal.New(refusal.UpgradeNeeded,
			"%s needs format level %d, and this server handles %d: upgrade it", key, level, schema.NewestLevel()))
	} else if err := errors.Join(levelErr, firstErr, lastErr, timeErr); err != nil {
		commit.fail(broken(key, "the message at stream sequence %d is not a commit", streamSeq).WithCause(err))
	}
	return commit
}
