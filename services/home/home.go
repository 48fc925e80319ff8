// Package home tells users that their list of boards, their assigned cards or their inbox have changed, so that
// they query again. It may notify a user needlessly, but never misses one.
package home

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Notifier finds the users whom each commit concerns, and notifies their channels.
type Notifier struct {
	feed   *eventlog.Feed
	boards *boardcache.Cache
	// boardChanges are handled by Run. Finding a board's audience may need I/O, and the feed must not wait.
	boardChanges chan boardChange

	mu     sync.Mutex
	byUser map[string]map[*Channel]struct{}
	// withServerRole holds the channels of users who may see boards without being members.
	withServerRole map[*Channel]struct{}
}

// boardChange is a notice for everyone who may see a board or a workspace, or who could see it just before the
// change.
type boardChange struct {
	key        eventlog.Key
	position   api.Cursor
	notice     homeNotice
	workspaces []string
}

type homeNotice struct{ boards, cards, inbox bool }

var everything = homeNotice{boards: true, cards: true, inbox: true}

// Channel holds one subscriber's pending notice. New notices are merged into it until it is taken, so no queue is
// needed.
type Channel struct {
	notifier *Notifier
	user     *boardlogv1.User
	wake     func()

	// The notifier's mutex guards these.
	pending  homeNotice
	position api.Cursor
}

// New returns a Notifier. Register its Observe method with the Feed, after the board cache's Observe, and call Run.
func New(feed *eventlog.Feed, boards *boardcache.Cache) *Notifier {
	return &Notifier{
		feed: feed, boards: boards,
		boardChanges: make(chan boardChange, 1024), byUser: map[string]map[*Channel]struct{}{},
		withServerRole: map[*Channel]struct{}{},
	}
}

// Run notifies the audiences of changed boards and workspaces, until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	for {
		select {
		case change := <-n.boardChanges:
			n.tellAudience(ctx, change)
		case <-ctx.Done():
			return
		}
	}
}

// Reset notifies everyone, because the log has been replaced.
func (n *Notifier) Reset() { n.tellAll(api.Cursor{}) }

// InboxChanged tells a user that their inbox has changed.
func (n *Notifier) InboxChanged(userID string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for channel := range n.byUser[userID] {
		channel.tell(homeNotice{inbox: true}, channel.position)
	}
}

// InboxesChanged tells every user that their inbox may have changed.
func (n *Notifier) InboxesChanged() {
	n.mu.Lock()
	userIDs := slices.Collect(maps.Keys(n.byUser))
	n.mu.Unlock()
	for _, userID := range userIDs {
		n.InboxChanged(userID)
	}
}

// Join opens a channel, whose first notice says that everything has changed. wake is called whenever
// there is a notice to take, and must not block. Call the channel's Leave.
func (n *Notifier) Join(user *boardlogv1.User, wake func()) *Channel {
	channel, userID := &Channel{notifier: n, user: user, wake: wake}, user.GetId()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byUser[userID] == nil {
		n.byUser[userID] = map[*Channel]struct{}{}
	}
	n.byUser[userID][channel] = struct{}{}
	if (board.Caller{Role: user.GetRole()}).SeesEveryBoard() {
		n.withServerRole[channel] = struct{}{}
	}
	channel.tell(everything, api.Cursor{Seq: n.feed.Reading()})
	return channel
}

// Leave closes the channel.
func (c *Channel) Leave() {
	n, userID := c.notifier, c.user.GetId()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.withServerRole, c)
	delete(n.byUser[userID], c)
	if len(n.byUser[userID]) == 0 {
		delete(n.byUser, userID)
	}
}

// Take returns what has changed since the last Take, or nil if nothing has.
func (c *Channel) Take() *boardlogv1.HomeChange {
	c.notifier.mu.Lock()
	defer c.notifier.mu.Unlock()
	taken := c.pending
	if taken == (homeNotice{}) {
		return nil
	}
	c.pending = homeNotice{}
	return &boardlogv1.HomeChange{Boards: taken.boards, Cards: taken.cards, Notifications: taken.inbox, Position: c.position.String()}
}

func (c *Channel) tell(notice homeNotice, position api.Cursor) {
	c.pending = homeNotice{
		boards: c.pending.boards || notice.boards, cards: c.pending.cards || notice.cards, inbox: c.pending.inbox || notice.inbox,
	}
	// The zero position says that the log was replaced.
	if position.Seq > c.position.Seq || position.Seq == 0 {
		c.position = position
	}
	c.wake()
}

// Observe takes a commit from the feed.
func (n *Notifier) Observe(commit *eventlog.Commit) {
	n.mu.Lock()
	nobody := len(n.byUser) == 0
	n.mu.Unlock()
	if nobody || commit.Decode() != nil {
		return
	}
	if commit.Purged { // A purged board no longer says who its members were.
		n.tellAll(commit.Position())
		return
	}
	users, change := concerned(commit)
	n.mu.Lock()
	for userID, notice := range users {
		for channel := range n.byUser[userID] {
			channel.tell(notice, change.position)
		}
	}
	n.mu.Unlock()
	if change.notice != (homeNotice{}) {
		select {
		case n.boardChanges <- change:
		default:
			n.tellAll(change.position)
		}
	}
}

// concerned returns a notice for each user who is a member or an assignee in the commit's events. It also returns
// the notice for everyone else who may see the board.
func concerned(commit *eventlog.Commit) (map[string]homeNotice, boardChange) {
	users, change := map[string]homeNotice{}, boardChange{key: commit.Key, position: commit.Position()}
	assigned := func(userIDs []string) {
		for _, userID := range userIDs {
			notice := users[userID]
			notice.cards = true
			users[userID] = notice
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
				case *boardlogv1.Record_Item:
					assigned([]string{value.Item.GetAssigneeId()})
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

// tellAudience looks up the channels of the members, so that its cost does not grow with other users' channels.
func (n *Notifier) tellAudience(ctx context.Context, change boardChange) {
	userIDs, err := n.audienceOf(ctx, change)
	if err != nil {
		n.tellAll(change.position)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, userID := range userIDs {
		for channel := range n.byUser[userID] {
			channel.tell(change.notice, change.position)
		}
	}
	for channel := range n.withServerRole {
		channel.tell(change.notice, change.position)
	}
}

// audienceOf returns the members of the changed board or workspace, and those of each workspace that the board is
// shared with, or was shared with just before the change.
func (n *Notifier) audienceOf(ctx context.Context, change boardChange) ([]string, error) {
	view, err := n.boards.Cached(ctx, change.key)
	if err != nil {
		return nil, err
	}
	workspaceIDs := slices.Concat(change.workspaces, []string{view.State.SharedWorkspace()})
	anyone, err := access.Caller(ctx, n.boards.Cached, nil, workspaceIDs...)
	if err != nil {
		return nil, err
	}
	// A personal workspace has its user's id.
	userIDs := slices.DeleteFunc(workspaceIDs, func(id string) bool { return !board.IsPersonalWorkspace(id) })
	for _, state := range append(slices.Collect(maps.Values(anyone.Workspaces)), view.State) {
		for member := range state.WithPrefix(api.MemberKey("")) {
			userIDs = append(userIDs, api.IDOf(member.GetKey()))
		}
	}
	return userIDs, nil
}

func (n *Notifier) tellAll(position api.Cursor) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, channels := range n.byUser {
		for channel := range channels {
			channel.tell(everything, position)
		}
	}
}
