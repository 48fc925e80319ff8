package eventlog_test

import (
	"math/rand/v2"
	"testing"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestScannersThatShareAWindowEachGetTheWholeLog(t *testing.T) {
	env, random := testenv.Log(t), rand.New(rand.NewPCG(1, 1))
	log, window := env.Log, env.Log.Window()
	var head eventlog.Mark
	for range 3 {
		commits := make([]*eventlog.Commit, eventlog.MaxBatch)
		for i := range commits {
			commits[i] = commitAfter(one, head, 1)
			head = commits[i].Mark
		}
		if err := log.Append(t.Context(), commits...); err != nil {
			t.Fatal(err)
		}
		head = commits[len(commits)-1].Mark
	}

	at := []uint64{1500, 1500, 0, 700, 2990}
	var scanners []*eventlog.Scanner
	for _, after := range at {
		scanners = append(scanners, window.Scan(after))
	}
	first, second := must(scanners[0].Next(t.Context(), 1501)), must(scanners[1].Next(t.Context(), 1501))
	if first[0].Events[0] != second[0].Events[0] {
		t.Error("a commit was decoded twice")
	}
	at[0], at[1] = 1501, 1501
	for range 100 {
		n := random.IntN(len(scanners))
		for _, commit := range must(scanners[n].Next(t.Context(), min(at[n]+1+random.Uint64N(1500), head.StreamSeq))) {
			at[n]++
			if commit.Err != nil || commit.StreamSeq != at[n] || commit.Events[0].GetSeq() != at[n] {
				t.Fatalf("scanner %d got %+v in place of %d", n, commit, at[n])
			}
		}
	}
	for n, reached := range at {
		if reached != head.StreamSeq {
			t.Errorf("scanner %d stopped at %d", n, reached)
		}
	}
	if stream := must(env.Conn.JetStream.Stream(t.Context(), "BOARDLOG")); stream.CachedInfo().State.Consumers > 1 {
		t.Errorf("beside the feed's, %d consumers are left", stream.CachedInfo().State.Consumers-1)
	}
}
