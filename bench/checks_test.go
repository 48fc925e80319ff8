package main

import (
	"slices"
	"testing"
	"time"

	"github.com/centrifugal/protocol"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

func must(message []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return message
}

// encodings returns the numbers as each server would send them, with the reader for that.
func encodings(numbers ...uint64) map[string]func(visit func(uint64) error) error {
	var events []*boardlogv1.Event
	var replies []byte
	for _, number := range numbers {
		events = append(events, &boardlogv1.Event{Seq: number, UndoesSeq: 99, Type: "card.updated"})
		reply := &protocol.Reply{Push: &protocol.Push{Channel: "0", Pub: &protocol.Publication{Offset: number, Data: []byte("data")}}}
		replies = protowire.AppendBytes(replies, must(protocol.NewProtobufReplyEncoder().Encode(reply)))
	}
	watch := &boardlogv1.SocketResponse_Watch{Watch: &boardlogv1.WatchResponse{BoardId: "b", Events: events, CaughtUp: true}}
	frame := must(proto.Marshal(&boardlogv1.SocketResponse{Kind: watch}))
	commit := must(proto.Marshal(&stored.Commit{Events: events, Receipts: []*stored.Receipt{{FirstSeq: 77}}}))
	of := func(read numberReader, message []byte) func(func(uint64) error) error {
		return func(visit func(uint64) error) error { return read(message, visit) }
	}
	return map[string]func(func(uint64) error) error{
		"socket": of(seqsInSocketResponse.each, frame), "centrifuge": of(offsetInReply.eachDelimited, replies),
		"commit": of(seqsInCommit.each, commit), "decoded commit": of(decodeCommit, commit),
	}
}

func TestReceiversAcceptOnlyAnUnbrokenSequence(t *testing.T) {
	whole := []uint64{300, 301, 302}
	for _, numbers := range [][]uint64{whole, {300, 302}, {300, 300, 301}, {301, 302}} {
		for name, read := range encodings(numbers...) {
			received := sequence{299}
			err := read(received.accept)
			if want := slices.Equal(numbers, whole); (err == nil) != want || want && received.last != 302 {
				t.Errorf("%s of %v: got %v, at %d", name, numbers, err, received.last)
			}
		}
	}
}

func TestAHigherRatioIsBetterForUs(t *testing.T) {
	of := row{name: "row", judged: []measure{writeRate, writeP50}, target: 2}
	ours := medians([]figures{{writeRate: 9000, writeP50: 8}, {writeRate: 10, writeP50: 1}, {writeRate: 30, writeP50: 4}})
	got := outcome{of, ours, figures{writeRate: 10, writeP50: 2}}.results()
	if want := []result{{"row/rate", 30, 10, "commands/s", 3}, {"row/write", 4, 2, "ms", 0.5}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if met, missed := of.verdict(2), of.verdict(1.99); met != "2, met" || missed != "2, MISSED" {
		t.Errorf("the verdicts are %q and %q", met, missed)
	}
}

func TestPercentile(t *testing.T) {
	var times []time.Duration
	for n := range 200 {
		times = append(times, time.Duration(200-n)*time.Millisecond)
	}
	if p50, p99, most := percentile(times, 0.5), percentile(times, 0.99), percentile(times, 1); p50 != 100 || p99 != 198 || most != 200 {
		t.Errorf("got %v, %v and %v", p50, p99, most)
	}
}

func TestWritersAcceptOnlyAnUnbrokenSequenceOnEachBoard(t *testing.T) {
	for _, c := range []struct {
		later []receipt
		whole bool
	}{
		{[]receipt{{board: 1, seq: 42}, {board: 0, seq: 31}, {board: 1, seq: 41}}, true},
		{[]receipt{{board: 0, seq: 32}}, false},
		{[]receipt{{board: 1, seq: 41}, {board: 1, seq: 41}}, false},
		{[]receipt{{board: 2, seq: setupEvents}}, false},
	} {
		w := new(stage).writers(nil, boardIDs(3), firstCards)
		if err := w.check([]receipt{{board: 0, seq: 30}, {board: 1, seq: 40}}); err != nil {
			t.Fatal(err)
		}
		if err := w.check(c.later); (err == nil) != c.whole {
			t.Errorf("%v: got %v", c.later, err)
		}
	}
}

func TestAHoldAllowsOneLateSampleInAHundred(t *testing.T) {
	s := &stage{bench: &bench{options: options{scale: 1}}}
	h := s.writers(nil, nil, 0).newHold(3000)
	if h.count != 180_000 || h.samples != 1200 {
		t.Fatalf("a hold has %d writes and %d samples", h.count, h.samples)
	}
	// A write that is answered after its deadline is late without any query.
	for late := 1; late <= 13; late++ {
		if err := h.sample(t.Context(), receipt{}, time.Time{}); err != nil || h.failed() != (late == 13) {
			t.Errorf("after %d late samples: failed is %v, and the error %v", late, h.failed(), err)
		}
	}
}

func TestAQuickFailureLowersTheRateMost(t *testing.T) {
	for _, c := range []struct {
		failedAfter, searched time.Duration
		want                  string
	}{
		{time.Second, 0, "750"}, {5 * time.Second, 0, "800"}, {time.Minute, 0, "900"}, {time.Minute, time.Hour, "800"},
	} {
		if got := rounded(lowerRate(1000, c.failedAfter, c.searched)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
