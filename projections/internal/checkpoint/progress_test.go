package checkpoint

import (
	"reflect"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/boardlog/boardlog/internal/storage/lease"
)

// older is a checkpoint as a build without deferred boards reads it.
type older struct {
	Lease Lease `bson:"lease"`
	Live  struct {
		Position Position `bson:"position"`
		Unknown  bson.M   `bson:",inline"`
	} `bson:"live"`
}

func recode[To any](t *testing.T, from any) *To {
	t.Helper()
	data, err := bson.Marshal(from)
	to := new(To)
	if err == nil {
		err = bson.Unmarshal(data, to)
	}
	if err != nil {
		t.Fatal(err)
	}
	return to
}

func TestAnOlderBuildSeesOnlyWhatIsTrueForEveryBoard(t *testing.T) {
	spans := []Span{
		{Owner: "board.a", Since: Position{40, "x"}, Last: Position{90, "y"}, LastSeq: 7},
		{Owner: "board.b", Since: Position{20, "z"}, Last: Position{21, "w"}, LastSeq: 1, Purged: true},
	}
	saved := &Checkpoint{Live: &Generation{}}
	saved.SetLeaseState(lease.State{Holder: "new", Term: 5})
	saved.Live.Advance(Position{100, "end"}, spans)

	old := recode[older](t, saved)
	if old.Live.Position != spans[1].Since {
		t.Fatalf("an older build reads position %v", old.Live.Position)
	}
	// It also writes the checkpoint without holding the lease, to store an operator's request.
	kept := recode[Checkpoint](t, old)
	for streamSeq, want := range map[uint64][]string{20: nil, 21: {"board.b"}, 100: {"board.a", "board.b"}} {
		if except, reaches := kept.LiveReaches(streamSeq); !reaches || !reflect.DeepEqual(except, want) {
			t.Errorf("at %d: %v, except %v", streamSeq, reaches, except)
		}
	}
	if _, reaches := kept.LiveReaches(101); reaches {
		t.Error("it reaches a commit that was not read")
	}

	old.Lease = Lease{Holder: "old", Term: 6}
	taken := recode[Checkpoint](t, old)
	if _, reaches := taken.LiveReaches(21); reaches {
		t.Error("the records still count while an older build holds the lease")
	}
	taken.SetLeaseState(lease.State{Holder: "new", Term: 7})
	if taken.Live.Reached() != spans[1].Since {
		t.Errorf("the next holder starts from %v", taken.Live.Reached())
	}
}
