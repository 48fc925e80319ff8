package main

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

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

func TestAnInterruptedUndoGivesTheExactTimeToResumeFrom(t *testing.T) {
	request := &boardlogv1.BulkUndoRequest{Since: timestamppb.New(time.Date(2026, 3, 1, 14, 30, 0, 5e8, time.UTC))}
	printer := newApp(process{stdout: io.Discard, stderr: io.Discard}).newUndoPrinter(request, target{})
	if err := printer.print(t.Context(), &boardlogv1.BulkUndoResponse{RecoveryId: "ID"}); err != nil {
		t.Fatal(err)
	}
	err := printer.interrupted(t.Context(), io.ErrUnexpectedEOF)
	if !strings.HasSuffix(err.Error(), "again with --since 2026-03-01T14:30:00.5Z --resume ID") {
		t.Error(err)
	}
}
