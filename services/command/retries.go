package command

import (
	"context"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
)

// searchBytes is the approximate memory needed to search the log for one request. It allows for one large commit,
// both encoded and decoded.
const searchBytes = 4 << 20

func (p *pendingWrite) request() dedup.Request {
	return dedup.Request{Key: p.key, ActorID: p.user.GetId(), ID: p.requestID, Since: p.since}
}

// searchOldHistory looks for a write's request in the log, if its since cursor is older than the board's index of
// requests. It runs before the write is queued, so that this slow read does not delay other writes. It moves since
// past the history that it has searched. The attempt that decides the write then checks the rest.
func (w *Writer) searchOldHistory(ctx context.Context, write *pendingWrite) error {
	if write.since == nil {
		return nil
	}
	defer w.boards.BeginWrite(write.key)()
	for write.original == nil {
		view, err := w.boards.Cached(ctx, write.key)
		if err != nil || view.Purged {
			return err
		}
		if old, err := dedup.MaySearchLog(ctx, w.boards, view.Head, write.request()); !old {
			return err
		}
		if write.original, err = w.searchWithinBudget(ctx, view, write.request()); err != nil {
			return err
		}
		write.since = &api.Cursor{Seq: view.Head.Seq}
	}
	write.bytes += sizeOf(write.original.Events)
	return nil
}

func (w *Writer) searchWithinBudget(
	ctx context.Context, view boardcache.View, request dedup.Request,
) (*dedup.Applied, error) {
	ctx, release, err := w.boards.Reserve(ctx, searchBytes)
	defer release()
	if err != nil {
		return nil, err
	}
	return w.findRequest(ctx, view, request)
}

// findOriginal returns the request of which a write is a retry, or nil if the history up to view has none.
func (w *Writer) findOriginal(ctx context.Context, view boardcache.View, write *pendingWrite) (*dedup.Applied, error) {
	if write.original != nil && !view.Purged {
		return write.original, nil
	}
	return w.findRequest(ctx, view, write.request())
}

// findRequest looks for an already applied request in the board's history up to view. It returns nil if there is none.
func (w *Writer) findRequest(
	ctx context.Context, view boardcache.View, request dedup.Request,
) (*dedup.Applied, error) {
	if view.Purged {
		return nil, nil
	}
	return dedup.Find(ctx, w.log, w.boards, view.Head, request)
}
