package consumer

import (
	"context"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	// rememberedBoards bounds the boards for which a reader notices a missing commit.
	rememberedBoards = 100_000
	// workspaceWait is how long one board may hold up the others while its workspace is looked up.
	workspaceWait = time.Second
)

// span is one commit, prepared for the consumers.
type span struct {
	boardID   string
	streamSeq uint64
	time      time.Time
	// events is nil if some of the events from first to last could not be read. Every consumer then takes them all,
	// so that it meets the fault on that board, and does not pass over it.
	first, last uint64
	events      []logged
	// workspaceID is empty for a purged board. If the workspace is not known, inAnyWorkspace is true instead, and the
	// question is left until delivery.
	workspaceID    string
	inAnyWorkspace bool
	// taken is set once a consumer has wanted one of the events.
	taken bool
}

func (s *span) isIn(where scope) bool {
	if where.workspaceID != "" {
		return where.workspaceID == s.workspaceID || s.inAnyWorkspace
	}
	return where.boardID == "" || where.boardID == s.boardID
}

// wantedBy returns the first and the last event that a consumer wants, or zeros.
func (s *span) wantedBy(spec Spec) (first, last uint64) {
	if s.events == nil {
		return s.first, s.last
	}
	for _, next := range s.events {
		if spec.wants(s.boardID, next) {
			last = next.event.GetSeq()
			if first == 0 {
				first = last
			}
		}
	}
	return first, last
}

// reader turns consecutive commits into spans. It is not safe for concurrent use.
type reader struct {
	term *Term
	// lastSeq holds the last event that was seen of each board. at is where the last read ended.
	lastSeq *simplelru.LRU[eventlog.Key, uint64]
	at      uint64
}

func newReader(term *Term) *reader {
	lastSeq, _ := simplelru.NewLRU[eventlog.Key, uint64](rememberedBoards, nil) // It fails only on a size below 1.
	return &reader{term: term, lastSeq: lastSeq}
}

// moveTo tells the reader which part of the log comes next, so that it does not take a jump for missing commits.
func (r *reader) moveTo(after, until uint64) {
	if after != r.at {
		r.lastSeq.Purge()
	}
	r.at = until
}

// spans leaves out the commits of workspaces.
func (r *reader) spans(ctx context.Context, commits []*eventlog.Commit) []*span {
	t := r.term
	t.mu.Lock()
	needsWorkspaces := t.inWorkspaces > 0
	t.mu.Unlock()
	spans := make([]*span, 0, len(commits))
	var unknown map[eventlog.Key]bool
	for _, commit := range commits {
		if commit.Key.BoardID() == "" || commit.First == 0 || commit.Seq < commit.First {
			continue
		}
		s := r.span(commit)
		spans = append(spans, s)
		if needsWorkspaces && !unknown[commit.Key] && !r.findWorkspace(ctx, commit.Key, s) {
			if unknown == nil {
				unknown = map[eventlog.Key]bool{}
			}
			unknown[commit.Key] = true
		}
	}
	return spans
}

func (r *reader) span(commit *eventlog.Commit) *span {
	s := &span{
		boardID: commit.Key.BoardID(), streamSeq: commit.StreamSeq, time: commit.Time,
		first: commit.First, last: commit.Seq, inAnyWorkspace: true,
	}
	before, known := r.lastSeq.Peek(commit.Key)
	r.lastSeq.Add(commit.Key, commit.Seq)
	if known && before+1 < commit.First && !commit.Purged {
		s.first = before + 1
	} else if commit.Decode() == nil {
		s.events = eventsOf(commit)
	}
	return s
}

func (r *reader) findWorkspace(ctx context.Context, key eventlog.Key, s *span) (found bool) {
	ctx, cancel := context.WithTimeout(ctx, workspaceWait)
	defer cancel()
	now, err := r.term.summary(ctx, key, s.last)
	if err == nil {
		s.workspaceID, s.inAnyWorkspace = now.State.Board().GetWorkspaceId(), false
	}
	return err == nil
}
