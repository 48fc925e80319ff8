package socket

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/coder/websocket"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/system/fault"
	"github.com/boardlog/boardlog/services/presence"
)

// presences renews the presence entries that were set through a socket, for as long as the socket is open.
type presences struct {
	logger  *slog.Logger
	service *presence.Service
	conn    *websocket.Conn
	renewer sync.WaitGroup

	mu sync.Mutex
	// held has the last request for each board and client id. It is nil until there has been one.
	held map[[2]string]*boardlogv1.SetPresenceRequest
}

func (p *presences) set(ctx context.Context, request *boardlogv1.SetPresenceRequest) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	response, err := p.service.SetPresence(ctx, request)
	if err != nil {
		return err
	}
	if p.held == nil {
		p.held = map[[2]string]*boardlogv1.SetPresenceRequest{}
		every := response.GetExpiresIn().AsDuration() / 3
		p.renewer.Go(func() {
			fault.Supervise(ctx, p.logger, "presence", func(ctx context.Context) { p.renew(ctx, every) })
		})
	}
	key := [2]string{request.GetBoardId(), request.GetClientId()}
	p.held[key] = request
	if request.GetState() == boardlogv1.PresenceState_PRESENCE_STATE_GONE {
		delete(p.held, key)
	}
	return nil
}

// renew sets the presences again whenever the client answers a ping. TCP alone would take many
// minutes to notice a laptop that was shut.
func (p *presences) renew(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		bounded, cancel := context.WithTimeout(ctx, max(every, 10*time.Second))
		err := p.conn.Ping(bounded)
		cancel()
		if err == nil {
			p.setAgain(ctx)
		}
	}
}

func (p *presences) setAgain(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, request := range p.held {
		if _, err := p.service.SetPresence(ctx, request); refusal.ReasonOf(err) == refusal.BoardNotFound {
			p.leave(ctx, key)
		}
	}
}

// leaveAll removes every presence entry that was set through this socket. Call it only after the context that was
// passed to set has ended.
func (p *presences) leaveAll(ctx context.Context) {
	p.renewer.Wait()
	for key := range p.held {
		p.leave(ctx, key)
	}
}

func (p *presences) leave(ctx context.Context, key [2]string) {
	delete(p.held, key)
	// If this fails, the presence expires instead.
	_, _ = p.service.SetPresence(ctx, &boardlogv1.SetPresenceRequest{
		BoardId: key[0], ClientId: key[1], State: boardlogv1.PresenceState_PRESENCE_STATE_GONE,
	})
}
