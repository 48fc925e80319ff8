package replay

import (
	"runtime"
	"sync"
)

// onDemand runs a function after each wake, one run at a time. It has a goroutine only meanwhile.
type onDemand struct {
	run     func()
	starter *starter

	mu                      sync.Mutex
	running, woken, stopped bool
	runs                    sync.WaitGroup
}

func (d *onDemand) wake() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.woken = true; !d.running && !d.stopped {
		d.running = true
		d.runs.Add(1)
		d.starter.add(d)
	}
}

func (d *onDemand) runWhileWoken() {
	defer d.runs.Done()
	for d.takeWake() {
		d.run()
	}
}

func (d *onDemand) takeWake() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running, d.woken = d.woken && !d.stopped, false
	return d.running
}

// stop returns once there is no run, and there will be none.
func (d *onDemand) stop() {
	d.mu.Lock()
	d.stopped = true
	d.mu.Unlock()
	d.runs.Wait()
}

// starter starts goroutines in order, each when a processor is free. Thousands that were runnable
// at once would hold up every step of the next write. It has a goroutine only while some wait.
type starter struct {
	mu       sync.Mutex
	waiting  []*onDemand
	starting bool
}

func (s *starter) add(next *onDemand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting = append(s.waiting, next); !s.starting {
		s.starting = true
		go s.startAll()
	}
}

func (s *starter) startAll() {
	for round := s.take(); len(round) > 0; round = s.take() {
		for _, next := range round {
			go next.runWhileWoken()
			runtime.Gosched()
		}
	}
}

func (s *starter) take() (round []*onDemand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	round, s.waiting = s.waiting, nil
	s.starting = len(round) > 0
	return round
}
