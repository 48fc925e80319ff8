package query

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/boards"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/projections/workspaces"
)

// heldCards is the cards projector, but waits for release before it projects the board "slow".
type heldCards struct {
	cards.Projector
	release <-chan struct{}
}

func (p heldCards) Project(ctx context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	if batch.BoardID == "slow" {
		select {
		case <-p.release:
		case <-ctx.Done():
		}
	}
	return p.Projector.Project(ctx, batch)
}

func TestASearchWaitsOnlyForTheBoardsThatItCovers(t *testing.T) {
	t.Parallel()
	r, release := newRig(t), make(chan struct{})
	bob := r.newUser(t, "bob")
	service, _ := r.projectOnly(t, store.NewMemory(), 0,
		heldCards{release: release}, boards.Projector{}, workspaces.Projector{})
	for _, boardID := range []string{"slow", "other"} {
		r.do(t, boardID, `{"createBoard":{"name":"B"}}, {"createList":{"listId":"l","name":"L"}},
			{"createCard":{"listId":"l","title":"C"}}`)
	}
	r.do(t, "other", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, bob.GetId())
	search := func(user *boardlogv1.User, boardID string, patience time.Duration) (int, error) {
		ctx, cancel := context.WithTimeout(as(t, user), patience)
		defer cancel()
		found, err := service.SearchCards(ctx, &boardlogv1.SearchCardsRequest{BoardId: boardID, MinPosition: r.position})
		return len(found.GetCards()), err
	}

	if count, err := search(r.admin, "other", testenv.Patience); count != 1 {
		t.Errorf("a search of the other board finds %d cards: %v", count, err)
	}
	if count, err := search(bob, "", testenv.Patience); count != 1 {
		t.Errorf("a user who sees only the other board finds %d cards: %v", count, err)
	}
	for _, boardID := range []string{"slow", ""} {
		if count, err := search(r.admin, boardID, 100*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a search of %q did not wait, and finds %d cards: %v", boardID, count, err)
		}
	}
	close(release)
	if count, err := search(r.admin, "", testenv.Patience); count != 2 {
		t.Errorf("afterwards, a search of both finds %d cards: %v", count, err)
	}
}
