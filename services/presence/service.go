// Package presence says who is on a board. Nodes tell each other over core NATS and keep it in
// memory only: it expires by itself, never enters the log, and a node that has lost it asks the
// others again.
package presence

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// Each subject ends with the id of the sending node, so that a node can ignore its own messages.
	notePrefix = "boardlog.presence.note."
	askPrefix  = "boardlog.presence.ask."

	// tellEvery bounds how often a board's watchers hear of changes, however many there are.
	tellEvery = 200 * time.Millisecond
)

// Config is what a Service needs.
type Config struct {
	Conn   *natsconn.Conn
	Boards *boardcache.Cache
	// Lifetime is how long a presence lasts unless it is set again; 45 seconds by default.
	Lifetime time.Duration
	Logger   *slog.Logger
}

// Service implements PresenceService.
type Service struct {
	config Config
	client *nats.Conn
	nodeID string
	rooms  *rooms
}

// New returns a Service. Call its Run.
func New(config Config) *Service {
	config.Lifetime = cmp.Or(config.Lifetime, defaults.PresenceLifetime)
	return &Service{config: config, client: config.Conn.JetStream.Conn(), nodeID: ids.New(), rooms: newRooms()}
}

// SetPresence implements PresenceService.
func (s *Service) SetPresence(
	ctx context.Context, request *boardlogv1.SetPresenceRequest,
) (*boardlogv1.SetPresenceResponse, error) {
	user := auth.UserOf(ctx)
	note := &stored.PresenceNote{
		BoardId: request.GetBoardId(), ExpiresIn: durationpb.New(s.config.Lifetime),
		Visitor: &boardlogv1.Visitor{
			UserId: user.GetId(), ClientId: request.GetClientId(), CardId: request.GetCardId(),
			State: cmp.Or(request.GetState(), boardlogv1.PresenceState_PRESENCE_STATE_ACTIVE),
		},
	}
	// A user who has lost access to a board may still remove their presence from it.
	if !isGone(note) || !s.rooms.has(note) {
		if err := s.authorize(ctx, request.GetBoardId()); err != nil {
			return nil, err
		}
	}
	if err := s.rooms.put(note, true, time.Now()); err != nil {
		return nil, err
	}
	if err := s.publish(note); err != nil {
		return nil, natsconn.Unavailable(ctx, err)
	}
	return &boardlogv1.SetPresenceResponse{ExpiresIn: note.GetExpiresIn()}, nil
}

// GetPresence implements PresenceService.
func (s *Service) GetPresence(
	ctx context.Context, request *boardlogv1.GetPresenceRequest,
) (*boardlogv1.GetPresenceResponse, error) {
	if err := s.authorize(ctx, request.GetBoardId()); err != nil {
		return nil, err
	}
	return &boardlogv1.GetPresenceResponse{Presence: s.On(request.GetBoardId())}, nil
}

// On returns who is on a board. Don't change it.
func (s *Service) On(boardID string) *boardlogv1.Presence { return s.rooms.on(boardID) }

// Follow calls changed, which must not block, whenever a board's presence has changed.
func (s *Service) Follow(boardID string, changed func()) (stop func()) {
	return s.rooms.follow(boardID, changed)
}

// Run exchanges notes with the other nodes and expires them, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	incoming := make(chan *nats.Msg, 16_384)
	subscription, err := s.client.ChanSubscribe(s.config.Conn.Subject("boardlog.presence.>"), incoming)
	if err != nil {
		s.config.Logger.Error("presence will not reach other nodes", "error", err)
	} else {
		defer func() { _ = subscription.Unsubscribe() }() // It fails only on a connection that is gone.
	}
	ticker := time.NewTicker(tellEvery)
	defer ticker.Stop()
	for asked, reconnects := false, uint64(0); ; {
		if now := s.client.Stats().Reconnects; !asked || now != reconnects {
			asked, reconnects = s.client.Publish(s.subject(askPrefix), nil) == nil, now
			s.repeatOwn()
		}
		select {
		case message := <-incoming:
			s.hear(message)
		case now := <-ticker.C:
			s.rooms.expire(now)
			s.rooms.tellFollowers()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) authorize(ctx context.Context, boardID string) error {
	_, err := access.AuthorizeViewer(ctx, s.config.Boards, auth.UserOf(ctx), boardID)
	return err
}

func (s *Service) subject(prefix string) string { return s.config.Conn.Subject(prefix + s.nodeID) }

func (s *Service) hear(message *nats.Msg) {
	note := new(stored.PresenceNote)
	switch {
	case message.Subject == s.subject(notePrefix), message.Subject == s.subject(askPrefix):
	case len(message.Data) == 0:
		s.repeatOwn()
	case proto.Unmarshal(message.Data, note) == nil:
		_ = s.rooms.put(note, false, time.Now()) // A node that is at its limit just shows fewer visitors.
	}
}

// repeatOwn tells the other nodes again of the visitors that were set on this one.
func (s *Service) repeatOwn() {
	for _, note := range s.rooms.own(time.Now()) {
		if s.publish(note) != nil {
			return // The next reconnect repeats them all.
		}
	}
}

func (s *Service) publish(note *stored.PresenceNote) error {
	encoded, err := proto.Marshal(note)
	if err != nil {
		return err
	}
	return s.client.Publish(s.subject(notePrefix), encoded)
}
