package server

import (
	"cmp"
	"log/slog"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// FuzzSocketFrames holds that a real server answers any frame, before or after authentication,
// with success or a typed refusal that is not its own fault, and that the socket then goes on or
// says why it ends.
func FuzzSocketFrames(f *testing.F) {
	server := servertest.Start(f, servertest.With(func(c *services.Config) { c.Logger = slog.New(slog.DiscardHandler) }))
	user, stranger := server.NewUser(f, "user"), servertest.Dial(f, server.URL, "")
	user.NewBoard(f, "b")
	user.Do(f, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"A card"}}`)
	for _, seed := range []string{
		`{"id":"1","ping":{}}`,
		`{"authenticate":{"token":"blt.usr_operator.AAAAAAAAAAAAAAAAAAAAAAAAAA"}}`,
		`{"subscribe":{"boards":[{"boardId":"b","after":"2-9f3a0c1d2b4e5f60"},{"boardId":"c"}],"presence":true,"home":true}}`,
		`{"unsubscribe":{"boardIds":["b"],"home":true}}`,
		`{"setPresence":{"boardId":"b","clientId":"tab","cardId":"c","state":"PRESENCE_STATE_GONE"}}`,
		`{"submit":{"boardId":"b","since":"1","ifSeq":"1","commands":[{"undo":{"seq":"2"}},{"redact":{"key":"cards/c"}}]}}`,
		`{"submit":{"boardId":"b","commands":[{"updateCard":{"cardId":"c","title":"é","base":{"title":"A card"}}},{"moveCard":{"cardId":"c","listId":"done"}}]}}`,
	} {
		f.Add([]byte(seed), false, false)
		f.Add(servertest.Must(proto.Marshal(servertest.Parse[boardlogv1.SocketRequest]("%s", seed))), true, false)
	}
	f.Add([]byte("{\"\xff\":1}"), false, false)
	f.Add([]byte("\x0a\x01\xff\x3a\x00"), true, false)
	f.Add([]byte("\xdf"), false, false)
	f.Add([]byte("\x0b"), true, false)
	f.Add([]byte(`{"authenticate":{"token":"a.b.c"}}`), false, true)

	f.Fuzz(func(t *testing.T, frame []byte, binary, anonymous bool) {
		protocol, format, caller := "boardlog.v1.json", websocket.MessageText, user
		if binary {
			protocol, format = "boardlog.v1.proto", websocket.MessageBinary
		}
		if anonymous {
			caller = stranger
		}
		open := servertest.Must(dialSocket(patient(t), caller, protocol, nil))
		_ = open.conn.Write(open.ctx, format, frame)
		_ = open.send(servertest.Parse[boardlogv1.SocketRequest](`{"ping":{}}`))
		for answers := 0; answers < 2; {
			response, err := open.receive()
			failed := cmp.Or(response.GetRefused(), response.GetClosing())
			switch reason := failed.GetRefusal().GetReason(); {
			case err != nil:
				t.Fatalf("the socket ended without a word: %v", err)
			case failed != nil && (reason == 0 || reason == refusal.Internal), anonymous && response.GetClosing() == nil:
				t.Fatal(response)
			case response.GetClosing() != nil:
				return
			case response.GetWatch() == nil:
				answers++
			}
		}
	})
}
