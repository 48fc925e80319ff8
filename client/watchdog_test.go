package client

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// trickle gives one byte after each pause.
type trickle struct {
	ctx   context.Context
	pause time.Duration
}

func (r trickle) Read([]byte) (int, error) { return 1, sleep(r.ctx, r.pause) }

func TestWatchdogCountsOnlySilence(t *testing.T) {
	for _, test := range []struct {
		name             string
		network, reading time.Duration
		want             error
	}{
		{"a slow link", 9 * time.Second, 0, nil},
		{"a slow reader", time.Second, time.Hour, nil},
		{"silence", 11 * time.Second, 0, errStalled},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := withWatchdog(t.Context(), 10*time.Second, func(ctx context.Context) error {
				for range 3 {
					if _, err := io.ReadFull(watchdogOf(ctx).watch(trickle{ctx, test.network}), make([]byte, 100)); err != nil {
						return err
					}
					time.Sleep(test.reading)
				}
				return nil
			})
			if !errors.Is(err, test.want) {
				t.Errorf("%s: %v, want %v", test.name, err, test.want)
			}
		})
	}
}
