package testenv

import (
	"testing"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
)

// SavePack stores a pack of a board's commits from event first on, as a node of the first release does.
func SavePack(t testing.TB, conn *natsconn.Conn, log *eventlog.Log, key eventlog.Key, first uint64) {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	head, err := log.Head(t.Context(), key)
	check(err)
	pack := new(stored.Pack)
	for commit, err := range log.ReadEncoded(t.Context(), key, head.Mark, first, head.Seq) {
		check(err)
		message, err := conn.Next(t.Context(), conn.StreamName("BOARDLOG"), natsconn.AllSubjects, commit.StreamSeq)
		check(err)
		pack.Commits = append(pack.Commits, &stored.CopiedCommit{
			StreamSeq: commit.StreamSeq, Header: message.Header.Get("Boardlog-Commit"), Body: message.Data,
		})
	}
	encoded, err := proto.Marshal(pack)
	check(err)
	parts := []*stored.SnapshotPart{{Pack: s2.Encode(nil, encoded)}}
	check(log.SaveSnapshot(t.Context(), key, eventlog.PackSnapshot(first), head.Mark, parts))
}
