package server

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"connectrpc.com/connect/v2/connecthttp"
	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protowire"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// bomb returns a megabyte of gzip that inflates to a gigabyte of spaces.
func bomb() []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	servertest.Must(packer.Write(bytes.Repeat([]byte(" "), 1<<20)))
	_ = packer.Close()
	return bytes.Repeat(packed.Bytes(), 1<<10)
}

func envelope(flags byte, size int, message io.Reader) io.Reader {
	return io.MultiReader(bytes.NewReader(binary.BigEndian.AppendUint32([]byte{flags}, uint32(size))), message)
}

type spaces struct{}

func (spaces) Read(into []byte) (int, error) { return copy(into, someSpaces), nil }

var someSpaces = strings.Repeat(" ", 32<<10)

// It runs alone, so that the process's allocations are those of its one request.
func TestHugeRequestsAreRefusedWithinBoundedMemory(t *testing.T) {
	server := servertest.Start(t)
	user := servertest.DialOver(t, http2(), server.URL, server.NewUser(t, "user").Token)
	const importPath = "/boardlog.v1.ImportService/ImportTrello"
	asJSON := []string{"Content-Type", "application/json"}
	asProto := []string{"Content-Type", "application/proto"}
	asGRPC := []string{"Content-Type", "application/grpc"}
	gzipped := []string{"Content-Type", "application/json", "Content-Encoding", "gzip"}
	commands := new(boardlogv1.SubmitRequest).ProtoReflect().Descriptor().Fields().ByName("commands").Number()
	emptyCommand := protowire.AppendBytes(protowire.AppendTag(nil, commands, protowire.BytesType), nil)
	packed := bomb()

	for name, each := range map[string]struct {
		path    string
		headers []string
		body    io.Reader
		words   string
	}{
		"endless":         {submitPath, asJSON, spaces{}, "too many bytes in a request"},
		"endless in gRPC": {submitPath, asGRPC, envelope(0, 4<<30-1, spaces{}), "too many bytes in a request"},
		"endless to watch": {
			"/boardlog.v1.ReplayService/Watch",
			[]string{"Content-Type", "application/connect+json"},
			envelope(0, 4<<30-1, spaces{}), "too many bytes in a request",
		},
		"endless to sign in": {"/v1/session", asJSON, spaces{}, "the body must be"},
		"compressed":         {submitPath, gzipped, bytes.NewReader(packed), "too many bytes in a request"},
		"compressed in gRPC": {
			submitPath, append(asGRPC, "Grpc-Encoding", "gzip"), envelope(1, len(packed), bytes.NewReader(packed)),
			"too many bytes in a request",
		},
		"compressed import":    {importPath, gzipped, bytes.NewReader(packed), "for each compressed byte"},
		"compressed, no token": {"/grpc.health.v1.Health/Check", gzipped, bytes.NewReader(packed[:8<<10]), "resource_exhausted"},
		"nested":               {submitPath, asJSON, strings.NewReader(`{"commands":` + strings.Repeat("[", 3<<20)), "levels of nesting"},
		"nested groups": {
			submitPath, asProto,
			bytes.NewReader(bytes.Repeat(protowire.AppendTag(nil, 15, protowire.StartGroupType), 3<<20)), "is a group",
		},
		"tiny values": {
			submitPath, asJSON, strings.NewReader(`{"commands":[` + strings.Repeat("{},", 1<<20) + `{}]}`),
			"values in a request",
		},
		"tiny binary values": {submitPath, asProto, bytes.NewReader(bytes.Repeat(emptyCommand, 1<<20)), "values in a request"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		response, body := send(t, user, http.MethodPost, each.path, each.body, each.headers...)
		runtime.ReadMemStats(&after)
		said := body + servertest.Must(url.PathUnescape(response.Header.Get("Grpc-Message")+response.Trailer.Get("Grpc-Message")))
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; !strings.Contains(said, each.words) || mib > 64 {
			t.Errorf("%s took %d MiB, and got %s %.300q", name, mib, response.Status, said)
		}
	}
	// These are refused before any of the body is asked for.
	sendHead(t, user, importPath, 1<<30).gets(t, 400, "too many bytes in a request")
	sendHead(t, servertest.Dial(t, server.URL, ""), importPath, 100<<20).gets(t, 401, "unauthenticated")

	for _, message := range []string{strings.Repeat("[", 1<<20), `{"submit":{"commands":[` + strings.Repeat("{},", 1<<18) + `{}]}}`} {
		open := openSocket(t, server.Operator)
		_ = open.conn.Write(open.ctx, websocket.MessageText, []byte(message))
		if _, err := open.nextFrame(); reasonOf(err) != refusal.TooLarge {
			t.Errorf("%.30s on a socket: %v", message, err)
		}
	}

	// An honest request may still be compressed, however well.
	compressing := servertest.DialOver(t, http2(), server.URL, user.Token, connecthttp.WithSendGzip())
	compressing.NewBoard(t, "b")
	compressing.Do(t, "b", `{"createCard":{"listId":"todo","title":"A card","description":%q}}`, strings.Repeat("x", 65_000))
}
