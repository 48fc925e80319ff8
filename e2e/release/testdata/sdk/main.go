// Command sdk is built in a checkout of an earlier release, so that it uses that release's Go SDK. On each
// transport, it follows a board, adds a card, and prints how many cards its replica then has in the list
// "todo".
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, transport := range []client.Transport{client.Connect, client.WebSocket, client.SSE, client.LongPoll} {
		c := must(client.New(client.Config{URL: os.Args[1], Token: client.StaticToken(os.Args[2]), Transport: transport}))
		replica := must(c.Follow(ctx, os.Args[3], client.FollowOptions{}))
		outbox := must(c.OpenOutbox(ctx, nil))
		entry := must(outbox.Add(must(replica.Wait(ctx, "")), &boardlogv1.Command{Kind: &boardlogv1.Command_CreateCard{
			CreateCard: &boardlogv1.CreateCard{ListId: "todo", Title: "From the SDK"},
		}}))
		cards := 0
		for range must(replica.Wait(ctx, must(entry.Wait(ctx)).GetCursor())).Cards("todo") {
			cards++
		}
		fmt.Println(cards)
		outbox.Close()
		replica.Close()
		c.Close()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
