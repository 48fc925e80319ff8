package migrationsfree

import (
	"errors"
	"io"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/dedup"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a server, and a way to its log behind its back.
type site struct {
	*servertest.Server
	*testenv.LogEnv
}

// newSite starts a server on a NATS that holds some messages already.
func newSite(t *testing.T, messages []message, options ...servertest.Option) site {
	url := testenv.StartNATS(t, func(options *server.Options) { options.SyncAlways = false }).URL()
	conn := testenv.Connect(t, natsconn.Config{URL: url})
	thaw(t, conn.JetStream, messages)
	return site{servertest.Start(t, append(options, servertest.WithNATS(url))...), testenv.Join(t, conn, boardcache.Config{})}
}

// append stores an event that no command of this build gives.
func (s site) append(t *testing.T, boardID string, event *boardlogv1.Event) {
	head := servertest.Must(s.Log.Head(t.Context(), eventlog.Board(boardID)))
	event.Seq, event.Time, event.ActorId = head.Seq+1, timestamppb.Now(), s.Operator.UserID
	must(t, s.Log.Append(t.Context(), servertest.Must(eventlog.NewCommit(head.Key, head.Mark, []*boardlogv1.Event{event}, nil))))
}

// snapshot has a board saved in every kind of snapshot, as a node would once they fell due.
func (s site) snapshot(t *testing.T, boardID string) {
	key := eventlog.Board(boardID)
	eager := testenv.Join(t, s.Conn, boardcache.Config{SnapshotBytes: 1}).Boards
	view := servertest.Must(eager.Current(t.Context(), key))
	servertest.Must(eager.LookUpRequest(t.Context(), key, view.Head, dedup.Hash{}))
	head := servertest.Must(s.Log.Head(t.Context(), key))
	testenv.SavePack(t, s.Conn, s.Log, key, head.First)
	must(t, head.Decode())
	eager.Appended(head, view.State)
	for _, name := range []eventlog.SnapshotName{eventlog.StateSnapshot(head.Seq), eventlog.RequestsSnapshot} {
		testenv.Eventually(t, "snapshot "+string(name)+" is saved", func() bool {
			_, _, err := s.Log.LoadSnapshot(t.Context(), key, name)
			return err == nil
		})
	}
}

// verify fails at any difference, and returns the last report.
func (s site) verify(t *testing.T) (last *boardlogv1.VerifyResponse) {
	t.Helper()
	stream := servertest.Must(s.Operator.Admin.Verify(t.Context(), &boardlogv1.VerifyRequest{}))
	defer stream.Close()
	for !last.GetDone() {
		var err error
		if last, err = stream.Receive(); err != nil || len(last.GetDifferences()) > 0 {
			t.Fatalf("verify found %v: %v", last.GetDifferences(), err)
		}
	}
	return last
}

// histories returns every event as the API gives it, by the key of its history.
func (s site) histories(t *testing.T) map[string][]*boardlogv1.Event {
	stream := servertest.Must(s.Operator.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{}))
	defer stream.Close()
	all := map[string][]*boardlogv1.Event{}
	for {
		page, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		key := eventlog.Board(page.GetBoardId())
		if page.GetWorkspaceId() != "" {
			key = eventlog.Workspace(page.GetWorkspaceId())
		}
		if len(page.GetEvents()) > 0 {
			all[string(key)] = append(all[string(key)], page.GetEvents()...)
		}
	}
}

// records returns what a board or a workspace holds now, which once it is purged is nothing.
func (s site) records(t *testing.T, key eventlog.Key) servertest.Records {
	records := servertest.Records{}
	if servertest.Must(s.Log.Head(t.Context(), key)).Purged {
		return records
	}
	if key.WorkspaceID() != "" {
		records.Put(servertest.Must(s.Operator.Workspace.GetWorkspace(t.Context(), &boardlogv1.GetWorkspaceRequest{WorkspaceId: key.WorkspaceID()})).GetRecords())
	} else {
		records, _ = s.Operator.Records(t, key.BoardID())
	}
	return records
}
