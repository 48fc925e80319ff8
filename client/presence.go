package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// leaveTimeout limits how long Close spends telling the server that the user has left. If that call fails, the
// presence expires by itself.
const leaveTimeout = time.Second

// SetPresence shows the user as present on the board, and on a card unless cardID is empty. It does not wait
// for the network. The replica keeps renewing the presence until the next SetPresence, and removes it when the
// replica stops. SetPresence fails only for a state or card id that the server would refuse.
func (r *Replica) SetPresence(state boardlogv1.PresenceState, cardID string) error {
	if _, known := boardlogv1.PresenceState_name[int32(state)]; !known {
		return fmt.Errorf("there is no presence state number %d", state)
	}
	if cardID != "" && !api.ValidID(cardID) {
		return fmt.Errorf("card id %.80q is not 1 to 64 letters, digits, _ and -", cardID)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.visits:
	default:
	}
	r.visits <- &boardlogv1.SetPresenceRequest{BoardId: r.board.id, State: state, CardId: cardID}
	return nil
}

// keepPresence sends the latest presence received from visits, and keeps renewing it until ctx ends.
func (c *Client) keepPresence(ctx context.Context, visits <-chan *boardlogv1.SetPresenceRequest) {
	var visit *boardlogv1.SetPresenceRequest
	var renew <-chan time.Time
	clientID, again := newID(), retry{client: c}
	for {
		select {
		case visit = <-visits:
			visit.ClientId = clientID
		case <-renew:
		case <-ctx.Done():
			c.leave(ctx, visit)
			return
		}
		err := withWatchdog(ctx, c.config.Timeout, func(ctx context.Context) error {
			answer, err := c.Presence.SetPresence(ctx, visit)
			renew = time.After(max(jitter(answer.GetExpiresIn().AsDuration()/2), c.config.MinBackoff))
			return err
		})
		if err != nil {
			renew = time.After(again.delay(false))
		} else if again.ceiling = 0; visit.GetState() == boardlogv1.PresenceState_PRESENCE_STATE_GONE {
			visit, renew = nil, nil
		}
	}
}

func (c *Client) leave(ctx context.Context, visit *boardlogv1.SetPresenceRequest) {
	if visit == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	gone := proto.CloneOf(visit)
	gone.State = boardlogv1.PresenceState_PRESENCE_STATE_GONE
	_, _ = c.Presence.SetPresence(ctx, gone)
}

func newID() string { return strings.ToLower(rand.Text()) }
