package auth

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/system/fault"
)

const (
	ticketPrefix = "ticket."
	// ticketExtendedFor bounds the life of a ticket that has leaked and is kept in use.
	ticketExtendedFor = 24 * time.Hour
)

type ticket struct {
	secret string
	entry  *stored.Ticket
}

// CreateTicket implements UserService. Access to the board is checked when the ticket is used.
func (s Service) CreateTicket(
	ctx context.Context, request *boardlogv1.CreateTicketRequest,
) (*boardlogv1.CreateTicketResponse, error) {
	presented := callerOf(ctx).credential
	made := &ticket{secret: rand.Text(), entry: &stored.Ticket{
		UserId: presented.userID, TokenSha256: presented.hash[:], BoardId: request.GetBoardId(), CreatedAt: timestamppb.Now(),
	}}
	if !presented.jwtExpiry.IsZero() {
		made.entry.JwtExpiresAt = timestamppb.New(presented.jwtExpiry)
	}
	if err := s.Authenticator.extendTicket(ctx, made); err != nil {
		return nil, err
	}
	return &boardlogv1.CreateTicketResponse{
		Ticket: made.secret, ExpiresIn: durationpb.New(s.Authenticator.config.TicketLifetime),
	}, nil
}

// ParseTicket returns the credential that a ticket stands in for, to read one board's events.
func (a *Authenticator) ParseTicket(ctx context.Context, secret, boardID string) (Credential, error) {
	done, err := a.BeginLookup()
	if err != nil {
		return Credential{}, err
	}
	defer done()
	entry := new(stored.Ticket)
	found, err := a.ephemeral.Get(ctx, ticketPrefix+secret, entry)
	switch {
	case err != nil:
		return Credential{}, err
	case !found || time.Now().After(entry.GetExpiresAt().AsTime()):
		return Credential{}, refusal.New(refusal.Unauthenticated,
			"the ticket is unknown or has expired; get a new one from CreateTicket")
	case entry.GetBoardId() != boardID:
		return Credential{}, refusal.New(refusal.Forbidden, "the ticket is for another board")
	}
	presented := Credential{userID: entry.GetUserId(), ticket: &ticket{secret: secret, entry: entry}}
	copy(presented.hash[:], entry.GetTokenSha256())
	if at := entry.GetJwtExpiresAt(); at != nil {
		presented.jwtExpiry = at.AsTime()
	}
	return presented, nil
}

func (a *Authenticator) extendTicket(ctx context.Context, held *ticket) error {
	held.entry.ExpiresAt = timestamppb.New(time.Now().Add(a.config.TicketLifetime))
	return a.ephemeral.Put(ctx, ticketPrefix+held.secret, held.entry)
}

// KeepTicket extends a credential's ticket, if it has one, while a stream uses it. That lets
// EventSource reconnect with the same URL. Call stop when the stream ends.
func (a *Authenticator) KeepTicket(ctx context.Context, presented Credential) (stop func()) {
	held := presented.ticket
	if held == nil {
		return func() {}
	}
	ctx, cancel := context.WithDeadline(ctx, held.entry.GetCreatedAt().AsTime().Add(ticketExtendedFor))
	done := make(chan struct{})
	go fault.Contain(ctx, a.config.Logger, "ticket", func() {
		defer close(done)
		ticker := time.NewTicker(a.config.TicketLifetime / 4)
		defer ticker.Stop()
		for ctx.Err() == nil {
			if time.Until(held.entry.GetExpiresAt().AsTime()) < a.config.TicketLifetime*7/8 {
				if err := a.extendTicket(ctx, held); err != nil && ctx.Err() == nil {
					a.config.Logger.DebugContext(ctx, "could not extend a ticket", "error", err)
				}
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		<-done
	}
}
