package subscriptions

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/webhook"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	pageSize       = 100
	listedFailures = 20
)

func (h *host) get(ctx context.Context, request *boardlogv1.GetSubscriptionRequest) (*boardlogv1.GetSubscriptionResponse, error) {
	sub, err := h.visible(ctx, request.GetSubscriptionId())
	if err != nil {
		return nil, err
	}
	if err := h.term.Sync(ctx); err != nil {
		return nil, err
	}
	described, err := h.describe(ctx, sub)
	return &boardlogv1.GetSubscriptionResponse{Subscription: described}, err
}

func (h *host) list(ctx context.Context, request *boardlogv1.ListSubscriptionsRequest) (_ *boardlogv1.ListSubscriptionsResponse, err error) {
	user, workspaceID, boardID := auth.UserOf(ctx), request.GetWorkspaceId(), request.GetBoardId()
	isAdmin := false
	if workspaceID != "" || boardID != "" {
		if isAdmin, err = h.administers(ctx, workspaceID, boardID); err != nil {
			return nil, err
		}
	}
	if err := h.checkUndamaged(ctx, h.damaged...); err != nil {
		return nil, err
	}
	if err := h.term.Sync(ctx); err != nil {
		return nil, err
	}
	response := new(boardlogv1.ListSubscriptionsResponse)
	for _, sub := range h.all() {
		settings := sub.settings()
		switch {
		case sub.id <= request.GetPageToken(),
			workspaceID != "" && workspaceID != sub.current.Load().GetCountedWorkspaceId(),
			boardID != "" && boardID != settings.GetBoardId(),
			!controls(user, settings) && (!isAdmin || !inScope(user, settings)):
			continue
		}
		if reached, err := h.inWorkspaceScope(ctx, settings); err != nil {
			return nil, err
		} else if !reached {
			continue
		}
		if len(response.GetSubscriptions()) == pageSize {
			response.NextPageToken = response.GetSubscriptions()[pageSize-1].GetId()
			return response, nil
		}
		described, err := h.describe(ctx, sub)
		if err != nil {
			return nil, err
		}
		response.Subscriptions = append(response.Subscriptions, described)
	}
	return response, nil
}

// describe returns a subscription with its state and lag, as the caller may see it.
func (h *host) describe(ctx context.Context, sub *subscription) (*boardlogv1.Subscription, error) {
	now, status := sub.current.Load(), sub.consumer.Status()
	described := proto.CloneOf(now.GetSubscription())
	behind, err := h.seenByOwner(ctx, described, status.Behind)
	if err != nil {
		return nil, err
	}
	lag, doneUpTo := &boardlogv1.SubscriptionLag{Boards: uint32(len(behind)), UnreadCommits: status.Unread}, status.ReadUpTo
	for _, board := range behind {
		lag.Events, lag.Seconds = lag.GetEvents()+board.Events, max(lag.GetSeconds(), time.Since(board.Since).Seconds())
		doneUpTo = min(doneUpTo, max(board.SinceStreamSeq, 1)-1)
	}
	described.Position = "0"
	if doneUpTo > 0 {
		position, err := h.config.Log.PositionAt(ctx, doneUpTo)
		if err != nil {
			return nil, err
		}
		described.Position = position.String()
	}
	described.Lag, described.Failures = lag, failuresOf(sub.id, behind)
	described.State, described.StateReason = stateOf(now, h.term.OutboundPaused(), described.GetFailures())
	if !controls(auth.UserOf(ctx), described) {
		withoutSecrets(described)
	} else if warning := sub.warning.Load(); warning != nil && described.GetStateReason() == "" {
		described.StateReason = *warning
	}
	if hook := described.GetWebhook(); hook != nil && !mayKnowURL(auth.UserOf(ctx), described) {
		hook.Url = webhook.Origin(hook.GetUrl())
	}
	return described, nil
}

// withoutSecrets removes what only the owner may see. The failures name boards that an admin may have no role on.
func withoutSecrets(described *boardlogv1.Subscription) {
	described.Failures, described.Condition = nil, ""
	if described.GetState() == boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_FAILING {
		described.StateReason = "some deliveries have failed"
	}
}

// seenByOwner leaves out the boards whose events would not be delivered now, so that lag says nothing about them. A
// board that cannot be read stays, but without its id unless the owner may know it.
func (h *host) seenByOwner(
	ctx context.Context, settings *boardlogv1.Subscription, behind []consumer.BoardStatus,
) (seen []consumer.BoardStatus, _ error) {
	if len(behind) == 0 {
		return nil, nil
	}
	owner, err := h.config.Users.Resolve(ctx, settings.GetOwnerId())
	if err != nil {
		return nil, err
	}
	for _, board := range behind {
		sees := false
		summary, err := h.config.Summaries.Cached(ctx, eventlog.Board(board.BoardID))
		if err == nil && (settings.GetBoardId() != "" || settings.GetWorkspaceId() == summary.State.Board().GetWorkspaceId()) {
			sees, err = h.sees(ctx, owner.GetUser(), summary.State)
		}
		if sees && board.CountedUpTo > 0 {
			board.Events += max(summary.Head.Seq, board.CountedUpTo) - board.CountedUpTo
		}
		if err != nil && settings.GetBoardId() == "" && !auth.IsOperator(owner.GetUser()) {
			board = anonymous(board)
		}
		if sees && board.Events > 0 || err != nil {
			seen = append(seen, board)
		}
	}
	return seen, ctx.Err()
}

func anonymous(board consumer.BoardStatus) consumer.BoardStatus {
	board.BoardID, board.Events = "", 0
	if failure := board.Failure; failure != nil {
		board.Failure = &consumer.Failure{
			Attempts: failure.Attempts, Since: failure.Since, RetryAt: failure.RetryAt,
			Err: refusal.New(refusal.Unavailable, "the server cannot read a board, which may be in this workspace"),
		}
	}
	return board
}

func failuresOf(subscriptionID string, behind []consumer.BoardStatus) (failures []*boardlogv1.FailedDelivery) {
	behind = slices.DeleteFunc(slices.Clone(behind), func(board consumer.BoardStatus) bool { return board.Failure == nil })
	slices.SortFunc(behind, func(a, b consumer.BoardStatus) int { return a.Failure.Since.Compare(b.Failure.Since) })
	for _, board := range behind[:min(len(behind), listedFailures)] {
		failure := &boardlogv1.FailedDelivery{
			BoardId: board.BoardID, Seq: board.Failure.Cursor.Seq, Attempts: uint32(board.Failure.Attempts),
			Error: refusal.Of(board.Failure.Err).Message, RetryAt: timestamppb.New(board.Failure.RetryAt),
		}
		if failed, ok := errors.AsType[receiverError](board.Failure.Err); ok {
			failure.Error = failed.Error()
		}
		if board.Failure.Cursor.Tag != "" {
			failure.DeliveryId = deliveryID(subscriptionID, board.BoardID, board.Failure.Cursor)
		}
		failures = append(failures, failure)
	}
	return failures
}

func stateOf(now *version, outboundPaused bool, failures []*boardlogv1.FailedDelivery) (boardlogv1.SubscriptionState, string) {
	switch {
	case now.GetPausedBecause() != "":
		return boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_PAUSED, now.GetPausedBecause()
	case outboundPaused && now.GetSubscription().GetWebhook() != nil:
		return boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_OUTBOUND_PAUSED, outboundPausedReason
	case len(failures) > 0:
		return boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_FAILING, failures[0].GetError()
	}
	return boardlogv1.SubscriptionState_SUBSCRIPTION_STATE_ACTIVE, ""
}
