package replay

import (
	"cmp"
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

// maxUnreadable bounds logReader.unreadable.
const maxUnreadable = 10_000

// ReplayLog implements ReplayService. It reads in batches at the client's pace.
func (s *Service) ReplayLog(
	ctx context.Context, request *boardlogv1.ReplayLogRequest,
	stream boardlogv1connect.ReplayServiceReplayLogServerStream,
) error {
	if err := auth.RequireAuditor(ctx); err != nil {
		return err
	}
	position, err := parseCursor("afterPosition", request.GetAfterPosition())
	if err != nil {
		return err
	}
	if err := s.config.Log.CheckPosition(ctx, position); err != nil {
		return err
	}
	end, err := s.config.Log.End(ctx)
	if err != nil {
		return err
	}
	if err := stream.SendHeaders(); err != nil {
		return err
	}
	reader := &logReader{
		service: s, stream: stream, scanner: s.config.Log.Scan(position.Seq), position: position,
		logID: s.config.Log.ID(), follows: request.GetFollow(), unreadable: map[eventlog.Key]error{},
	}
	for {
		if err := reader.sendUpTo(ctx, end); err != nil || !request.GetFollow() {
			return err
		}
		if end, err = reader.waitPast(ctx, end); err != nil {
			return err
		}
	}
}

type logReader struct {
	service  *Service
	stream   boardlogv1connect.ReplayServiceReplayLogServerStream
	scanner  *eventlog.Scanner
	position api.Cursor
	logID    string
	follows  bool
	// unreadable holds the error of each board that could not be loaded, so that it is not tried for every commit.
	unreadable map[eventlog.Key]error
}

func (r *logReader) sendUpTo(ctx context.Context, end uint64) error {
	clear(r.unreadable)
	for {
		commits, err := r.scanner.Next(ctx, end)
		if len(commits) == 0 {
			return err
		}
		if err := r.awaitIndex(ctx, end-commits[0].StreamSeq); err != nil {
			return err
		}
		summaries := r.service.config.Summaries.AsOf(ctx, end)
		for _, commit := range commits {
			if err := r.send(ctx, commit, summaries); err != nil {
				return err
			}
		}
	}
}

// awaitIndex waits while the board index fills, and sends heartbeats meanwhile if the client follows the log.
func (r *logReader) awaitIndex(ctx context.Context, commits uint64) error {
	for quietSince := time.Now(); !r.service.config.Log.AwaitIndex(ctx, commits) && ctx.Err() == nil; {
		if r.follows && time.Since(quietSince) >= r.service.config.Heartbeat {
			if err := r.sendHeartbeat(); err != nil {
				return err
			}
			quietSince = time.Now()
		}
	}
	return ctx.Err()
}

func (r *logReader) sendHeartbeat() error {
	return r.stream.Send(&boardlogv1.ReplayLogResponse{Position: r.position.String(), Heartbeat: r.service.heartbeat()})
}

// summaryOf returns the present summary of a commit's board, because an old commit does not show whether its text was
// later redacted or purged.
func (r *logReader) summaryOf(
	ctx context.Context, commit *eventlog.Commit, summaries boardcache.Source,
) (boardcache.View, error) {
	if err := cmp.Or(commit.Err, r.unreadable[commit.Key]); err != nil {
		return boardcache.View{}, err
	}
	now, err := summaries(ctx, commit.Key)
	if err == nil && now.Head.StreamSeq < commit.StreamSeq { // The feed has skipped the commit.
		now, err = r.service.config.Summaries.Current(ctx, commit.Key)
	}
	if aboutBoard(err) != nil && len(r.unreadable) < maxUnreadable {
		r.unreadable[commit.Key] = err
	}
	return now, err
}

func (r *logReader) send(ctx context.Context, commit *eventlog.Commit, summaries boardcache.Source) error {
	now, err := r.summaryOf(ctx, commit, summaries)
	r.position = commit.Position()
	frame := &boardlogv1.ReplayLogResponse{
		BoardId: commit.Key.BoardID(), WorkspaceId: commit.Key.WorkspaceID(), Position: r.position.String(),
		Unreadable: aboutBoard(err),
	}
	switch {
	case frame.GetUnreadable() != nil:
	case err != nil:
		return err
	case now.Purged && !commit.Purged:
		return nil
	default:
		frame.Events = now.State.BlankAll(commit.Events)
	}
	return r.stream.Send(frame)
}

// waitPast sends heartbeats until the log has grown, and returns its new end.
func (r *logReader) waitPast(ctx context.Context, end uint64) (uint64, error) {
	service := r.service
	for {
		quiet, cancel := context.WithTimeout(ctx, service.config.Heartbeat)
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
