package replay

import (
	"context"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/services/home"
)

// homeSource turns the notices of a home channel into frames.
type homeSource struct {
	source
	channel *home.Channel
}

func (s *Session) joinHome() {
	joined := new(homeSource)
	joined.session = s
	joined.next = func(context.Context) (*Frame, error) {
		change := joined.channel.Take()
		if change == nil {
			return nil, nil
		}
		return &Frame{message: &boardlogv1.WatchResponse{Home: change}}, nil
	}
	joined.channel = s.service.config.Home.Join(s.user, joined.wake)
	s.home = joined
}

func (s *Session) leaveHome() {
	if s.home != nil {
		s.home.dropped = true
		s.home.channel.Leave()
		s.home = nil
	}
}
