package users

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/stored"
)

// Run follows changes to users, wherever they are made, until ctx ends.
func (d *Directory) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := d.watch(ctx); err != nil && ctx.Err() == nil {
			d.config.Logger.Debug("the watch on users broke off, and will resume", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// KeepTidy runs the store's Tidy at start and every hour, until ctx ends.
func (d *Directory) KeepTidy(ctx context.Context) {
	const interval, retryAfter = time.Hour, 10 * time.Second
	for ctx.Err() == nil {
		wait := interval
		if err := d.config.Store.Tidy(ctx); err != nil {
			d.config.Logger.Debug("could not tidy the accounts, and will try again", "error", err)
			wait = retryAfter
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// watch follows changes to the users' bucket. It returns when the client reconnects to NATS, because the watch's
// consumer may have been lost.
func (d *Directory) watch(ctx context.Context) error {
	client := d.config.Conn.JetStream.Conn()
	reconnects := client.Stats().Reconnects
	watching, stop := context.WithCancel(ctx)
	watcher, err := d.config.Store.Watch(watching)
	if err != nil {
		stop()
		return err
	}
	defer func() {
		stop()
		for range watcher.Updates() { // The watcher ends only once it is drained.
		}
	}()
	if err := d.rereadObserved(ctx); err != nil {
		return err
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case entry, open := <-watcher.Updates():
			if !open {
				return nil
			}
			changed := new(stored.Account)
			if err := proto.Unmarshal(entry.Value(), changed); err != nil {
				d.config.Logger.Error("a user's entry is damaged", "user", entry.Key(), "error", err)
				continue
			}
			d.remember(entry.Key(), changed, entry.Revision())
		case <-ticker.C:
			if client.Stats().Reconnects != reconnects {
				return nil
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// rereadObserved finds the changes that were made while no watch was running.
func (d *Directory) rereadObserved(ctx context.Context) error {
	d.mu.Lock()
	d.cache.Purge()
	d.mu.Unlock()
	for _, observer := range d.observers {
		for _, userID := range observer.UserIDs() {
			if _, err := d.Current(ctx, userID); err != nil && !errors.Is(err, accounts.ErrDamaged) {
				return err
			}
		}
	}
	return nil
}
