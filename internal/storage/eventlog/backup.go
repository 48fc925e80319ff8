package eventlog

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// WholeEnd is like End, but never returns a sequence in the middle of an atomic batch. NATS stores the commits
// of a batch one by one, so End can return such a sequence.
func (l *Log) WholeEnd(ctx context.Context) (uint64, error) {
	for giveUp := time.Now().Add(natsconn.Timeout); time.Now().Before(giveUp); {
		end, err := l.End(ctx)
		if end == 0 {
			return 0, err
		}
		last, err := l.conn.Next(ctx, l.names.log, natsconn.AllSubjects, end)
		if err != nil {
			return 0, err
		}
		if last == nil || last.Header.Get(jetstreamext.BatchIDHeader) == "" || last.Header.Get(jetstreamext.BatchCommitHeader) != "" {
			return end, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return 0, refusal.New(refusal.Busy, "the log is in the middle of a batch; try again")
}

// ForBackup converts a decoded commit to its backup form. As a side effect, it clears the tags of the commit's events.
func (c *Commit) ForBackup() (*stored.BackupCommit, error) {
	for _, event := range c.Events {
		event.Tag = ""
	}
	body, err := proto.Marshal(&stored.Commit{Events: c.Events, Receipts: c.Receipts})
	return &stored.BackupCommit{StreamSeq: c.StreamSeq, Key: string(c.Key), Level: c.Level, Tag: c.Tag, Prev: c.Prev, Body: body}, err
}

var (
	keyForm  = regexp.MustCompile(`^(board|workspace)\.[A-Za-z0-9_-]+$`)
	tagsForm = regexp.MustCompile(`^[0-9a-f]{16}-([0-9a-f]{16})?$`)
)

// FromBackup converts a commit from its backup form, and decodes it. It fails if the commit is malformed, or
// too new for this build.
func FromBackup(kept *stored.BackupCommit) (*Commit, error) {
	if kept.GetLevel() > schema.NewestLevel() {
		return nil, refusal.New(refusal.UpgradeNeeded, "it needs format level %d, and this build handles %d: use a newer one",
			kept.GetLevel(), schema.NewestLevel())
	}
	if !keyForm.MatchString(kept.GetKey()) || !tagsForm.MatchString(kept.GetTag()+"-"+kept.GetPrev()) {
		return nil, fmt.Errorf("its key %.80q or a tag is malformed", kept.GetKey())
	}
	var content stored.Commit
	if err := proto.Unmarshal(kept.GetBody(), &content); err != nil {
		return nil, err
	}
	events := content.GetEvents()
	if len(events) == 0 {
		return nil, errors.New("it has no events")
	}
	last := events[len(events)-1]
	if events[0].GetSeq() == 0 || last.GetSeq() < events[0].GetSeq() || !last.GetTime().IsValid() {
		return nil, errors.New("its events lack a seq or a time")
	}
	commit := &Commit{
		Key: Key(kept.GetKey()), First: events[0].GetSeq(), Prev: kept.GetPrev(), Purged: isTombstone(last),
		Mark: Mark{
			Seq: last.GetSeq(), Time: last.GetTime().AsTime(), Tag: kept.GetTag(), StreamSeq: kept.GetStreamSeq(),
			Level: schema.LevelAfter(kept.GetLevel(), events),
		},
		Events: events, Receipts: content.GetReceipts(), Size: len(kept.GetBody()), body: kept.GetBody(),
	}
	commit.header = commit.formatHeader()
	return commit, commit.tagEvents()
}

func isTombstone(event *boardlogv1.Event) bool { return event.GetType() == api.EventBoardPurged }
