package client_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// boardWithCard returns a user, their client, and a copy of a board with the card "c".
func boardWithCard(t *testing.T, server *servertest.Server) (*servertest.Client, *client.Client, *client.Board) {
	user := server.NewUser(t, "user")
	user.NewBoard(t, "b")
	user.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"First","description":"One.\nTwo.\nThree.\n"}}`)
	c := dial(t, user.URL, user.Token, client.Config{})
	return user, c, reach(t, follow(t, c, "b", client.FollowOptions{}), "")
}

// unreachable returns a client of a server that is not running.
func unreachable(t *testing.T) *client.Client {
	return dial(t, fmt.Sprint("http://127.0.0.1:", testenv.FreePort(t)), "token", client.Config{})
}

// withStore runs one life of a program whose outbox is in dir.
func withStore(t *testing.T, c *client.Client, dir string, run func(*client.Outbox)) {
	store := servertest.Must(client.OpenFileStore(dir))
	defer store.Close()
	outbox := openOutbox(t, c, store)
	defer outbox.Close()
	run(outbox)
}

func flush(t *testing.T, outbox *client.Outbox) {
	t.Helper()
	if err := outbox.Flush(patient(t)); err != nil {
		t.Fatal(err)
	}
}

func TestEditsWhoseAnswersAreLostLandOnceAfterARestart(t *testing.T) {
	user, c, seen := boardWithCard(t, servertest.Start(t))
	network, dir := startProxy(t, user.URL), t.TempDir()
	network.spoilWith(func(string) fault { return drop })
	var first []*client.Entry
	withStore(t, dial(t, network.URL, user.Token, client.Config{}), dir, func(outbox *client.Outbox) {
		for i := range 12 {
			first = append(first, servertest.Must(outbox.Add(seen, commands(`{"updateCard":{"cardId":"c","title":"%d"}},{"addComment":{"cardId":"c","text":"x"}}`, i)...)))
		}
		until(t, outbox, "an attempt has failed", func() bool { return first[0].Err() != nil })
	})
	if _, err := first[0].Wait(t.Context()); !errors.Is(err, client.ErrClosed) || len(user.History(t, "b", seen.Cursor())) != 2 {
		t.Fatalf("want the first request applied and unanswered; got %v", err)
	}

	withStore(t, dial(t, network.URL, user.Token, client.Config{}), dir, func(outbox *client.Outbox) {
		for i, entry := range outbox.Waiting() {
			if request := entry.Request(); !proto.Equal(request, first[i].Request()) || request.GetSince() != seen.Cursor() {
				t.Errorf("loaded %v, want %v", request, first[i].Request())
			}
		}
		network.spoilWith(nil)
		flush(t, outbox)
	})
	history := user.History(t, "b", seen.Cursor())
	if len(history) != 2*len(first) {
		t.Fatalf("%d events, want %d", len(history), 2*len(first))
	}
	for i, event := range history {
		if want := first[i/2].Request().GetRequestId(); event.GetRequestId() != want {
			t.Errorf("event %d is from request %s, want %s", i, event.GetRequestId(), want)
		}
	}
	withStore(t, c, dir, func(outbox *client.Outbox) {
		if left := len(outbox.Waiting()) + len(outbox.Refused()); left > 0 {
			t.Errorf("%d entries are left", left)
		}
	})
}

func TestARefusalIsKeptAndHoldsNothingUp(t *testing.T) {
	user, c, seen := boardWithCard(t, servertest.Start(t))
	user.Do(t, "b", `{"updateCard":{"cardId":"c","title":"Theirs"}}`)
	dir := t.TempDir()
	withStore(t, c, dir, func(outbox *client.Outbox) {
		refused := servertest.Must(outbox.Add(seen, commands(`{"updateCard":{"cardId":"c","title":"Mine"}}`)...))
		next := servertest.Must(outbox.Add(seen, commands(`{"updateCard":{"cardId":"c","done":true}}`)...))
		_, err := refused.Wait(patient(t))
		servertest.Refused(t, err, boardlogv1.Reason_REASON_CONFLICT)
		if answer, err := next.Wait(patient(t)); len(answer.GetEvents()) != 1 || outbox.Discard(next) == nil {
			t.Errorf("the next request got %v, %v, or could be discarded", answer, err)
		}
	})
	withStore(t, unreachable(t), dir, func(outbox *client.Outbox) {
		kept := outbox.Refused()[0]
		current := servertest.Refused(t, kept.Err(), boardlogv1.Reason_REASON_CONFLICT).GetCurrent()
		if mine := kept.Request().GetCommands()[0].GetUpdateCard().GetTitle(); mine != "Mine" || current.GetCard().GetTitle() != "Theirs" {
			t.Errorf("kept %q against %v", mine, current)
		}
		if err := outbox.Discard(kept); err != nil {
			t.Error(err)
		}
	})
	if files := servertest.Must(filepath.Glob(filepath.Join(dir, "*.json"))); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}

// The copy never moves on here, as when answers come before their events.
func TestOwnEditsDoNotConflictAndOthersAreNotLost(t *testing.T) {
	user, c, seen := boardWithCard(t, servertest.Start(t))
	user.Do(t, "b", `{"editDescription":{"cardId":"c","text":"One.\nTwo.\nTheirs.\n"}}`)
	outbox := openOutbox(t, c, nil)
	for _, text := range []string{"Mine", "Mine again"} {
		edit := commands(`{"updateCard":{"cardId":"c","title":%q}},{"editDescription":{"cardId":"c","text":%q}}`, text, text+".\nTwo.\nThree.\n")
		if _, err := servertest.Must(outbox.Add(seen, edit...)).Wait(patient(t)); err != nil || edit[0].GetUpdateCard().GetBase() != nil {
			t.Fatalf("%v, or the caller's command was changed", err)
		}
	}
	records, _ := user.Records(t, "b")
	if got := records[api.DescriptionKey("c")].GetDescription().GetText(); got != "Mine again.\nTwo.\nTheirs.\n" {
		t.Errorf("the description is %q", got)
	}
}

func TestARevokedTokenStopsTheOutboxAndLosesNothing(t *testing.T) {
	server := servertest.Start(t)
	user, c, _ := boardWithCard(t, server)
	revoke(t, server, user)
	dir, create := t.TempDir(), servertest.Request("", `{"createBoard":{"name":"New"}}`)
	var boardID string
	withStore(t, c, dir, func(outbox *client.Outbox) {
		entry := servertest.Must(outbox.AddRequest(create))
		boardID = entry.Request().GetBoardId()
		_, waitErr := entry.Wait(patient(t))
		_, addErr := outbox.AddRequest(create)
		for _, err := range []error{waitErr, addErr, outbox.Flush(patient(t)), outbox.Err()} {
			if !errors.Is(err, client.ErrUnauthenticated) {
				t.Errorf("got %v", err)
			}
		}
	})
	token := servertest.Must(server.Operator.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{UserId: user.UserID})).GetToken()
	withStore(t, dial(t, user.URL, token, client.Config{}), dir, func(outbox *client.Outbox) { flush(t, outbox) })
	if events := servertest.Dial(t, user.URL, token).History(t, boardID, ""); len(events) != 1 {
		t.Errorf("the new board has %v", events)
	}
}

func TestOutboxRefusesWhatItCannotHold(t *testing.T) {
	outbox := openOutbox(t, unreachable(t), nil)
	titled := func(title string) *boardlogv1.SubmitRequest {
		request := servertest.Request("b", `{"createCard":{}}`)
		request.GetCommands()[0].GetCreateCard().Title = title
		return request
	}
	for name, request := range map[string]*boardlogv1.SubmitRequest{
		"nothing": nil, "no commands": {BoardId: "b"}, "too large": titled(strings.Repeat("x", 4<<20)), "not UTF-8": titled("\xff"),
	} {
		if _, err := outbox.AddRequest(request); err == nil {
			t.Errorf("%s: taken", name)
		}
	}
	request := servertest.Request("b", `{}`)
	for range 10_000 {
		servertest.Must(outbox.AddRequest(request))
	}
	if _, err := outbox.AddRequest(request); !errors.Is(err, client.ErrOutboxFull) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestFileStore(t *testing.T) {
	c, dir, request := unreachable(t), t.TempDir(), servertest.Request("b", `{"deleteCard":{"cardId":"c"}}`)
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	withStore(t, c, dir, func(outbox *client.Outbox) {
		servertest.Must(outbox.AddRequest(request))
		if _, err := client.OpenFileStore(dir); err == nil {
			t.Error("the directory was opened twice")
		}
	})

	// What a crash in the middle of a write leaves, and what a file manager does.
	write(".000000000002.json.123", `{"request":{"boardId":"b","commands":[{"createCard":{"title":"`+strings.Repeat("x", 1000))
	write(".DS_Store", "")
	withStore(t, c, dir, func(outbox *client.Outbox) { servertest.Must(outbox.AddRequest(request)) })
	if _, err := os.Stat(filepath.Join(dir, ".000000000002.json.123")); err == nil {
		t.Error("what the crash left is still there")
	}
	withStore(t, c, dir, func(outbox *client.Outbox) {
		blocked := filepath.Join(dir, "000000000003.json")
		if err := os.Mkdir(blocked, 0o700); err != nil {
			t.Fatal(err)
		}
		defer os.Remove(blocked)
		if _, err := outbox.AddRequest(request); err == nil || len(outbox.Waiting()) != 2 {
			t.Errorf("a write that cannot succeed gave %v and left %d waiting, want an error and 2", err, len(outbox.Waiting()))
		}
	})

	write("000000000007.json", `{"request":{"boardId":"b","commands":[{"teleportCard":{}}]}}`)
	store := servertest.Must(client.OpenFileStore(dir))
	defer store.Close()
	if _, err := c.OpenOutbox(t.Context(), store); err == nil || !strings.Contains(err.Error(), "entry 7") {
		t.Errorf("an entry that cannot be read gave %v", err)
	}
}
