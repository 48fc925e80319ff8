package natsconn

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestABatchEndsWhereAMessageWasLostOnTheWay(t *testing.T) {
	// Sequences 2 to 4 are not in the stream. Sequence 6 was sent and lost.
	arrived := func(yield func(*jetstream.RawStreamMsg, error) bool) {
		for i, sequence := range []uint64{1, 5, 7} {
			header := nats.Header{jetstream.LastSequenceHeader: {[]string{"0", "1", "6"}[i]}}
			if !yield(&jetstream.RawStreamMsg{Sequence: sequence, Header: header}, nil) {
				return
			}
		}
	}
	var visited []uint64
	visitUntilGap(arrived, func(message *jetstream.RawStreamMsg) { visited = append(visited, message.Sequence) })
	if !slices.Equal(visited, []uint64{1, 5}) {
		t.Errorf("visited %v", visited)
	}
}
