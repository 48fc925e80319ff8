//go:build cluster

package chaos_test

import (
	"context"
	"log/slog"
	"time"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
)

// doubt keeps asking one NATS server about the newest acknowledged write, until stop is called.
// Cut off from its peers, it may fail to answer, but must never be taken to say "no such commit".
func (l *load) doubt(ctx context.Context, node *cluster.Node) (stop func(), err error) {
	quiet := slog.New(slog.DiscardHandler)
	var conn *natsconn.Conn
	err = cluster.Await(ctx, node.Name+" takes a connection", func(context.Context) (err error) {
		conn, err = natsconn.Open(natsconn.Config{URL: node.NATSURL(), Logger: quiet})
		return err
	})
	if err != nil {
		return nil, err
	}
	var log *eventlog.Log
	err = cluster.Await(ctx, "the log opens through "+node.Name, func(ctx context.Context) (err error) {
		log, err = eventlog.Open(ctx, conn, quiet)
		return err
	})
	if err != nil {
		conn.Close()
		return nil, err
	}
	asking, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; asking.Err() == nil; time.Sleep(pace) {
			if err := log.CheckPosition(asking, l.newestPosition()); refusal.ReasonOf(err) == refusal.CursorAhead {
				l.t.Errorf("through %s, an acknowledged write is denied: %v", node.Name, err)
				return
			}
		}
	}()
	return func() {
		cancel()
		<-done
		conn.Close()
	}, nil
}

func (l *load) newestPosition() api.Cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	position, _ := api.ParseCursor(l.writes[len(l.writes)-1].response.GetPosition()) // A refused write has none.
	return position
}
