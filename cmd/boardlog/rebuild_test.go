package main

import (
	"errors"
	"io"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func TestARebuildPrintsJSONOnlyForProgress(t *testing.T) {
	var stdout strings.Builder
	a := newApp(process{stdout: &stdout, stderr: io.Discard})
	a.json = true
	err := a.followJob("rebuilt", func(report func(*boardlogv1.RebuildResponse) error) error {
		return errors.Join(
			report(&boardlogv1.RebuildResponse{CommitsDone: 5, EventsPerSecond: 900}),
			report(&boardlogv1.RebuildResponse{CommitsDone: 5, EventsPerSecond: 450}),
			report(&boardlogv1.RebuildResponse{CommitsDone: 5, EventsPerSecond: 300, Done: true}),
		)
	})
	if err := errors.Join(err, a.out.Flush()); err != nil || strings.Count(stdout.String(), "\n") != 2 {
		t.Errorf("got %v after %s", err, &stdout)
	}
}
