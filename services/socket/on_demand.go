package socket

import (
	"runtime"
	"sync"
)

// onDemand runs a function after each wake, one run at a time. It has a goroutine only while it runs.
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
	d.woken = true
	if !d.running && !d.stopped {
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

// starter starts goroutines in order, each when a processor is free. If thousands became
// runnable at once, they would delay the next write. It has a goroutine only while some are waiting.
type starter struct {
	mu       sync.Mutex
	waiting  []*onDemand
	starting bool
}

func (s *starter) add(next *onDemand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, next)
	if !s.starting {
		s.starting = true
		go s.startAll()
	}
}

func (s *starter) startAll() {
	for batch := s.take(); len(batch) > 0; batch = s.take() {
		for _, next := range batch {
			go next.runWhileWoken()
			runtime.Gosched()
		}
	}
}

func (s *starter) take() (batch []*onDemand) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch, s.waiting = s.waiting, nil
	s.starting = len(batch) > 0
	return batch
}
