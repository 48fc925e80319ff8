package main

import (
	"context"
	"log"
	"math"
	"time"
)

const (
	fanoutSubscribers = 2000
	pacedInterval     = time.Second / 50
)

var (
	deliveriesPerCPU = measure{name: "work", unit: "deliveries/CPU-s"}
	deliveryRate     = measure{name: "rate", unit: "deliveries/s"}
	payloadSize      = measure{name: "payload", unit: "bytes"}
	deliveryP50      = measure{"delivery-p50", "ms", true}
	deliveryP99      = measure{"delivery-p99", "ms", true}
	chosenDelay      = measure{name: "write-delay", unit: "ms"}
	socketMemory     = measure{"in-use", "KiB/socket", true}
	socketResident   = measure{"resident", "KiB/socket", true}
)

// hubTurn measures any hub, so that both sides of a row run the same code.
type hubTurn func(context.Context, hub) (figures, error)

func (measured hubTurn) ofOurs(ours ourHub) turn {
	return func(ctx context.Context) (figures, error) {
		if err := ours.restart(ctx); err != nil {
			return nil, err
		}
		defer ours.stop()
		return measured(ctx, ours)
	}
}

func (measured hubTurn) ofCentrifuge(writeDelay time.Duration, payload []byte) turn {
	return func(ctx context.Context) (figures, error) {
		peer, err := startCentrifuge(ctx, writeDelay, payload)
		if err != nil {
			return nil, err
		}
		defer peer.stop()
		got, err := measured(ctx, peer)
		if err == nil {
			got[chosenDelay], got[payloadSize] = milliseconds(writeDelay), float64(len(payload))
		}
		return got, err
	}
}

func fanoutBurst(ctx context.Context, s *stage) (contest, error) {
	ours, payload, err := s.newHub(ctx, 1)
	burst := hubTurn(s.burst)
	return contest{burst.ofOurs(ours), burst.ofCentrifuge(tunedDelay, payload)}, err
}

func (s *stage) burst(ctx context.Context, through hub) (figures, error) {
	all, err := gather(ctx, through, s.size(fanoutSubscribers), 1)
	if err != nil {
		return nil, err
	}
	defer all.close()
	before, err := through.host().usageAtRest(ctx)
	if err != nil {
		return nil, err
	}
	events := s.size(2000)
	took, err := s.timed(ctx, through.host(), func() error {
		return all.receiveWhile(ctx, events, func(ctx context.Context) error {
			return inParallel(ctx, callers, events, func(ctx context.Context, n int) error {
				_, err := through.publish(ctx, 0, n)
				return err
			})
		}, nil)
	})
	if err != nil {
		return nil, err
	}
	after, err := through.host().usage(ctx)
	const clockTick = 0.01
	deliveries, cpu := events*len(all), max(after.cpuSeconds-before.cpuSeconds, clockTick)
	return figures{deliveriesPerCPU: float64(deliveries) / cpu, deliveryRate: perSecond(deliveries, took)}, err
}

func fanoutPaced(ctx context.Context, s *stage) (contest, error) {
	ours, payload, err := s.newHub(ctx, 1)
	if err != nil {
		return contest{}, err
	}
	ours.stop()
	best, err := s.bestWriteDelay(ctx, payload)
	paced := s.paced(5 * time.Second)
	return contest{paced.ofOurs(ours), paced.ofCentrifuge(best, payload)}, err
}

// bestWriteDelay tries Centrifuge at each setting, and returns the one with the lowest p99.
func (s *stage) bestWriteDelay(ctx context.Context, payload []byte) (best time.Duration, _ error) {
	lowest := math.Inf(1)
	for _, delay := range []time.Duration{0, 2 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, tunedDelay} {
		got, err := s.paced(2*time.Second).ofCentrifuge(delay, payload)(ctx)
		if err != nil {
			return 0, err
		}
		log.Printf("%s, trying Centrifuge: %s", s.row, got)
		if got[deliveryP99] < lowest {
			best, lowest = delay, got[deliveryP99]
		}
	}
	return best, nil
}

func (s *stage) paced(span time.Duration) hubTurn {
	return func(ctx context.Context, through hub) (figures, error) {
		all, err := gather(ctx, through, s.size(fanoutSubscribers), 1)
		if err != nil {
			return nil, err
		}
		defer all.close()
		// Warm up first, because the first events are slowed by allocating buffers and growing stacks.
		if _, err := all.pace(ctx, through, 10, pacedInterval); err != nil {
			return nil, err
		}
		var times []time.Duration
		if _, err := s.timed(ctx, through.host(), func() (err error) {
			times, err = all.pace(ctx, through, int(s.span(span)/pacedInterval), pacedInterval)
			return err
		}); err != nil {
			return nil, err
		}
		return figures{deliveryP50: percentile(times, 0.5), deliveryP99: percentile(times, 0.99)}, nil
	}
}

func idleMemory(ctx context.Context, s *stage) (contest, error) {
	ours, payload, err := s.newHub(ctx, s.size(100))
	idle := hubTurn(func(ctx context.Context, through hub) (figures, error) {
		return s.idle(ctx, through, s.size(10_000), len(ours.boards))
	})
	return contest{idle.ofOurs(ours), idle.ofCentrifuge(tunedDelay, payload)}, err
}

func (s *stage) idle(ctx context.Context, through hub, size, channels int) (figures, error) {
	// Connect one subscriber to each channel first, so that the memory per channel is not counted as memory per
	// socket.
	firsts, err := gather(ctx, through, channels, channels)
	if err != nil {
		return nil, err
	}
	defer firsts.close()
	before, err := through.host().usageAtRest(ctx)
	if err != nil {
		return nil, err
	}
	all, err := gather(ctx, through, size, channels)
	if err != nil {
		return nil, err
	}
	defer all.close()
	if _, err := s.timed(ctx, through.host(), func() error { return sleep(ctx, s.span(2*time.Second)) }); err != nil {
		return nil, err
	}
	after, err := through.host().usageAtRest(ctx)
	if err != nil {
		return nil, err
	}
	return figures{
		socketMemory:   (after.inUse - before.inUse) / kib / float64(size),
		socketResident: (after.resident - before.resident) / kib / float64(size),
	}, all.checkLive(ctx, through, channels)
}

// checkLive fails unless a new event of each channel reaches all of its subscribers.
func (a audience) checkLive(ctx context.Context, through hub, channels int) error {
	return a.receiveWhile(ctx, 1, func(ctx context.Context) error {
		return inParallel(ctx, 16, channels, func(ctx context.Context, channel int) error {
			_, err := through.publish(ctx, channel, 0)
			return err
		})
	}, nil)
}
