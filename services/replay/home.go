package replay

import (
	"context"
	"slices"
	"sync"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// homes tells users that their boards or their assigned cards have changed. What a channel has
// not yet sent folds into one notice, so it has no queue. In doubt it tells too many, never too few.
type homes struct {
	boards *boardcache.Cache
	// boardChanges wait for the state that says whom they concern, which the feed may not stop to read.
	boardChanges chan boardChange

	mu     sync.Mutex
	byUser map[string]map[*homeChannel]struct{}
}

// boardChange concerns everyone who may see a board or a workspace, or could just before.
type boardChange struct {
	key        eventlog.Key
	position   api.Cursor
	notice     homeNotice
	workspaces []string
}

type homeNotice struct{ boards, cards bool }

var everything = homeNotice{boards: true, cards: true}

type homeChannel struct {
	turn
	// The mutex of homes guards these.
	pending  homeNotice
	position api.Cursor
}

func newHomes(boards *boardcache.Cache) *homes {
	return &homes{boards: boards, boardChanges: make(chan boardChange, 1024), byUser: map[string]map[*homeChannel]struct{}{}}
}

func (h *homes) join(owner *session) *homeChannel {
	channel, userID := new(homeChannel), owner.user.GetId()
	channel.session = owner
	channel.next = func(context.Context) (*Frame, error) { return h.take(channel), nil }
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byUser[userID] == nil {
		h.byUser[userID] = map[*homeChannel]struct{}{}
	}
	h.byUser[userID][channel] = struct{}{}
	channel.tell(everything, api.Cursor{Seq: owner.service.config.Feed.Reading()})
	return channel
}

func (h *homes) leave(channel *homeChannel) {
	channel.dropped = true
	userID := channel.session.user.GetId()
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.byUser[userID], channel); len(h.byUser[userID]) == 0 {
		delete(h.byUser, userID)
	}
}

func (h *homes) take(channel *homeChannel) *Frame {
	h.mu.Lock()
	defer h.mu.Unlock()
	notice := channel.pending
	if channel.pending = (homeNotice{}); notice == channel.pending {
		return nil
	}
	return &Frame{message: &boardlogv1.WatchResponse{
		Home: &boardlogv1.HomeChange{Boards: notice.boards, Cards: notice.cards, Position: channel.position.String()},
	}}
}

func (c *homeChannel) tell(notice homeNotice, position api.Cursor) {
	c.pending = homeNotice{boards: c.pending.boards || notice.boards, cards: c.pending.cards || notice.cards}
	// The zero position says that the log was replaced.
	if position.Seq > c.position.Seq || position.Seq == 0 {
		c.position = position
	}
	c.wake()
}

func (h *homes) observe(commit *eventlog.Commit) {
	h.mu.Lock()
	nobody := len(h.byUser) == 0
	h.mu.Unlock()
	if nobody || commit.Decode() != nil {
		return
	}
	if commit.Purged { // Who its members were went with it.
		h.tellAll(commit.Position())
		return
	}
	users, change := concerned(commit)
	h.mu.Lock()
	for userID, notice := range users {
		for channel := range h.byUser[userID] {
			channel.tell(notice, change.position)
		}
	}
	h.mu.Unlock()
	if change.notice != (homeNotice{}) {
		select {
		case h.boardChanges <- change:
		default:
			h.tellAll(change.position)
		}
	}
}

// concerned returns the users whom a commit names, and what it means for the rest of its audience.
func concerned(commit *eventlog.Commit) (map[string]homeNotice, boardChange) {
	users, change := map[string]homeNotice{}, boardChange{key: commit.Key, position: commit.Position()}
	assigned := func(userIDs []string) {
		for _, userID := range userIDs {
			users[userID] = homeNotice{boards: users[userID].boards, cards: true}
		}
	}
	for _, event := range commit.Events {
		if event.GetHousekeeping() {
			continue
		}
		assigned(event.GetCard().GetAssigneeIds())
		for _, changed := range event.GetChanges() {
			for _, record := range []*boardlogv1.Record{changed.GetBefore(), changed.GetAfter()} {
				switch value := record.GetValue().(type) {
				case *boardlogv1.Record_Card:
					assigned(value.Card.GetAssigneeIds())
				case *boardlogv1.Record_Member:
					users[api.IDOf(changed.GetKey())] = everything
				case *boardlogv1.Record_Board:
					change.notice = everything
					if value.Board.GetVisibility() == boardlogv1.Visibility_VISIBILITY_WORKSPACE {
						change.workspaces = append(change.workspaces, value.Board.GetWorkspaceId())
					}
				case *boardlogv1.Record_Workspace:
					change.notice.boards = true
				case *boardlogv1.Record_List, *boardlogv1.Record_Label, *boardlogv1.Record_Field:
					change.notice.cards = change.notice.cards || changed.GetBefore() != nil
				}
			}
		}
	}
	return users, change
}

func (h *homes) tellAudience(ctx context.Context, change boardChange) {
	view, err := h.boards.Cached(ctx, change.key)
	if err != nil {
		h.tellAll(change.position)
		return
	}
	workspaceIDs := append(change.workspaces, view.State.SharedWorkspace()) //nolint:gocritic // The change is used up here.
	anyone, err := access.Caller(ctx, h.boards.Cached, nil, workspaceIDs...)
	h.tellWhere(change.notice, change.position, func(user *boardlogv1.User) bool {
		caller := board.Caller{ID: user.GetId(), Role: user.GetRole(), Workspaces: anyone.Workspaces}
		return err != nil || caller.RoleOn(view.State) > 0 ||
			slices.ContainsFunc(change.workspaces, func(id string) bool { return caller.RoleInWorkspace(id) > 0 })
	})
}

func (h *homes) tellAll(position api.Cursor) {
	h.tellWhere(everything, position, func(*boardlogv1.User) bool { return true })
}

func (h *homes) tellWhere(notice homeNotice, position api.Cursor, concerns func(*boardlogv1.User) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, channels := range h.byUser {
		for channel := range channels {
			if concerns(channel.session.user) {
				channel.tell(notice, position)
			}
		}
	}
}
