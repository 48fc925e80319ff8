package backup_test

import (
	"bytes"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestAMistypedIDToLeaveOutIsRefused(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	server.Operator.NewBoard(t, "salaries")

	file, err := download(t, server, "salarys")
	if servertest.Refused(t, err, refusal.NotFound); len(file) > 0 {
		t.Fatalf("%d bytes were sent", len(file))
	}
	if text := inflate(servertest.Must(download(t, server, "salaries"))); bytes.Contains(text, []byte("salaries")) {
		t.Fatalf("the file holds %q", text)
	}
}
