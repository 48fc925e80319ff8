package eventlog

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

// This file has the reads that find erasures, and find erased data that is still in the store.

// Redactions returns the redaction records in a commit. It decodes the body only if the body may contain any,
// and does not change the commit. It returns nil for a commit that cannot be decoded.
func (c *Commit) Redactions() []*boardlogv1.Record {
	events := c.Events
	if events == nil && bytes.Contains(c.body, []byte(api.EventRecordRedacted)) {
		var content stored.Commit
		if proto.Unmarshal(c.body, &content) == nil {
			events = content.GetEvents()
		}
	}
	var notes []*boardlogv1.Record
	for _, event := range events {
		for _, change := range event.GetChanges() {
			if change.GetAfter().GetRedaction() != nil {
				notes = append(notes, change.GetAfter())
			}
		}
	}
	return notes
}

// Unchecked returns the first batch of commits, of all boards, between two stream sequences. To continue, pass
// next as after. The commits are not decoded, and a break in a history is not reported.
func (l *Log) Unchecked(ctx context.Context, after, until uint64) (commits []*Commit, next uint64, err error) {
	commits, err = l.fetchAll(ctx, after, min(until-after, fetchCommits))
	if err != nil {
		return nil, after, err
	}
	if len(commits) == 0 {
		return nil, until, nil
	}
	next = min(commits[len(commits)-1].StreamSeq, until)
	return slices.DeleteFunc(commits, func(commit *Commit) bool { return commit.StreamSeq > until }), next, nil
}

// Reconnects counts how often the connection to NATS has been lost and made again.
func (l *Log) Reconnects() uint64 { return l.conn.JetStream.Conn().Stats().Reconnects }

// CountCommits returns how many commits of a board are stored. It reads none of them.
func (l *Log) CountCommits(ctx context.Context, key Key) (uint64, error) {
	counts, err := l.countMessages(ctx, l.names.log, l.names.subject(key))
	return counts[l.names.subject(key)], err
}

// Part names one message of a snapshot.
type Part struct {
	Snapshot SnapshotName
	// Versions is above 1 if a crash of NATS has brought back a version that was replaced.
	Versions uint64

	subject string
}

// StateSeq returns the seq in a name made by StateSnapshot. It returns false for any other name.
func (n SnapshotName) StateSeq() (uint64, bool) { return n.numberOf(stateKind) }

// PackStart returns where a pack's segment starts, if the name is a pack's.
func (n SnapshotName) PackStart() (uint64, bool) { return n.numberOf(packKind) }

func (n SnapshotName) numberOf(kind string) (uint64, bool) {
	digits, ok := strings.CutPrefix(string(n), kind+".")
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && err == nil
}

// Parts lists every message of a board's snapshots, including incomplete snapshots. It does not read the messages.
func (l *Log) Parts(ctx context.Context, key Key) ([]Part, error) {
	prefix := l.names.snapshotPrefix + string(key) + "."
	counts, err := l.countMessages(ctx, l.names.snapshots, prefix+">")
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	var parts []Part
	for subject, count := range counts {
		name := strings.TrimPrefix(subject, prefix)
		name = name[:max(strings.LastIndexByte(name, '.'), 0)]
		parts = append(parts, Part{Snapshot: SnapshotName(name), Versions: count, subject: subject})
	}
	return parts, err
}

// LoadPart returns the newest version of a part, or ErrNoSnapshot.
func (l *Log) LoadPart(ctx context.Context, part Part) (*stored.SnapshotPart, error) {
	return l.loadPart(ctx, part.subject)
}

// countMessages returns the leader's message count for each subject that matches a filter. NATS keeps these
// counts in memory, so they include the messages in blocks that cannot be read.
func (l *Log) countMessages(ctx context.Context, name, filter string) (map[string]uint64, error) {
	info, err := l.conn.Info(ctx, name, filter)
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}
