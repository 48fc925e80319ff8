package services

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/usage"
)

// maxUsageLimit is the highest limit that GetUsageRequest allows.
const maxUsageLimit = 1000

func (s *Server) newUsageMeter() *usage.Meter {
	stores := []usage.Store{
		{Name: "log", Bytes: s.log.LogBytes},
		{Name: "snapshots", Bytes: s.log.SnapshotBytes},
		{Name: "heads", Bytes: s.log.HeadBytes},
		{Name: "accounts", Bytes: s.accounts.Bytes},
		{Name: "audit", Bytes: s.audit.Bytes},
		{Name: "state", Bytes: s.state.Bytes},
		{Name: "index", Bytes: s.indexer.UsedBytes},
	}
	if s.blobs != nil {
		stores = append(stores, usage.Store{Name: "files", Bytes: s.files.Bytes})
	}
	if database, ok := s.store.(store.OnDisk); ok {
		stores = append(stores, usage.Store{Name: "mongodb", Bytes: database.DiskBytes})
	}
	return usage.New(usage.Config{Stores: stores, Sizes: s.indexer.Sizes, Find: s.runner.Find, FileBytes: s.files.BoardBytes})
}

// serveUsageMetrics gives operators the sizes of the largest workspaces and boards, in Prometheus's format.
func (s *Server) serveUsageMetrics(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	if err := auth.RequireOperator(ctx); err != nil {
		return err
	}
	if len(auth.UserOf(ctx).GetTokenScope().GetBoardIds()) > 0 {
		return refusal.New(refusal.Forbidden, "this token is limited to some boards, and these metrics cover all")
	}
	limit, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("limit"), "0"), 10, 32)
	if err != nil || limit > maxUsageLimit {
		return refusal.New(refusal.Invalid, "limit must be a number up to %d", maxUsageLimit)
	}
	report, err := s.usage.Report(ctx, &boardlogv1.GetUsageRequest{Limit: uint32(limit)})
	if err != nil {
		return err
	}
	promhttp.HandlerFor(usage.MetricsOf(report), promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
