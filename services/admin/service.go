// Package admin lets operators see disk use, and inspect, rebuild and verify the projections. The projections' status
// and the operators' requests are kept in the shared document store. So every node gives the same answers about
// them, whichever node does the work.
package admin

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/projections/runner"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/usage"
)

// Service implements AdminService.
type Service struct {
	Runner *runner.Runner
	Usage  *usage.Meter
	Audit  *auditlog.Log
}

// ListProjections says how far each projection has got.
func (s Service) ListProjections(
	ctx context.Context, _ *boardlogv1.ListProjectionsRequest,
) (*boardlogv1.ListProjectionsResponse, error) {
	if err := auth.RequireAuditor(ctx); err != nil {
		return nil, err
	}
	all, err := s.Runner.Status(ctx)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ListProjectionsResponse{Projections: all}, nil
}

// Rebuild starts or joins rebuilds, and streams their progress.
func (s Service) Rebuild(
	ctx context.Context, request *boardlogv1.RebuildRequest, stream boardlogv1connect.AdminServiceRebuildServerStream,
) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	return s.Runner.Rebuild(ctx, request, s.recording(ctx, auditlog.RebuildStarted, request.GetBoardId(), stream.Send))
}

// recording returns send, with an audit entry before the first progress of each projection. So a refused request
// leaves no entry.
func (s Service) recording(
	ctx context.Context, action, boardID string, send func(*boardlogv1.RebuildResponse) error,
) func(*boardlogv1.RebuildResponse) error {
	recorded := map[string]bool{}
	return func(progress *boardlogv1.RebuildResponse) error {
		if name := progress.GetProjection(); !recorded[name] {
			recorded[name] = true
			if err := s.record(ctx, action, name, boardID); err != nil {
				return err
			}
		}
		return send(progress)
	}
}

func (s Service) record(ctx context.Context, action, projection, boardID string) error {
	// The documents are on another disk, so a full log must not stop their repair.
	return auth.Record(natsconn.Essential(ctx), s.Audit, &boardlogv1.AuditEntry{
		Action: action, BoardId: boardID, Details: map[string]string{"projection": projection},
	})
}

// CancelRebuild cancels running rebuilds.
func (s Service) CancelRebuild(
	ctx context.Context, request *boardlogv1.CancelRebuildRequest,
) (*boardlogv1.CancelRebuildResponse, error) {
	if err := auth.RequireOperator(ctx); err != nil {
		return nil, err
	}
	cancelled, err := s.Runner.Cancel(ctx, request.GetProjection())
	if err != nil {
		return nil, err
	}
	for _, projection := range cancelled {
		if err := s.record(ctx, auditlog.RebuildCancelled, projection, ""); err != nil {
			return nil, err
		}
	}
	return &boardlogv1.CancelRebuildResponse{Projections: cancelled}, nil
}

// Revert goes back to the previous generation, and streams its progress.
func (s Service) Revert(
	ctx context.Context, request *boardlogv1.RevertRequest, stream boardlogv1connect.AdminServiceRevertServerStream,
) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	send := func(progress *boardlogv1.RebuildResponse) error {
		return stream.Send(&boardlogv1.RevertResponse{Progress: progress})
	}
	return s.Runner.Revert(ctx, request.GetProjection(), s.recording(ctx, auditlog.RebuildReverted, "", send))
}

// RetryParked projects parked boards again.
func (s Service) RetryParked(
	ctx context.Context, request *boardlogv1.RetryParkedRequest,
) (*boardlogv1.RetryParkedResponse, error) {
	if err := auth.RequireOperator(ctx); err != nil {
		return nil, err
	}
	retries, err := s.Runner.RetryParked(ctx, request)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.RetryParkedResponse{Retries: retries}, nil
}

// Verify compares the log with all that is made from it, and streams what it finds.
func (s Service) Verify(
	ctx context.Context, request *boardlogv1.VerifyRequest, stream boardlogv1connect.AdminServiceVerifyServerStream,
) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	return s.Runner.Verify(ctx, request, stream.Send)
}

// GetUsage says what takes the disk space.
func (s Service) GetUsage(
	ctx context.Context, request *boardlogv1.GetUsageRequest,
) (*boardlogv1.GetUsageResponse, error) {
	if err := auth.RequireOperator(ctx); err != nil {
		return nil, err
	}
	return s.Usage.Report(ctx, request)
}
