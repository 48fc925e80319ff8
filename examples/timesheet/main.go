// Command timesheet adds time tracking to boardlog, with application data and a projection of its own.
//
//	timesheet declare BOARD               lets commenters log time, and change only their own entries
//	timesheet log BOARD CARD MINUTES      adds an entry
//	timesheet project                     maintains the MongoDB view "timesheet", with each card's totals
//
// The first two need BOARDLOG_URL and BOARDLOG_TOKEN. The last needs BOARDLOG_NATS and BOARDLOG_MONGO.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/projections"
	"github.com/boardlog/boardlog/projections/standalone"
	"github.com/boardlog/boardlog/projections/store"
)

type entry struct {
	Minutes int `json:"minutes"`
}

const (
	entries = client.Namespace[entry]("time")
	schema  = `{"type": "object", "required": ["minutes"], "properties": {"minutes": {"type": "integer", "minimum": 1, "maximum": 1440}}}`
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Getenv, os.Args[1:]...)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, env func(string) string, args ...string) error {
	if len(args) == 1 && args[0] == "project" {
		return standalone.Run(ctx, standalone.Config{NATSURL: env("BOARDLOG_NATS"), MongoURI: env("BOARDLOG_MONGO")}, timesheet{})
	}
	command, err := commandFor(args)
	if err != nil {
		return err
	}
	c, err := client.New(client.Config{URL: env("BOARDLOG_URL"), Token: client.StaticToken(env("BOARDLOG_TOKEN"))})
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Board.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: args[1], Commands: []*boardlogv1.Command{command}})
	return err
}

func commandFor(args []string) (*boardlogv1.Command, error) {
	if len(args) == 2 && args[0] == "declare" {
		declare := &boardlogv1.SetNamespace{
			Namespace: string(entries), Schema: new(structpb.Value), Role: boardlogv1.Role_ROLE_COMMENTER, AuthorOnly: true,
		}
		err := declare.GetSchema().UnmarshalJSON([]byte(schema))
		return &boardlogv1.Command{Kind: &boardlogv1.Command_SetNamespace{SetNamespace: declare}}, err
	}
	if len(args) == 4 && args[0] == "log" {
		if minutes, err := strconv.Atoi(args[3]); err == nil {
			return entries.Put(args[2], rand.Text(), entry{Minutes: minutes})
		}
	}
	return nil, errors.New("usage: timesheet declare BOARD | log BOARD CARD MINUTES | project")
}

// timesheet keeps a document for each card that has time on it. Undo, moves and redaction need no code here, because
// each of them changes the card's records.
type timesheet struct{}

func (timesheet) Spec() projections.Spec {
	return projections.Spec{Name: "timesheet", Version: 1, Indexes: []store.Index{{"board", "minutes"}}}
}

func (timesheet) Project(_ context.Context, batch projections.Batch) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		done := map[string]bool{"": true}
		for _, event := range batch.Events {
			for _, change := range event.GetChanges() {
				if cardID := api.CardIDOf(change.GetKey()); !done[cardID] && api.NamespaceOf(change.GetKey()) == string(entries) {
					done[cardID] = true
					if !yield(totals(batch, cardID), nil) {
						return
					}
				}
			}
		}
	}
}

func totals(batch projections.Batch, cardID string) store.Write {
	total, byUser := 0, map[string]int{}
	for record := range batch.State.WithPrefix(api.DataKey(cardID, string(entries), "")) {
		// A board that has not declared the namespace can hold any value in it.
		if logged, err := entries.Decode(record.GetData().GetValue()); err == nil {
			total += logged.Minutes
			byUser[record.GetData().GetAuthorId()] += logged.Minutes
		}
	}
	write := store.Write{ID: batch.BoardID + "/" + cardID} // A write with no Document is a delete.
	if total > 0 {
		write.Document = map[string]any{"board": batch.BoardID, "card": cardID, "minutes": total, "byUser": byUser}
	}
	return write
}
