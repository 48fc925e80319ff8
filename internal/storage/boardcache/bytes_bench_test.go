package boardcache

import (
	"fmt"
	"runtime"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/stored"
)

// BenchmarkHeldAgainstCounted compares the heap that loaded boards hold with what the cache counts.
func BenchmarkHeldAgainstCounted(b *testing.B) {
	for _, shape := range []struct{ cards, comments int }{{30, 0}, {100, 2}, {450, 0}} {
		b.Run(fmt.Sprintf("%d cards, %d comments each", shape.cards, shape.comments), func(b *testing.B) {
			body := commitOf(b, shape.cards, shape.comments)
			for b.Loop() {
				views, counted, before := make([]View, 500), 0, heap()
				for i := range views {
					var decoded stored.Commit
					if err := proto.Unmarshal(body, &decoded); err != nil {
						b.Fatal(err)
					}
					views[i].State = board.Empty().Apply(decoded.GetEvents()...)
					counted += views[i].bytes()
				}
				b.ReportMetric((heap()-before)/float64(counted), "held/counted")
				runtime.KeepAlive(views)
			}
		})
	}
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func commitOf(b *testing.B, cards, comments int) []byte {
	commands := []*boardlogv1.Command{
		{Kind: &boardlogv1.Command_CreateBoard{CreateBoard: &boardlogv1.CreateBoard{Name: "Plans"}}},
		{Kind: &boardlogv1.Command_CreateList{CreateList: &boardlogv1.CreateList{ListId: "todo", Name: "To do"}}},
	}
	for range cards {
		card := &boardlogv1.CreateCard{CardId: ids.New(), ListId: "todo", Title: "A title of the usual length"}
		commands = append(commands, &boardlogv1.Command{Kind: &boardlogv1.Command_CreateCard{CreateCard: card}})
		for range comments {
			comment := &boardlogv1.AddComment{CardId: card.GetCardId(), Text: "Done, but for one thing."}
			commands = append(commands, &boardlogv1.Command{Kind: &boardlogv1.Command_AddComment{AddComment: comment}})
		}
	}
	decision, err := board.Decide(board.Empty(), board.Request{Target: "b", NewID: ids.New, Caller: board.Caller{ID: "usr_a"}}, commands)
	if err != nil {
		b.Fatal(err)
	}
	body, err := proto.Marshal(&stored.Commit{Events: decision.Events})
	if err != nil {
		b.Fatal(err)
	}
	return body
}
