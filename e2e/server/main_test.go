// Package server tests whole servers through their routes. Each runs inside the test process, on real NATS.
package server

import (
	"context"
	"io"
	"net/http"
	"testing"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// patient bounds a test's waits, so that a missing signal fails it instead of hanging.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	return ctx
}

// twoNodes starts two nodes on one NATS server.
func twoNodes(t testing.TB, options ...servertest.Option) (a, b *servertest.Server, nats *testenv.NATS) {
	nats = testenv.StartNATS(t)
	a = servertest.Start(t, append(options, servertest.WithNATS(nats.URL()))...)
	return a, a.Another(t), nats
}

// get returns an answer and its body. Headers come as names and values in turn.
func get(t testing.TB, user *servertest.Client, path string, headers ...string) (*http.Response, string) {
	t.Helper()
	return send(t, user, http.MethodGet, path, nil, headers...)
}

func send(t testing.TB, user *servertest.Client, method, path string, body io.Reader, headers ...string) (*http.Response, string) {
	t.Helper()
	request := servertest.Must(http.NewRequestWithContext(patient(t), method, user.URL+path, body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := user.HTTP.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response, string(servertest.Must(io.ReadAll(response.Body)))
}

func status(t testing.TB, user *servertest.Client, path string, headers ...string) int {
	t.Helper()
	response, _ := get(t, user, path, headers...)
	return response.StatusCode
}

func sameEvents(t testing.TB, got, want []*boardlogv1.Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i := range want {
		if !proto.Equal(got[i], want[i]) {
			t.Fatalf("event %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func lastSeq(answer *boardlogv1.SubmitResponse) uint64 {
	return answer.GetEvents()[len(answer.GetEvents())-1].GetSeq()
}

const addCard = `{"createCard":{"listId":"todo","title":"A card"}}`
