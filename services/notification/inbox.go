package notification

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/notice"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const defaultPageSize = 50

// ListNotifications implements NotificationService.
func (s *Service) ListNotifications(
	ctx context.Context, request *boardlogv1.ListNotificationsRequest,
) (*boardlogv1.ListNotificationsResponse, error) {
	below := uint64(math.MaxUint64)
	if token := request.GetPageToken(); token != "" {
		var err error
		if below, err = strconv.ParseUint(token, 10, 64); err != nil {
			return nil, refusal.New(refusal.Invalid, "pageToken must be the nextPageToken of an earlier page")
		}
	}
	user := auth.UserOf(ctx)
	inbox, err := s.inboxes.Get(ctx, user.GetId())
	if err != nil {
		return nil, err
	}
	entries, err := s.visible(ctx, user.GetId(), inbox.Value.GetEntries())
	if err != nil {
		return nil, err
	}
	response, size := new(boardlogv1.ListNotificationsResponse), cmp.Or(int(request.GetPageSize()), defaultPageSize)
	var page []*stored.InboxEntry
	for _, entry := range slices.Backward(entries) {
		if !entry.GetRead() {
			response.UnreadCount++
		}
		switch {
		case entry.GetId() >= below, entry.GetRead() && request.GetUnreadOnly():
		case len(page) < size:
			page = append(page, entry)
		default:
			response.NextPageToken = strconv.FormatUint(page[size-1].GetId(), 10)
		}
	}
	if response.Notifications, err = s.show(ctx, user, page); err != nil {
		return nil, err
	}
	return response, nil
}

// visible returns the entries whose boards the user may see now.
func (s *Service) visible(ctx context.Context, userID string, entries []*stored.InboxEntry) (kept []*stored.InboxEntry, _ error) {
	if len(entries) == 0 {
		return nil, nil
	}
	sight, err := s.currentSight(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		keeps, err := sight.keeps(ctx, userID, entry.GetBoardId())
		if err != nil {
			return nil, err
		}
		if keeps {
			kept = append(kept, entry)
		}
	}
	return kept, nil
}

// show adds the boards' texts to entries. It holds one board at a time. A board that cannot be read gives no texts.
func (s *Service) show(ctx context.Context, user *boardlogv1.User, entries []*stored.InboxEntry) ([]*boardlogv1.Notification, error) {
	shown := make([]*boardlogv1.Notification, len(entries))
	for first, entry := range entries {
		if shown[first] != nil {
			continue
		}
		view, err := access.Authorize(ctx, s.config.Boards.Current, user, entry.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
		if isUnreadable(err) || refusal.ReasonOf(err) == refusal.BoardNotFound {
			view.State = board.Empty()
		} else if err != nil {
			return nil, err
		}
		for i, other := range entries {
			if other.GetBoardId() == entry.GetBoardId() {
				shown[i] = notice.Show(other, user.GetId(), view.State)
			}
		}
	}
	return shown, nil
}

// MarkNotifications implements NotificationService.
func (s *Service) MarkNotifications(
	ctx context.Context, request *boardlogv1.MarkNotificationsRequest,
) (*boardlogv1.MarkNotificationsResponse, error) {
	named, err := namedBy(request)
	if err != nil {
		return nil, err
	}
	userID, response := auth.UserOf(ctx).GetId(), new(boardlogv1.MarkNotificationsResponse)
	_, err = s.inboxes.Update(ctx, userID, func(inbox *stored.Inbox) error {
		response.Marked = 0
		for _, entry := range inbox.GetEntries() {
			if named(entry.GetId()) && entry.GetRead() == request.GetUnread() {
				entry.Read = !request.GetUnread()
				response.Marked++
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if response.GetMarked() > 0 {
		s.announce(userID)
	}
	return response, nil
}

// namedBy returns a function that reports whether a request names an entry.
func namedBy(request *boardlogv1.MarkNotificationsRequest) (func(id uint64) bool, error) {
	texts := request.GetIds()
	if request.GetThroughId() != "" {
		texts = []string{request.GetThroughId()}
	}
	ids := make([]uint64, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = strconv.ParseUint(text, 10, 64); err != nil {
			return nil, refusal.New(refusal.Invalid, "%.80q is not the id of a notification", text)
		}
	}
	return func(id uint64) bool {
		return request.GetAll() || slices.Contains(ids, id) || request.GetThroughId() != "" && id < ids[0]
	}, nil
}
