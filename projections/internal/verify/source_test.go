package verify

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheFindingsAreTheSameFromMemoryFromAFileAndWithNoDisk(t *testing.T) {
	const boards, commits = roundBoards + 2, 3
	ctx, conn := t.Context(), testenv.Connect(t, natsconn.Config{Dir: t.TempDir()})
	log, heads := must(eventlog.Open(ctx, conn, slog.New(slog.DiscardHandler))), make([]eventlog.Mark, boards)
	for seq := range uint64(commits) {
		batch := make([]*eventlog.Commit, boards)
		for i := range batch {
			events := []*boardlogv1.Event{{Seq: seq + 1, Time: timestamppb.Now()}}
			batch[i] = must(eventlog.NewCommit(eventlog.Board(fmt.Sprintf("%02d", i)), heads[i], events, nil))
		}
		if err := log.Append(ctx, batch...); err != nil {
			t.Fatal(err)
		}
		for i, commit := range batch {
			heads[i] = commit.Mark
		}
	}
	// The first board loses its first commit, and the last board its second.
	for _, streamSeq := range []uint64{1, 2 * boards} {
		if err := must(conn.JetStream.Stream(ctx, "BOARDLOG")).DeleteMsg(ctx, streamSeq); err != nil {
			t.Fatal(err)
		}
	}

	var first []string
	for _, with := range []struct {
		sortBytes int
		dir       string
		warns     bool
	}{{1 << 20, t.TempDir(), false}, {4096, t.TempDir(), false}, {4096, filepath.Join(t.TempDir(), "missing"), true}} {
		t.Setenv("TMPDIR", with.dir)
		var logged bytes.Buffer
		var found []string
		var last *boardlogv1.VerifyResponse
		target := Target{Log: log, SortBytes: with.sortBytes, Logger: slog.New(slog.NewTextHandler(&logged, nil))}
		err := Run(ctx, target, &boardlogv1.VerifyRequest{}, func(report *boardlogv1.VerifyResponse) error {
			for _, difference := range report.GetDifferences() {
				found = append(found, difference.GetDetail())
			}
			last = report
			return nil
		})
		if first == nil {
			first = found
		}
		if err != nil || len(found) != 2 || !strings.HasPrefix(found[0], "board 00") || !slices.Equal(found, first) ||
			last.GetEvents() != (boards-2)*commits+1 || (logged.Len() > 0) != with.warns {
			t.Errorf("with %v, found %q in %v, logged %q, and got %v", with, found, last, &logged, err)
		}
	}
}
