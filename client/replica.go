package client

import (
	"cmp"
	"context"
	"sync"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// FollowOptions changes how a board is followed. The zero value loads it from the server.
type FollowOptions struct {
	// Saved is a copy from [Board.Save]. The replica shows it at once, and fetches only the events after it.
	Saved *boardlogv1.GetBoardResponse
	// Presence makes the replica also track who is on the board.
	Presence bool
}

// Replica is a live copy of one board. After a reset it reloads the board automatically, and shows the old copy
// until the new one is fully loaded.
type Replica struct {
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	// visits holds the latest presence update that has not been sent yet.
	visits chan *boardlogv1.SetPresenceRequest

	mu       changes
	board    *Board
	status   Status
	presence *boardlogv1.Presence
	role     boardlogv1.Role
}

// Follow starts a replica, and returns without waiting for the network. The replica runs until ctx ends, Close
// is called, or the server refuses it permanently. Its state is then [Stopped], and its last copy of the board
// can still be read.
func (c *Client) Follow(ctx context.Context, boardID string, options FollowOptions) (*Replica, error) {
	copied, err := newMirror(boardID, options.Saved)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	r := &Replica{stop: stop, board: copied.board, status: Status{Transport: max(c.config.Transport, Connect)}}
	r.visits = make(chan *boardlogv1.SetPresenceRequest, 1)
	following := link{
		client: c, onStatus: r.setStatus,
		topic: func() topic { return topic{boardID: boardID, after: copied.after(), presence: options.Presence} },
		apply: func(next *frame) error {
			err := copied.apply(next)
			r.show(copied.board, next.GetPresence(), next.GetRole())
			return err
		},
	}
	r.running.Go(func() { stop(following.run(ctx)) })
	r.running.Go(func() { c.keepPresence(ctx, r.visits) })
	return r, nil
}

// Board returns the latest copy of the board. The copy is empty until the board has been loaded.
func (r *Replica) Board() *Board {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.board
}

// Status returns the status of the connection. If the state is [Stopped], the Err field says why.
func (r *Replica) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// Presence returns who is on the board. It is nil without [FollowOptions].Presence, and while
// there is no connection.
func (r *Replica) Presence() *boardlogv1.Presence {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.presence
}

// Role returns the user's role on the board, whether it comes from the board, its workspace or the server. It is
// ROLE_UNSPECIFIED until the server has said, and once the user has lost access.
func (r *Replica) Role() boardlogv1.Role {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.role
}

// Changed returns a channel that is closed when the board, status, role or presence next changes. Call
// Changed before reading them, so that no change is missed.
func (r *Replica) Changed() <-chan struct{} { return r.mu.changed.Next() }

// Wait blocks until the replica is [Live] and has reached cursor, and returns the board. The cursor may be
// empty, or come from the response to an edit, for example. If the replica stops first, Wait returns the
// reason.
func (r *Replica) Wait(ctx context.Context, cursor string) (*Board, error) {
	wanted, err := api.ParseCursor(cursor)
	if err != nil {
		return nil, err
	}
	var reached *Board
	err = r.mu.await(ctx, func() (bool, error) {
		if r.status.State == Stopped {
			return false, r.status.Err
		}
		if r.status.State == Live && r.board.cursor.Seq >= wanted.Seq {
			reached = r.board
		}
		return reached != nil, nil
	})
	return reached, err
}

// Close stops the replica, and waits for its goroutines to finish.
func (r *Replica) Close() {
	r.stop(ErrClosed)
	r.running.Wait()
}

func (r *Replica) show(board *Board, presence *boardlogv1.Presence, role boardlogv1.Role) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if presence != nil {
		r.presence = presence
	}
	role = cmp.Or(role, r.role)
	if board != r.board || presence != nil || role != r.role {
		r.board, r.role = board, role
		r.mu.changed.Notify()
	}
}

func (r *Replica) setStatus(status Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = status
	if status.Err != nil {
		r.presence = nil
	}
	if api.RefusalOf(status.Err).GetReason() == boardlogv1.Reason_REASON_BOARD_NOT_FOUND {
		r.role = boardlogv1.Role_ROLE_UNSPECIFIED
	}
	r.mu.changed.Notify()
}
