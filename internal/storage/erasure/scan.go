package erasure

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// spanCommits is the length of a span. The scan reads each span forwards, and takes the spans from newest to oldest.
const spanCommits = 16_000

// span is a range of stream sequences. It excludes after, and includes until.
type span struct{ after, until uint64 }

// scan reads the log once, up to the feed's position, and checks each erasure that it finds. It starts at the
// end of the log, because an erasure that a crash interrupted is most likely there. A span that cannot be read
// is tried again after the others.
func (s *Sweeper) scan(ctx context.Context) {
	var spans []span
	for until := s.feed.Reading(); until > 0; until -= min(until, spanCommits) {
		spans = append(spans, span{until - min(until, spanCommits), until})
	}
	for warned := false; ; {
		var unread []span
		for _, next := range spans {
			rest, err := s.scanSpan(ctx, next)
			if ctx.Err() != nil || len(s.rescan) > 0 {
				return
			}
			if err == nil {
				continue
			}
			unread = append(unread, rest)
			if !warned {
				s.config.Logger.WarnContext(ctx, "could not read the log for unfinished erasures, and will try again", "error", err)
				warned = true
			}
		}
		if len(unread) == 0 || !sleep(ctx, s.config.Delay) {
			return
		}
		spans = unread
	}
}

// scanSpan checks the erasures in one span. If a read fails, it returns the unread part of the span.
func (s *Sweeper) scanSpan(ctx context.Context, rest span) (_ span, err error) {
	var pace pacer
	erased := map[eventlog.Key]bool{}
	for err == nil && rest.after < rest.until {
		started := time.Now()
		var commits []*eventlog.Commit
		commits, rest.after, err = s.log.Unchecked(ctx, rest.after, rest.until)
		for _, commit := range commits {
			if s.learn(commit) {
				erased[commit.Key] = true
			}
		}
		pace.rest(ctx, started)
	}
	s.checkAll(ctx, slices.Collect(maps.Keys(erased)))
	return rest, err
}
