package client

import (
	"fmt"
	"time"
)

// State is the state of a connection, in a form that a user interface can show.
type State int

// The states.
const (
	// CatchingUp means that the client is connecting for the first time, or receiving events that it missed.
	CatchingUp State = iota
	// Live means that the client is connected and up to date.
	Live
	// Reconnecting means that the client has lost its connection, and is retrying.
	Reconnecting
	// Offline means that this machine has no network. The client keeps retrying.
	Offline
	// Trouble means that three attempts failed within five minutes, or ten in a row. The client keeps retrying.
	// Attempts made while offline don't count.
	Trouble
	// Stopped means that the client will not connect again.
	Stopped
)

func (s State) String() string {
	return nameOf(int(s), "catching up", "live", "reconnecting", "offline", "trouble", "stopped")
}

func nameOf(value int, names ...string) string {
	if value < 0 || value >= len(names) {
		return fmt.Sprint(value)
	}
	return names[value]
}

// Status describes a connection.
type Status struct {
	State State
	// Transport is the transport in use, or the last one tried. It is never Auto.
	Transport Transport
	// Err is why the last connection or attempt ended. It is nil while connected.
	Err error
}

// linkEvent is something that happened to a connection.
type linkEvent int

const (
	// behind and current both mean that a frame arrived. behind means that the client is still catching up, and
	// current that it is up to date.
	behind linkEvent = iota
	current
	// dropped means that a working connection ended. failed means that a connection never worked.
	dropped
	failed
	// noNetwork replaces dropped and failed when this machine is offline.
	noNetwork
)

const (
	troubleWindow = 5 * time.Minute
	troubleInARow = 10
)

// health is the state machine behind State. It has no clock and does no I/O.
type health struct {
	state  State
	inARow int
	// failures holds the times of the last three failures, oldest first. A success doesn't clear them.
	failures [3]time.Time
}

func (h health) after(what linkEvent, now time.Time) health {
	switch what {
	case behind:
		h.state, h.inARow = CatchingUp, 0
	case current:
		h.state, h.inARow = Live, 0
	case noNetwork:
		h.state = Offline
	case dropped:
		h.state = Reconnecting
	case failed:
		h.state, h.inARow = Reconnecting, h.inARow+1
		h.failures = [3]time.Time{h.failures[1], h.failures[2], now}
		if h.inARow >= troubleInARow || now.Sub(h.failures[0]) <= troubleWindow {
			h.state = Trouble
		}
	}
	return h
}
