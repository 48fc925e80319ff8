package server

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func http2() *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

func TestEveryProtocolWorksOnOnePort(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	token := server.Operator.Token
	for name, user := range map[string]*servertest.Client{
		"connect":  server.Operator,
		"json":     servertest.DialOver(t, new(http.Transport), server.URL, token, connecthttp.WithProtoJSON(), connecthttp.WithHTTPGet()),
		"grpc":     servertest.DialOver(t, http2(), server.URL, token, connecthttp.WithGRPC()),
		"grpc-web": servertest.DialOver(t, new(http.Transport), server.URL, token, connecthttp.WithGRPCWeb()),
	} {
		t.Run(name, func(t *testing.T) {
			start := user.NewBoard(t, name)
			following := transports[0].follow(t, user, name, start.GetCursor())
			following.must()
			added := user.Do(t, name, addCard)
			sameEvents(t, following.upTo(added.GetCursor()), added.GetEvents())
			sameEvents(t, user.History(t, name, start.GetCursor()), added.GetEvents())
			_, err := user.Try(t, name, addCard+`, {"deleteCard":{"cardId":"none"}}`)
			if detail := servertest.Refused(t, err, refusal.NotFound); detail.GetCommandIndex() != 1 {
				t.Fatal(detail)
			}
		})
	}
}

func TestReflectionAndHealthNeedNoToken(t *testing.T) {
	t.Parallel()
	nobody := servertest.DialOver(t, http2(), servertest.Start(t).URL, "", connecthttp.WithGRPC())
	stream := grpcreflect.NewClient(nobody.RPC).NewStream(t.Context())
	defer stream.Close()
	names := servertest.Must(stream.ListServices())
	if !slices.Contains(names, "boardlog.v1.BoardService") {
		t.Fatal(names)
	}
	for _, name := range names {
		if _, err := stream.FileContainingSymbol(name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	_, health := send(t, nobody, http.MethodPost, "/grpc.health.v1.Health/Check", strings.NewReader("{}"),
		"Content-Type", "application/json")
	if !strings.Contains(health, "SERVING") || strings.Contains(health, "NOT") ||
		status(t, nobody, "/healthz") != 200 || status(t, nobody, "/readyz") != 200 {
		t.Fatal(health)
	}
}

func TestBadRequestsAreRefusedWithTheirCauseAndAppendNothing(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	start := user.NewBoard(t, "b")
	for body, want := range map[string]string{
		``:         "cannot be read",
		`{"boardI`: "cannot be read",
		`{"boardId":"b","commands":[{"createCard":{"listId":"todo","titel":"x"}}]}`:       `unknown field \"titel\"`,
		`{"boardId":"b","commands":[]}`:                                                   "commands: ",
		`{"boardId":"b","commands":[` + addCard + `,{}]}`:                                 `"commandIndex":1`,
		`{"boardId":"b.>","commands":[` + addCard + `]}`:                                  "boardId: ",
		`{"boardId":"b","commands":[{"createCard":{"cardId":"a/b","listId":"todo"}}]}`:    "commands[0].createCard.cardId: ",
		`{"commands":[` + addCard + `]}`:                                                  "boardId is missing",
		`{"boardId":"b","since":"x","commands":[` + addCard + `]}`:                        "REASON_CURSOR_MALFORMED",
		`{"boardId":"b","commands":[` + strings.Repeat(addCard+",", 500) + addCard + `]}`: "501, and the limit is 500",
		`{"boardId":"` + strings.Repeat("b", 4<<20) + `"}`:                                "bytes in a request",
	} {
		response, answer := send(t, user, http.MethodPost, "/boardlog.v1.BoardService/Submit", strings.NewReader(body),
			"Content-Type", "application/json")
		if response.StatusCode != http.StatusBadRequest || !strings.Contains(answer, want) ||
			!strings.Contains(answer, "boardlog.v1.Refusal") {
			t.Errorf("%.100s: %d %.400s, want %s", body, response.StatusCode, answer, want)
		}
	}

	newer := servertest.Request("b", addCard+","+addCard)
	newer.GetCommands()[1].GetCreateCard().ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99,
		protowire.VarintType), 1))
	_, err := user.Board.Submit(t.Context(), newer)
	if detail := servertest.Refused(t, err, refusal.Invalid); detail.GetCommandIndex() != 1 {
		t.Error(detail)
	}
	impossible := servertest.Request("b", addCard)
	impossible.GetCommands()[0].GetCreateCard().Due = &timestamppb.Timestamp{Seconds: 1 << 60}
	_, err = user.Board.Submit(t.Context(), impossible)
	servertest.Refused(t, err, refusal.Invalid)
	sameEvents(t, user.History(t, "b", start.GetCursor()), nil)
}

func TestEveryReasonHasACode(t *testing.T) {
	for number, name := range boardlogv1.Reason_name {
		if number != 0 && refusal.Code(boardlogv1.Reason(number)) == connect.CodeUnknown {
			t.Error(name)
		}
	}
}
