package terminal

import (
	"math"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func TestBytes(t *testing.T) {
	for bytes, want := range map[uint64]string{
		0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1<<20 - 1: "1.0 MiB", 5 << 30: "5.0 GiB", math.MaxUint64: "16.0 EiB",
	} {
		if got := Bytes(bytes); got != want {
			t.Errorf("%d is %q, want %q", bytes, got, want)
		}
	}
}

func TestUsageNeverShowsAFaultAsZero(t *testing.T) {
	report := &boardlogv1.GetUsageResponse{
		Stores:       []*boardlogv1.StoreUsage{{Name: "mongodb", Fault: "no answer"}},
		IndexFilling: true, UncountedCommits: 7, WorkspacesFault: "no documents",
	}
	got := Usage(report, nil, nil) + strings.Join(UsageGaps(report), "\n")
	const want = `STORE    SIZE
mongodb  unknown
mongodb: no answer
workspaces: no documents
this node's board index is still filling, and has yet to count 7 commits; try again later`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}
