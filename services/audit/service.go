// Package audit serves AuditService. A workspace's admin gets only the entries that concern the workspace, and
// none that was recorded after they lost that role.
package audit

import (
	"cmp"
	"context"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/server/tenancy"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/services/users"
)

// pollInterval is how often a following stream looks for new entries.
const pollInterval = 250 * time.Millisecond

// Service implements AuditService.
type Service struct {
	Log   *auditlog.Log
	Walls tenancy.Walls
	Users *users.Directory
	// Heartbeat is how long a stream may be silent. Zero means the default.
	Heartbeat time.Duration
}

// reading is one call of ReadAuditLog.
type reading struct {
	Service
	request *boardlogv1.ReadAuditLogRequest
	send    func(*boardlogv1.ReadAuditLogResponse) error
	// seq is how far the log has been read.
	seq uint64
	// sentAt is zero before the first message.
	sentAt time.Time
}

// ReadAuditLog implements AuditService.
func (s Service) ReadAuditLog(
	ctx context.Context, request *boardlogv1.ReadAuditLogRequest, stream boardlogv1connect.AuditServiceReadAuditLogServerStream,
) error {
	if err := checkRange(request); err != nil {
		return err
	}
	r := &reading{Service: s, request: request, send: stream.Send, seq: request.GetAfterSeq()}
	for {
		if err := r.catchUp(ctx); err != nil || !request.GetFollow() {
			return err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *reading) heartbeatDue() bool {
	return time.Since(r.sentAt) >= cmp.Or(r.Heartbeat, defaults.Heartbeat)
}

// catchUp sends the entries up to the present end of the log. It checks access after it has read where that is.
func (r *reading) catchUp(ctx context.Context) error {
	end, err := r.Log.End(ctx)
	if err != nil || end == r.seq && !r.heartbeatDue() {
		return err
	}
	visible, err := r.viewOf(ctx, r.request.GetWorkspaceId())
	if err != nil {
		return err
	}
	if r.seq > end {
		return refusal.New(refusal.CursorAhead, "the audit log ends before entry %d; it may have been restored from a backup", r.seq)
	}
	for more := true; more; more = r.seq < end {
		response, err := r.nextPage(ctx, visible, end)
		if err != nil {
			return err
		}
		r.seq = response.GetSeq()
		last := r.seq == end && !r.request.GetFollow()
		if len(response.GetEntries()) > 0 || response.GetLost() > 0 || last || r.heartbeatDue() {
			r.sentAt = time.Now()
			if err := r.send(response); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reading) nextPage(ctx context.Context, visible view, end uint64) (*boardlogv1.ReadAuditLogResponse, error) {
	if r.seq == end {
		return &boardlogv1.ReadAuditLogResponse{Seq: end}, nil
	}
	page, err := r.Log.Read(ctx, r.seq, end)
	if err != nil {
		return nil, err
	}
	response := &boardlogv1.ReadAuditLogResponse{Seq: page.Seq, Lost: page.Lost}
	for _, entry := range page.Entries {
		shown, err := visible.show(ctx, entry)
		if err != nil {
			return nil, err
		}
		if shown && matches(r.request, entry) {
			response.Entries = append(response.Entries, entry)
		}
	}
	return response, nil
}
