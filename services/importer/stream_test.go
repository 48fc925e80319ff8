package importer_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func commandLine(t *testing.T, url string, user *servertest.Client) *remote.Client {
	client := remote.Dial(remote.Connection{URL: url, Token: user.Token})
	t.Cleanup(client.Close)
	return client
}

// editedBoard makes the board "long", whose one description is edited many times.
func editedBoard(t *testing.T, user *servertest.Client, edits int) {
	user.NewBoard(t, "long")
	user.Do(t, "long", `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`)
	for i := range edits {
		user.Do(t, "long", `{"editDescription":{"cardId":"c","text":"%d%s"}}`, i, strings.Repeat("x", 60_000))
	}
}

func gzipped(text []byte) []byte {
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	servertest.Must(compressor.Write(text))
	_ = compressor.Close()
	return file.Bytes()
}

// This test changes a global limit, so it cannot run in parallel.
func TestExportLargerThanOneMessageImportsWhole(t *testing.T) {
	before := limits.ImportBytes.Max
	limits.ImportBytes.Max = 1 << 20
	t.Cleanup(func() { limits.ImportBytes.Max = before })
	server := servertest.Start(t)
	user := server.NewUser(t, "Importer")
	editedBoard(t, user, 40)
	file := export(t, user, "long")
	_, err := user.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{File: file})
	servertest.Refused(t, err, refusal.TooLarge)

	done := servertest.Must(commandLine(t, server.URL, user).ImportBoard(t.Context(), bytes.NewReader(file), remote.Destination{}))
	original, imported := user.History(t, "long", ""), user.History(t, done.GetBoardId(), "")
	if len(imported) != len(original)+1 {
		t.Fatalf("%d events became %d", len(original), len(imported))
	}
	for i, want := range original {
		want.Tag = imported[i].GetTag()
		if !proto.Equal(imported[i], want) {
			t.Fatalf("event %d differs", i+1)
		}
	}
	again := servertest.Must(user.Import.ImportBoard(t.Context(), &boardlogv1.ImportBoardRequest{File: gzipped(file)}))
	if !again.GetAlreadyImported() || again.GetPosition() != done.GetPosition() {
		t.Errorf("the same file in gzip gave %v, want %v", again, done)
	}
}

func TestStreamThatFailsWritesNothing(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner, _ := teamBoard(t, server)
	file, client := export(t, owner, "team"), commandLine(t, server.URL, owner)
	users, events := stored(t, server)

	unplugged := errors.New("the disk was unplugged")
	_, err := client.ImportBoard(t.Context(), io.MultiReader(bytes.NewReader(file[:100]), iotest.ErrReader(unplugged)),
		remote.Destination{})
	if !errors.Is(err, unplugged) {
		t.Errorf("an unreadable file gave %v", err)
	}
	_, err = client.ImportBoard(t.Context(), bytes.NewReader(file[:len(file)-2]), remote.Destination{})
	servertest.Refused(t, err, refusal.Invalid)

	// The refusal must get through while the client is still sending.
	_, err = client.ImportBoard(t.Context(), bytes.NewReader(bytes.Repeat(gzipped(make([]byte, 1<<20)), 20_000)), remote.Destination{})
	servertest.Refused(t, err, refusal.Invalid)

	stream := servertest.Must(owner.Import.ImportBoardStream(t.Context()))
	_ = stream.Send(&boardlogv1.ImportBoardStreamRequest{Data: file})
	_ = stream.Send(&boardlogv1.ImportBoardStreamRequest{BoardId: "late"})
	_, err = stream.CloseAndReceive()
	servertest.Refused(t, err, refusal.Invalid)

	if usersAfter, eventsAfter := stored(t, server); usersAfter != users || eventsAfter != events {
		t.Errorf("%d users and %d events became %d and %d", users, events, usersAfter, eventsAfter)
	}
}

func TestOlderServerGetsThePlainFileInOneMessage(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	owner, _ := teamBoard(t, server)
	file := export(t, owner, "team")
	// The real server answers, as it does for any call that it doesn't know.
	target, transport := servertest.Must(url.Parse(server.URL)), new(http.Transport)
	defer transport.CloseIdleConnections()
	older := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		if r.In.ContentLength < int64(len(file)) {
			r.Out.URL.Path += "Unknown"
		}
	}})
	defer older.Close()
	done, err := commandLine(t, older.URL, owner).ImportBoard(t.Context(), bytes.NewReader(gzipped(file)),
		remote.Destination{BoardID: "moved"})
	if err != nil || done.GetBoardId() != "moved" {
		t.Errorf("got %v, %v", done, err)
	}
}

func TestProxysLimitOnSizeIsNamed(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}))
	defer proxy.Close()
	_, err := commandLine(t, proxy.URL, new(servertest.Client)).ImportBoard(t.Context(), strings.NewReader("{}"), remote.Destination{})
	servertest.Refused(t, err, refusal.TooLarge)
}

func TestExportFailsIfTextIsRedactedMeanwhile(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "Exporter")
	editedBoard(t, user, 12) // More than a page.
	client := commandLine(t, server.URL, user)
	var failed error
	for event, err := range client.EventsToExport(t.Context(), "long") {
		if event.GetSeq() == 1 {
			user.Do(t, "long", `{"redact":{"key":"cards/c"}}`)
		}
		failed = err
	}
	if failed == nil || !strings.Contains(failed.Error(), "export the board again") {
		t.Errorf("got %v", failed)
	}
	for _, err := range client.EventsToExport(t.Context(), "long") {
		if err != nil {
			t.Errorf("the second export got %v", err)
		}
	}
}
