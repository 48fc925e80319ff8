package notification

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

// watchSubject is where a node tells the consumers' node that a board's watches have changed.
const watchSubject = "boardlog.notifications.watch"

// anyID stands for every board or user in a key of the watches.
const anyID = "*"

func watchKey(boardID, userID string) string { return boardID + "." + userID }

func splitWatchKey(key string) (boardID, userID string) {
	boardID, userID, _ = strings.Cut(key, ".")
	return boardID, userID
}

// SetWatch implements NotificationService. Stopping needs no access, so that a user who has left a board can do it.
func (s *Service) SetWatch(ctx context.Context, request *boardlogv1.SetWatchRequest) (*boardlogv1.SetWatchResponse, error) {
	user, boardID, cardID := auth.UserOf(ctx), request.GetBoardId(), request.GetCardId()
	if request.GetStop() {
		return new(boardlogv1.SetWatchResponse), s.stopWatch(ctx, user.GetId(), boardID, cardID)
	}
	view, err := access.Authorize(ctx, s.config.Boards.Current, user, boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	if cardID != "" && view.State.Get(api.CardKey(cardID)) == nil {
		return nil, refusal.New(refusal.NotFound, "board %q has no card with the id %q", boardID, cardID)
	}
	return new(boardlogv1.SetWatchResponse), s.startWatch(ctx, user.GetId(), boardID, cardID, view.Head.Seq)
}

func (s *Service) startWatch(ctx context.Context, userID, boardID, cardID string, afterSeq uint64) error {
	_, err := s.watches.Update(ctx, watchKey(boardID, userID), func(watches *stored.BoardWatches) error {
		if len(watches.GetAfterSeq()) == 0 {
			watches.AfterSeq = map[string]uint64{cardID: afterSeq}
			boards, err := s.watches.Keys(ctx, watchKey(anyID, userID))
			if err != nil {
				return err
			}
			return limits.WatchedBoards.Check(len(boards) + 1)
		}
		if _, watched := watches.GetAfterSeq()[cardID]; !watched {
			watches.AfterSeq[cardID] = afterSeq
		}
		return limits.WatchedCards.Check(len(watches.GetAfterSeq()))
	})
	if err != nil {
		return err
	}
	return s.reportWatches(ctx, boardID)
}

func (s *Service) stopWatch(ctx context.Context, userID, boardID, cardID string) error {
	left, err := s.watches.Update(ctx, watchKey(boardID, userID), func(watches *stored.BoardWatches) error {
		delete(watches.GetAfterSeq(), cardID)
		return nil
	})
	if err == nil && len(left.Value.GetAfterSeq()) == 0 {
		err = s.watches.DeleteAt(ctx, left.Key, left.Revision)
	}
	if err != nil {
		return err
	}
	return s.reportWatches(ctx, boardID)
}

// reportWatches returns once the consumers' node knows that a board's watches have changed, so that the change
// holds for the very next event. If no node runs the consumers, the next one to do so reads all watches anyway.
func (s *Service) reportWatches(ctx context.Context, boardID string) error {
	bounded, cancel := natsconn.Bound(ctx, natsconn.Timeout)
	defer cancel()
	_, err := s.client().RequestWithContext(bounded, s.config.Conn.Subject(watchSubject), []byte(boardID))
	if err == nil || errors.Is(err, nats.ErrNoResponders) {
		return nil
	}
	return natsconn.Unavailable(ctx, err)
}

// ListWatches implements NotificationService.
func (s *Service) ListWatches(ctx context.Context, request *boardlogv1.ListWatchesRequest) (*boardlogv1.ListWatchesResponse, error) {
	userID, wanted := auth.UserOf(ctx).GetId(), anyID
	if request.GetBoardId() != "" {
		wanted = request.GetBoardId()
	}
	sight, err := s.currentSight(ctx)
	if err != nil {
		return nil, err
	}
	response := new(boardlogv1.ListWatchesResponse)
	for entry, err := range s.watches.All(ctx, watchKey(wanted, userID)) {
		if err != nil {
			return nil, err
		}
		boardID, _ := splitWatchKey(entry.Key)
		if keeps, err := sight.keeps(ctx, userID, boardID); err != nil {
			return nil, err
		} else if !keeps {
			continue
		}
		for _, cardID := range slices.Sorted(maps.Keys(entry.Value.GetAfterSeq())) {
			response.Watches = append(response.Watches, &boardlogv1.WatchTarget{BoardId: boardID, CardId: cardID})
		}
	}
	return response, nil
}

// followCard moves the watches of a card that has left for another board. A user who has no room for another
// watch there loses this one.
func (s *Service) followCard(ctx context.Context, boardID string, movedOut *boardlogv1.Event, userIDs []string) error {
	cardID, to := movedOut.GetCard().GetId(), movedOut.GetOtherHalf()
	for _, userID := range userIDs {
		if err := s.startWatch(ctx, userID, to.GetBoardId(), cardID, to.GetSeq()); err != nil && refusal.ReasonOf(err) != refusal.Full {
			return err
		}
		if err := s.stopWatch(ctx, userID, boardID, cardID); err != nil {
			return err
		}
	}
	return nil
}
