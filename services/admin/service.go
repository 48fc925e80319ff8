// Package admin lets operators see and rebuild the projections. What it reads and asks for lies
// in the store, so every node gives the same answers, whichever of them does the work.
package admin

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/services/auth"
)

// Service implements AdminService.
type Service struct {
	Runner *projections.Runner
}

// ListProjections says how far each projection has got.
func (s Service) ListProjections(ctx context.Context, _ *boardlogv1.ListProjectionsRequest) (*boardlogv1.ListProjectionsResponse, error) {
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
func (s Service) Rebuild(ctx context.Context, request *boardlogv1.RebuildRequest, stream boardlogv1connect.AdminServiceRebuildServerStream) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	return s.Runner.Rebuild(ctx, request.GetProjection(), stream.Send)
}
