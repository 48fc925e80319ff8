package client_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var transports = []client.Transport{client.Connect, client.WebSocket, client.SSE, client.LongPoll, client.ShortPoll}

// onEachTransport runs a test for each transport in turn, with a board id of its own.
func onEachTransport(t *testing.T, test func(t *testing.T, transport client.Transport, boardID string)) {
	for _, transport := range transports {
		t.Run(transport.String(), func(t *testing.T) { test(t, transport, fmt.Sprintf("b%d", transport)) })
	}
}

// dial returns a client that is quick to try again, unless config says otherwise.
func dial(t testing.TB, url, token string, config client.Config) *client.Client {
	t.Helper()
	config.URL = url
	if config.Token == nil {
		config.Token = client.StaticToken(token)
	}
	if config.MinBackoff == 0 {
		config.MinBackoff, config.MaxBackoff, config.PollInterval = 2*time.Millisecond, 40*time.Millisecond, 20*time.Millisecond
	}
	c := servertest.Must(client.New(config))
	t.Cleanup(c.Close)
	return c
}

// patient returns a context that only a failing test uses up.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	return ctx
}

func follow(t testing.TB, c *client.Client, boardID string, options client.FollowOptions) *client.Replica {
	replica := servertest.Must(c.Follow(t.Context(), boardID, options))
	t.Cleanup(replica.Close)
	return replica
}

func openOutbox(t testing.TB, c *client.Client, store client.Store) *client.Outbox {
	outbox := servertest.Must(c.OpenOutbox(t.Context(), store))
	t.Cleanup(outbox.Close)
	return outbox
}

func reach(t testing.TB, replica *client.Replica, cursor string) *client.Board {
	t.Helper()
	board, err := replica.Wait(patient(t), cursor)
	if err != nil {
		t.Fatalf("waiting for %q: %v; the status is %v", cursor, err, replica.Status())
	}
	return board
}

// until waits for a condition that is signalled by a replica or an outbox.
func until(t testing.TB, source interface{ Changed() <-chan struct{} }, what string, holds func() bool) {
	t.Helper()
	ctx := patient(t)
	for {
		changed := source.Changed()
		if holds() {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func untilState(t testing.TB, replica *client.Replica, state client.State) (status client.Status) {
	t.Helper()
	until(t, replica, "the state is "+state.String(), func() bool {
		status = replica.Status()
		return status.State == state
	})
	return status
}

func commands(text string, args ...any) []*boardlogv1.Command {
	return servertest.Request("", text, args...).GetCommands()
}

func recordsOf(board *client.Board) servertest.Records {
	records := servertest.Records{}
	records.Put(slices.Collect(board.Records("")))
	return records
}

func idsOf(records iter.Seq[*boardlogv1.Record]) (ids []string) {
	for record := range records {
		ids = append(ids, api.IDOf(record.GetKey()))
	}
	return ids
}

// mustMatch waits until a replica has all that the server has, and compares the two.
func mustMatch(t testing.TB, replica *client.Replica, user *servertest.Client) {
	t.Helper()
	want, cursor := user.Records(t, replica.Board().ID())
	until(t, replica, "the cursor is "+cursor, func() bool { return replica.Board().Cursor() == cursor })
	recordsOf(replica.Board()).MustEqual(t, want)
}

// revoke revokes every token of a user.
func revoke(t testing.TB, server *servertest.Server, user *servertest.Client) {
	listed := servertest.Must(server.Operator.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{UserId: user.UserID}))
	for _, token := range listed.GetTokens() {
		servertest.Must(server.Operator.User.RevokeToken(t.Context(), &boardlogv1.RevokeTokenRequest{UserId: user.UserID, TokenId: token.GetId()}))
	}
}
