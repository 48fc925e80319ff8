package eventlog_test

import (
	"math/rand/v2"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestLastUpToStepsBackOverGaps(t *testing.T) {
	t.Parallel()
	env, random := testenv.Log(t), rand.New(rand.NewPCG(1, 1))
	stream := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG"))
	// want has the answer for each stream sequence.
	want := []uint64{0}
	for head := (eventlog.Mark{}); head.StreamSeq < 60; {
		head = grow(t, env.Log, one, head, 1)
		if head.StreamSeq > 3 && random.IntN(5) == 0 || head.StreamSeq == 60 {
			want = append(want, head.StreamSeq)
			continue
		}
		want = append(want, want[len(want)-1])
	}
	for streamSeq, last := range want {
		if last != uint64(streamSeq) {
			if err := stream.DeleteMsg(t.Context(), uint64(streamSeq)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for streamSeq, last := range append(want, 60, 60) {
		if got, err := env.Log.LastUpTo(t.Context(), uint64(streamSeq)); got != last || err != nil {
			t.Errorf("up to %d: got %d, %v, want %d", streamSeq, got, err, last)
		}
	}
}
