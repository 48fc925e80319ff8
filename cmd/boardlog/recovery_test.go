package main

import (
	"io"
	"syscall"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestAClosedPipeEndsOnlyADryRun(t *testing.T) {
	step := &boardlogv1.BulkUndoResponse{Step: &boardlogv1.RecoveryStep{Events: []*boardlogv1.Event{{Seq: 1}}}}
	for _, dryRun := range []bool{false, true} {
		a := newApp(process{stdout: closedPipe{}, stderr: io.Discard})
		a.json = true
		if err := a.newRecoveryPrinter(target{}, "board", dryRun).print(t.Context(), step); (err != nil) != dryRun {
			t.Errorf("with dryRun %v, got %v", dryRun, err)
		}
	}
}
