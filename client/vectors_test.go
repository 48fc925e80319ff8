package client_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

type vector struct {
	Name, About string
	Saved       json.RawMessage
	Connections []struct {
		After, Ends string
		Frames      []json.RawMessage
	}
	Want struct {
		Cursor  string
		Records json.RawMessage
		Order   []listOrder
	}
}

type listOrder struct {
	ListID  string
	CardIDs []string
}

func TestVectors(t *testing.T) {
	var file struct {
		About []string
		Cases []vector
	}
	decoder := json.NewDecoder(bytes.NewReader(servertest.Must(os.ReadFile("../api/testvectors.json"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("%d cases: %v", len(file.Cases), err)
	}
	for _, v := range file.Cases {
		t.Run(v.Name, func(t *testing.T) {
			board := v.play(t)
			want := parseBoard(t, fmt.Appendf(nil, `{"cursor":%q,"records":%s}`, v.Want.Cursor, v.Want.Records))
			if diff := cmp.Diff(want, board.Save(), protocmp.Transform()); diff != "" {
				t.Error(diff)
			}
			var order []listOrder
			for _, listID := range idsOf(board.Lists()) {
				order = append(order, listOrder{listID, idsOf(board.Cards(listID))})
			}
			if diff := cmp.Diff(v.Want.Order, order, cmpopts.EquateEmpty()); v.Want.Order != nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

// play serves a vector's connections as SSE, and returns the board that a replica makes of them.
func (v vector) play(t *testing.T) *client.Board {
	var made atomic.Int32
	played := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i, want := int(made.Add(1)-1), v.Want.Cursor
		if i < len(v.Connections) {
			want = v.Connections[i].After
		}
		if got := r.URL.Query().Get("after"); got != want {
			t.Errorf("connection %d asks for %q, want %q", i, got, want)
		}
		if i >= len(v.Connections) {
			close(played)
			<-r.Context().Done()
			return
		}
		for _, frame := range v.Connections[i].Frames {
			fmt.Fprintf(w, "data: %s\n\n", bytes.ReplaceAll(frame, []byte("\n"), []byte("\ndata: ")))
		}
		_ = http.NewResponseController(w).Flush()
		if v.Connections[i].Ends != "cut" {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)

	var options client.FollowOptions
	if v.Saved != nil {
		options.Saved = parseBoard(t, v.Saved)
	}
	c := dial(t, server.URL, "token", client.Config{Transport: client.SSE, Timeout: 2 * testenv.Patience})
	replica := follow(t, c, "b", options)
	if v.Connections[len(v.Connections)-1].Ends == "closed" {
		if err := untilState(t, replica, client.Stopped).Err; !errors.Is(err, client.ErrBoardNotFound) {
			t.Errorf("stopped with %v", err)
		}
		return replica.Board()
	}
	select {
	case <-played:
	case <-patient(t).Done():
		t.Fatalf("stuck on connection %d: %v", made.Load()-1, replica.Status())
	}
	return replica.Board()
}

func parseBoard(t *testing.T, text []byte) *boardlogv1.GetBoardResponse {
	board := new(boardlogv1.GetBoardResponse)
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, board); err != nil {
		t.Fatal(err)
	}
	return board
}
