package eventlog_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv"
)

func skimNone(*eventlog.Commit) bool { return false }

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
		scanners = append(scanners, window.Scan(after, skimNone))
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

func TestAWindowKeepsOnlyTheHeadersOfAnImport(t *testing.T) {
	env := testenv.Log(t)
	log, window := env.Log, env.Log.Window()
	var head eventlog.Mark
	commits := make([]*eventlog.Commit, 80)
	for i := range commits {
		event := &boardlogv1.Event{Seq: head.Seq + 1, Time: timestamppb.Now(), Type: strings.Repeat("x", 100<<10)}
		commits[i] = must(eventlog.NewCommit(one, head, []*boardlogv1.Event{event}, nil))
		head = commits[i].Mark
	}
	if err := log.Append(t.Context(), commits...); err != nil {
		t.Fatal(err)
	}
	end := commits[len(commits)-1].StreamSeq
	first := must(window.Scan(0, skimNone).Next(t.Context(), end))
	second := must(window.Scan(0, skimNone).Next(t.Context(), end))
	if len(first) < 30 || len(second) != len(first) || first[0].Events != nil {
		t.Fatalf("the scanners got %d and %d commits, and the first has %d events", len(first), len(second), len(first[0].Events))
	}
	for i, commit := range second {
		if err := log.Decode(t.Context(), commit); err != nil || commit.Err != nil {
			t.Fatal(err, commit.Err)
		}
		if !proto.Equal(commit.Events[0], commits[i].Events[0]) {
			t.Errorf("commit %d came back changed", i)
		}
	}
}
