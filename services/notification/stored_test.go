package notification_test

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

func (p *pair) export() []byte {
	var file bytes.Buffer
	noNames := func([]string) (map[string]string, error) { return nil, nil }
	if err := archive.WriteJSON(&file, p.id, importfile.HistoryOf(p.owner.History(p.T, p.id, "")), noNames); err != nil {
		p.Fatal(err)
	}
	return file.Bytes()
}

// restore starts a server from a backup of another.
func restore(t *testing.T, server *servertest.Server, options ...servertest.Option) *servertest.Server {
	client := remote.Dial(remote.Connection{URL: server.URL, Token: server.Operator.Token})
	defer client.Close()
	file, dir := servertest.Must(client.Backup(t.Context(), new(boardlogv1.BackupRequest))), t.TempDir()
	defer file.Close()
	content := bytes.NewReader(servertest.Must(io.ReadAll(file)))
	servertest.Must(backup.Restore(t.Context(), content, natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)}))
	return servertest.Start(t, append(options, servertest.With(func(config *services.Config) { config.DataDir = dir }))...)
}

func TestARebuildRepeatsNothingAndABackupKeepsEverything(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	p := newPair(t, server, "b")
	p.watch(`,"cardId":"c"`)
	p.do(`{"setRule":{"on":["label.created"],"then":[{"addComment":{"cardId":"c","text":"Read, <@PAT>"}}]}}, {"createLabel":{}}`)
	p.await("mention b/c x1")
	rebuild := servertest.Must(server.Operator.Admin.Rebuild(t.Context(), new(boardlogv1.RebuildRequest)))
	defer rebuild.Close()
	p.do(`{"createLabel":{}}`)
	for _, err := rebuild.Receive(); !errors.Is(err, io.EOF); _, err = rebuild.Receive() {
		if err != nil {
			t.Fatal(err)
		}
	}
	p.await("mention b/c x1", "mention b/c x1")
	p.expect("mention b/c x1", "mention b/c x1")
	p.owner.DueSoon(t, p.id, map[string]time.Duration{"c": 0})

	restored := restore(t, server)
	p.pat = restored.As(t, p.pat)
	testenv.Eventually(t, "the change and the reminder have arrived", func() bool { return len(p.unread()) == 2 })
	if all := inboxOf(t, p.pat, `{}`); len(all.GetNotifications()) != 5 {
		t.Errorf("the restored inbox is %v", all)
	}
}

func TestWhatIsStored(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	server, conn := servertest.Start(t, servertest.WithNATS(url)), testenv.Connect(t, natsconn.Config{URL: url})
	state := servertest.Must(statestore.Open(t.Context(), conn))
	inboxes := statestore.NewTable[*stored.Inbox](state, statestore.Optional, "inbox")
	watches := statestore.NewTable[*stored.BoardWatches](state, statestore.Optional, "watch")
	inbox := func(p *pair) statestore.Entry[*stored.Inbox] {
		return servertest.Must(inboxes.Get(p.Context(), p.pat.UserID))
	}
	watched := func(p *pair) bool { return len(servertest.Must(watches.Keys(p.Context(), p.id+".*"))) > 0 }
	notified := func(t *testing.T, boardID string) *pair {
		p := newPair(t, server, boardID)
		p.watch("")
		p.do(`{"addComment":{"cardId":"c","text":"A secret, <@PAT>"}}`)
		p.await("mention " + boardID + "/c x1")
		return p
	}

	t.Run("has no text, and goes with its user", func(t *testing.T) {
		p := notified(t, "erased")
		if content := inbox(p).Value.String(); strings.Contains(content, "secret") || strings.Contains(content, "Ship") {
			t.Errorf("the inbox holds %s", content)
		}
		servertest.Must(server.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: p.pat.UserID}))
		if inbox(p).Revision != 0 || watched(p) {
			t.Error("something of the erased user is left")
		}
	})
	t.Run("goes with its board", func(t *testing.T) {
		p := notified(t, "purged")
		servertest.Must(p.owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: p.id}))
		if left := p.unread(); len(left) > 0 {
			t.Errorf("got %q", left)
		}
		testenv.Eventually(t, "the board is forgotten", func() bool { return len(inbox(p).Value.GetEntries()) == 0 && !watched(p) })
	})
	t.Run("takes one write for many events", func(t *testing.T) {
		p := notified(t, "busy")
		before := inbox(p).Revision
		p.do(strings.Repeat(`{"addComment":{"cardId":"c","text":"More"}},`, 199) + `{"updateCard":{"cardId":"c","done":true}}`)
		p.await("mention busy/c x1", "watching busy/c x200")
		if writes := inbox(p).Revision - before; writes > 50 { // The count includes the consumers' own saves.
			t.Errorf("200 events took %d writes", writes)
		}
	})
}

func TestDatesThatAnEarlierBuildStoredGetReminders(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	p := newPair(t, server, "b")
	p.do(`{"addAssignee":{"cardId":"c","userId":"PAT"}}`)
	p.owner.DueSoon(t, p.id, map[string]time.Duration{"c": 0})
	server.Stop()
	if err := statestore.Discard(t.Context(), testenv.Connect(t, natsconn.Config{URL: url})); err != nil {
		t.Fatal(err)
	}
	p.pat = server.Another(t).As(t, p.pat)
	p.await("due b/c x1")
}

func TestAnUnreadableBoardIsNotTakenForNothing(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	server := servertest.Start(t, servertest.WithNATS(url))
	p, other := newPair(t, server, "broken"), newPair(t, server, "sound")
	p.expect()
	log := testenv.Join(t, testenv.Connect(t, natsconn.Config{URL: url}), boardcache.Config{}).Log
	head := servertest.Must(log.Head(t.Context(), eventlog.Board(p.id))).Mark
	head.Tag = strings.Repeat("0", len(head.Tag))
	stray := []*boardlogv1.Event{{Seq: head.Seq + 1, Type: "card.updated", Time: timestamppb.Now()}}
	if err := log.Append(t.Context(), servertest.Must(eventlog.NewCommit(eventlog.Board(p.id), head, stray, nil))); err != nil {
		t.Fatal(err)
	}
	other.expect()

	if kept := inboxOf(t, p.pat, `{}`).GetNotifications(); len(kept) != 1 || kept[0].GetExcerpt() != "" {
		t.Errorf("the inbox is %v", kept)
	}
	feed := servertest.Must(other.pat.Replay.ReplayLog(t.Context(), new(boardlogv1.ReplayLogRequest)))
	defer feed.Close()
	warnings := 0
	for frame, err := feed.Receive(); !errors.Is(err, io.EOF); frame, err = feed.Receive() {
		if err != nil || strings.Contains(frame.String(), p.id) {
			t.Fatalf("a stranger to the board gets %v, %v", frame, err)
		}
		if frame.GetUnreadable() != nil {
			warnings++
		}
	}
	if warnings != 1 {
		t.Errorf("the feed has %d warnings", warnings)
	}
}
