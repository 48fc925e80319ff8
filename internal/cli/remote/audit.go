package remote

import (
	"context"
	"iter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// AuditLog yields the messages of one call of ReadAuditLog. An error is the last thing that it yields.
func (c *Client) AuditLog(
	ctx context.Context, request *boardlogv1.ReadAuditLogRequest,
) iter.Seq2[*boardlogv1.ReadAuditLogResponse, error] {
	return func(yield func(*boardlogv1.ReadAuditLogResponse, error) bool) {
		stream, err := c.audit.ReadAuditLog(ctx, request)
		if err != nil {
			yield(nil, err)
			return
		}
		defer stream.Close()
		yieldEach(stream.Receive, yield)
	}
}
