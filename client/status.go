package client

import (
	"fmt"
	"time"
)

// State is what a user interface says about a connection.
type State int

// The states.
const (
	// CatchingUp is connecting for the first time, or receiving what was missed.
	CatchingUp State = iota
	// Live is connected and current.
	Live
	// Reconnecting has lost its connection, and is trying again.
	Reconnecting
	// Offline is trying again on a machine that has no network.
	Offline
	// Trouble is trying again after three failed attempts in five minutes, or ten in a row.
	// Attempts made while offline don't count.
	Trouble
	// Stopped has ended for good.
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
	// Transport is the one in use or last tried; never Auto.
	Transport Transport
	// Err is why the last connection or attempt ended. It is nil while connected.
	Err error
}

// linkEvent is something that happened to a connection.
type linkEvent int

const (
	// behind and current are frames, after which more is or is not known to be missing.
	behind linkEvent = iota
	current
	// dropped is the end of a connection that worked, and failed that of one that never did.
	dropped
	failed
	// noNetwork is either end, on a machine that is offline.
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
	// failures are the times of the last three, oldest first. A success doesn't clear them.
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
