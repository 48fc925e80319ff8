package auth

import (
	"context"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
)

// CountRequest counts one request against the caller's rate, or refuses it.
func (d *Directory) CountRequest(ctx context.Context) error {
	if user := UserOf(ctx); !IsOperator(user) {
		return d.rates.Allow(user.GetId())
	}
	return nil
}

// Enter counts one of the caller's calls as under way, until it leaves, or refuses it.
func (d *Directory) Enter(ctx context.Context) (*admission.Pass, error) {
	user := UserOf(ctx)
	return d.gate.Enter(user.GetId(), IsOperator(user))
}

// BeginLookup bounds the waiting done for callers who are not yet known, and so have no rate.
func (d *Directory) BeginLookup() (done func(), err error) { return beginLookup(d.lookups) }

func beginLookup(slots admission.Slots) (done func(), err error) {
	if !slots.Take() {
		return nil, refusal.New(refusal.Busy, "the server is checking too many credentials; try again shortly")
	}
	return slots.Free, nil
}
