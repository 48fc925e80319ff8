package checkpoint

import (
	"os"
	"reflect"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Other builds share a checkpoint, so the file is never changed.
func TestAFrozenCheckpointKeepsItsMeaning(t *testing.T) {
	frozen, err := os.ReadFile("testdata/ahead_and_backlog.json")
	if err != nil {
		t.Fatal(err)
	}
	var got Checkpoint
	if err := bson.UnmarshalExtJSON(frozen, false, &got); err != nil {
		t.Fatal(err)
	}
	start, end := Position{Seq: 10, Tag: "a"}, Position{Seq: 30, Tag: "c"}
	deferred := Span{
		Owner: "board.one", Since: start, After: Position{Seq: 4, Tag: "d"}, Last: Position{Seq: 20, Tag: "b"},
		LastSeq: 7, Purged: true,
	}
	want := Checkpoint{
		Lease: Lease{Holder: "node", Term: 3, Beat: 9},
		Live:  &Generation{ID: "g1", Term: 3, Position: start, Ahead: &Ahead{Position: end, Deferred: []Span{deferred}}},
		Building: &Generation{
			ID: "g2", Term: 3, Backlog: &Backlog{Until: end, Next: Span{Owner: "board.two", LastSeq: 2}, Commits: 5, Events: 6},
		},
		Redo: []Redo{{ID: "r1", Owner: "board.one", Indexed: true}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, with %+v and %+v", got, got.Live, got.Building)
	}
}
