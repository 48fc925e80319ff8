// Command comments maintains a MongoDB view named "comments", with a document for each comment on every board.
// You can run several copies: one does the work, and another takes over if that copy dies.
package main

import (
	"context"
	"iter"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/standalone"
	"github.com/boardlog/boardlog/projections/store"
)

type comments struct{}

func (comments) Spec() projections.Spec {
	return projections.Spec{Name: "comments", Version: 1, Indexes: []store.Index{{"author", "at"}}}
}

func (comments) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		for _, event := range batch.Events {
			for _, change := range event.GetChanges() {
				if change.GetBefore().GetComment() == nil && change.GetAfter().GetComment() == nil {
					continue
				}
				write := store.Write{ID: batch.BoardID + "/" + change.GetKey()} // A write with no Document is a delete.
				if comment := batch.State.Get(change.GetKey()).GetComment(); comment != nil {
					write.Document = map[string]any{
						"board": batch.BoardID, "card": api.CardIDOf(change.GetKey()),
						"author": comment.GetAuthorId(), "at": comment.GetCreatedAt().AsTime(), "text": comment.GetText(),
					}
				}
				if !yield(write, nil) {
					return
				}
			}
		}
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	config := standalone.Config{
		NATSURL: os.Getenv("BOARDLOG_NATS"), NATSNamespace: os.Getenv("BOARDLOG_NATS_NAMESPACE"),
		MongoURI: os.Getenv("BOARDLOG_MONGO"), MongoDatabase: os.Getenv("BOARDLOG_MONGO_DATABASE"),
	}
	err := standalone.Run(ctx, config, comments{})
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
