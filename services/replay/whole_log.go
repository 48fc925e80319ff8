package replay

import (
	"context"
	"errors"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// maxRemembered bounds logReader.unreadable and logReader.seen.
	maxRemembered = 10_000
	// idleRest is how long a follower rests after commits that were all for others. It then reads the next ones
	// in one batch, so that an idle follower does not cost a read for every write on the server.
	idleRest = 50 * time.Millisecond
)

// ReplayLog implements ReplayService. It reads in batches at the client's pace.
func (s *Service) ReplayLog(
	ctx context.Context, request *boardlogv1.ReplayLogRequest,
	stream boardlogv1connect.ReplayServiceReplayLogServerStream,
) error {
	filter, err := newLogFilter(request, auth.UserOf(ctx))
	if err != nil {
		return err
	}
	position, end, err := s.logRange(ctx, request)
	if err != nil {
		return err
	}
	if err := stream.SendHeaders(); err != nil {
		return err
	}
	reader := &logReader{
		service: s, stream: stream, filter: filter, scanner: s.config.Log.Skim(position.Seq), logID: s.config.Log.ID(),
		position: position, sent: position, sentAt: time.Now(), unreadable: map[eventlog.Key]error{}, seen: map[eventlog.Key]bool{},
	}
	if request.GetFromNow() {
		if err := reader.sendHeartbeat(); err != nil {
			return err
		}
	}
	return reader.run(ctx, end)
}

// logRange returns the position that a call starts after, and where the log ends now.
func (s *Service) logRange(ctx context.Context, request *boardlogv1.ReplayLogRequest) (after api.Cursor, end uint64, err error) {
	if after, err = parseCursor("afterPosition", request.GetAfterPosition()); err != nil {
		return after, 0, err
	}
	if err := s.config.Log.CheckPosition(ctx, after); err != nil {
		return after, 0, err
	}
	if end, err = s.config.Log.End(ctx); err == nil && end > 0 && request.GetFromNow() {
		after, err = s.config.Log.PositionAt(ctx, end)
	}
	return after, end, err
}

type logReader struct {
	service *Service
	stream  boardlogv1connect.ReplayServiceReplayLogServerStream
	filter  logFilter
	scanner *eventlog.Scanner
	logID   string
	// position is how far the log has been read. sent is the position in the last frame, which was sent at sentAt.
	position, sent api.Cursor
	sentAt         time.Time
	// unreadable holds the error of each board that could not be loaded, so that it is not tried for every commit.
	unreadable map[eventlog.Key]error
	// seen holds the boards whose last commit the caller was allowed to see.
	seen map[eventlog.Key]bool
	// warned is true once the caller has been told that a board, which they may or may not see, is unreadable.
	warned bool
}

func (r *logReader) run(ctx context.Context, end uint64) error {
	for {
		readBefore, sentBefore := r.position, r.sent
		err := r.sendUpTo(ctx, end)
		switch {
		case err != nil:
			return err
		case !r.filter.GetFollow() && (r.filter.plain || r.sent == r.position):
			return nil
		case !r.filter.GetFollow():
			return r.sendHeartbeat()
		case r.position != readBefore && r.sent == sentBefore:
			select {
			case <-time.After(idleRest):
			case <-ctx.Done():
			}
		}
		if end, err = r.waitPast(ctx, end); err != nil {
			return err
		}
	}
}

func (r *logReader) sendUpTo(ctx context.Context, end uint64) error {
	clear(r.unreadable)
	for {
		commits, err := r.scanner.Next(ctx, end)
		if len(commits) == 0 {
			return err
		}
		for !r.service.config.Log.AwaitIndex(ctx, end-commits[0].StreamSeq) && ctx.Err() == nil {
			if err := r.keepAlive(); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		summaries := r.service.config.Summaries.AsOf(ctx, end)
		for _, commit := range commits {
			frame, err := r.frameOf(ctx, commit, summaries)
			if err != nil {
				return err
			}
			r.position = commit.Position()
			if frame == nil {
				err = r.keepAlive()
			} else {
				err = r.send(frame)
			}
			if err != nil {
				return err
			}
		}
	}
}

func (r *logReader) send(frame *boardlogv1.ReplayLogResponse) error {
	frame.Position = r.position.String()
	err := r.stream.Send(frame)
	r.sent, r.sentAt = r.position, time.Now()
	return err
}

func (r *logReader) sendHeartbeat() error {
	return r.send(&boardlogv1.ReplayLogResponse{Heartbeat: r.service.heartbeat()})
}

// keepAlive sends a heartbeat if one is due, while the reader waits for the index or passes over commits.
func (r *logReader) keepAlive() error {
	if r.filter.plain && !r.filter.GetFollow() || time.Since(r.sentAt) < r.service.config.Heartbeat {
		return nil
	}
	return r.sendHeartbeat()
}

// frameOf returns what the caller gets of a commit, or nil.
func (r *logReader) frameOf(
	ctx context.Context, commit *eventlog.Commit, summaries boardcache.Source,
) (*boardlogv1.ReplayLogResponse, error) {
	if !r.filter.considers(commit.Key) {
		return nil, nil
	}
	frame := &boardlogv1.ReplayLogResponse{BoardId: commit.Key.BoardID(), WorkspaceId: commit.Key.WorkspaceID()}
	admitted := false
	now, err := r.summaryOf(ctx, commit, summaries)
	if err == nil {
		admitted, err = r.admits(ctx, commit.Key, now, summaries)
	}
	if admitted {
		err = commit.Decode()
	}
	frame.Unreadable = aboutBoard(err)
	switch {
	case frame.GetUnreadable() != nil && (admitted || r.filter.seesAll):
		return frame, nil
	case frame.GetUnreadable() != nil:
		return r.warning(frame.GetUnreadable().GetReason()), nil
	case err != nil:
		return nil, err
	case !admitted, now.Purged && !commit.Purged:
		return nil, nil
	}
	if frame.Events = r.filter.events(commit, now.State); len(frame.GetEvents()) == 0 {
		return nil, nil
	}
	frame.Imported = commit.Imported()
	if frame.GetBoardId() != "" && !r.filter.plain {
		frame.WorkspaceId = now.State.Board().GetWorkspaceId()
	}
	return frame, nil
}

// admits is like logFilter.admits. A purged board has no members or workspace, so the last answer holds for it.
func (r *logReader) admits(ctx context.Context, key eventlog.Key, now boardcache.View, summaries boardcache.Source) (bool, error) {
	if now.Purged && r.seen[key] {
		return true, nil
	}
	admitted, err := r.filter.admits(ctx, key, now, summaries)
	if !admitted {
		delete(r.seen, key)
	} else if len(r.seen) < maxRemembered && !r.filter.plain {
		r.seen[key] = true
	}
	return admitted, err
}

// warning says, once, that some board cannot be read. The board's members are unknown, so it is not named.
func (r *logReader) warning(reason boardlogv1.Reason) *boardlogv1.ReplayLogResponse {
	if r.warned {
		return nil
	}
	r.warned = true
	return &boardlogv1.ReplayLogResponse{Unreadable: &boardlogv1.Refusal{Reason: reason}}
}

// summaryOf returns the present summary of a commit's board, because an old commit does not show who may see it,
// or whether its text was later redacted or purged.
func (r *logReader) summaryOf(
	ctx context.Context, commit *eventlog.Commit, summaries boardcache.Source,
) (boardcache.View, error) {
	if err := r.unreadable[commit.Key]; err != nil {
		return boardcache.View{}, err
	}
	now, err := summaries(ctx, commit.Key)
	if err == nil && now.Head.StreamSeq < commit.StreamSeq { // The feed has skipped the commit.
		now, err = r.service.config.Summaries.Current(ctx, commit.Key)
	}
	if aboutBoard(err) != nil && len(r.unreadable) < maxRemembered {
		r.unreadable[commit.Key] = err
	}
	return now, err
}

// waitPast sends heartbeats until the log has grown, and returns its new end.
func (r *logReader) waitPast(ctx context.Context, end uint64) (uint64, error) {
	service := r.service
	for {
		quiet, cancel := context.WithDeadline(ctx, r.sentAt.Add(service.config.Heartbeat))
		grown, err := service.config.Feed.Wait(quiet, end)
		cancel()
		if service.config.Log.ID() != r.logID {
			return 0, refusal.New(refusal.CursorDiverged,
				"the log was replaced; position %s comes from the old one", r.position)
		}
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return grown, err
		}
		if err := service.config.Feed.Check(); err != nil {
			return 0, err
		}
		if err := service.config.Log.CheckPosition(ctx, r.position); err != nil {
			return 0, err
		}
		if err := r.sendHeartbeat(); err != nil {
			return 0, err
		}
	}
}
