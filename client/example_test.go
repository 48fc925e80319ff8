package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// Follow a board, edit it, and see the edit in the local copy.
func Example() {
	ctx := context.Background()
	url, token, _, stop := startExampleServer()
	defer stop()

	c, err := client.New(client.Config{URL: url, Token: client.StaticToken(token)})
	check(err)
	defer c.Close()
	replica, err := c.Follow(ctx, "launch", client.FollowOptions{})
	check(err)
	defer replica.Close()
	outbox, err := c.OpenOutbox(ctx, nil)
	check(err)
	defer outbox.Close()

	board, err := replica.Wait(ctx, "")
	check(err)
	entry, err := outbox.Add(board, &boardlogv1.Command{Kind: &boardlogv1.Command_CreateCard{
		CreateCard: &boardlogv1.CreateCard{ListId: "todo", Title: "Ship"},
	}})
	check(err)
	answer, err := entry.Wait(ctx)
	check(err)
	board, err = replica.Wait(ctx, answer.GetCursor())
	check(err)

	for list := range board.Lists() {
		for card := range board.Cards(api.IDOf(list.GetKey())) {
			fmt.Printf("%s: %s\n", list.GetList().GetName(), card.GetCard().GetTitle())
		}
	}
	// Output:
	// To do: Write
	// To do: Ship
}

// Read the events of every board that the user may see. With Follow, the loop would wait for more.
func ExampleClient_Feed() {
	url, token, _, stop := startExampleServer()
	defer stop()
	c, err := client.New(client.Config{URL: url, Token: client.StaticToken(token)})
	check(err)
	defer c.Close()

	saved := ""
	for run := 1; run <= 2; run++ {
		request := &boardlogv1.ReplayLogRequest{AfterPosition: saved, Types: []string{"card.created"}, SkipImported: true}
		for frame, err := range c.Feed(context.Background(), request) {
			check(err)
			for _, event := range frame.GetEvents() {
				fmt.Printf("run %d: %s on %s\n", run, event.GetCard().GetTitle(), frame.GetBoardId())
			}
			saved = frame.GetPosition()
		}
	}
	// Output:
	// run 1: Write on launch
}

func ExampleClient_Events() {
	url, token, _, stop := startExampleServer()
	defer stop()
	c, err := client.New(client.Config{URL: url, Token: client.StaticToken(token)})
	check(err)
	defer c.Close()

	for event, err := range c.Events(context.Background(), "launch", "") {
		check(err)
		fmt.Println(event.GetSeq(), event.GetType())
		if event.GetType() == api.EventCardCreated {
			break // To go on later, keep api.CursorAfter(event).String().
		}
	}
	// Output:
	// 1 board.created
	// 2 list.created
	// 3 card.created
}

// A refused edit stays in the outbox, also across restarts, until the user has dealt with it.
func ExampleOutbox_Refused() {
	ctx := context.Background()
	url, token, dir, stop := startExampleServer()
	defer stop()
	c, err := client.New(client.Config{URL: url, Token: client.StaticToken(token)})
	check(err)
	defer c.Close()
	store, err := client.OpenFileStore(filepath.Join(dir, "outbox"))
	check(err)
	defer store.Close()
	outbox, err := c.OpenOutbox(ctx, store)
	check(err)
	defer outbox.Close()
	replica, err := c.Follow(ctx, "launch", client.FollowOptions{})
	check(err)
	defer replica.Close()
	seen, err := replica.Wait(ctx, "")
	check(err)

	retitle := func(title string) *boardlogv1.Command {
		return &boardlogv1.Command{Kind: &boardlogv1.Command_UpdateCard{UpdateCard: &boardlogv1.UpdateCard{CardId: "c1", Title: &title}}}
	}
	// Another device changes the title while this one's user is still typing.
	_, err = c.Board.Submit(ctx, &boardlogv1.SubmitRequest{BoardId: "launch", Commands: []*boardlogv1.Command{retitle("Theirs")}})
	check(err)
	_, err = outbox.Add(seen, retitle("Mine"))
	check(err)
	check(outbox.Flush(ctx))

	for _, entry := range outbox.Refused() {
		for _, conflict := range api.RefusalOf(entry.Err()).GetConflicts() {
			fmt.Printf("the %s is now %q, so %q was not saved\n", conflict.GetField(), conflict.GetCurrent(), conflict.GetProposed())
		}
		check(outbox.Discard(entry))
	}
	// Output: the title is now "Theirs", so "Mine" was not saved
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// startExampleServer serves the board "launch" from a temporary directory.
func startExampleServer() (url, token, dir string, stop func()) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "boardlog-example")
	check(err)
	node, err := services.Open(ctx, services.Config{DataDir: dir, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	token, err = node.OperatorToken(ctx, "")
	check(err)
	server := httptest.NewServer(node)
	c, err := client.New(client.Config{URL: server.URL, Token: client.StaticToken(token)})
	check(err)
	defer c.Close()
	_, err = c.Board.Submit(ctx, servertest.Request("launch", `{"createBoard":{"name":"Launch"}},
		{"createList":{"listId":"todo","name":"To do"}}, {"createCard":{"cardId":"c1","listId":"todo","title":"Write"}}`))
	check(err)
	return server.URL, token, dir, func() {
		node.Drain(context.Background())
		server.Close()
		node.Close()
		check(os.RemoveAll(dir))
	}
}
