package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// standIn answers as Trello's API and its file store do, each on a port of its own. An upload's id says how it misbehaves.
type standIn struct {
	*httptest.Server
	mu sync.Mutex
	// asked holds each request for a file, as its id and its range.
	asked  []string
	mended bool
}

func contentOf(id string) string { return strings.Repeat(id+" ", 100) }

func newStandIn(t *testing.T) *standIn {
	s := new(standIn)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || strings.Contains(r.URL.String()+r.Referer(), "secret") {
			t.Errorf("the key and token followed a redirect to %s", r.URL)
		}
		content := contentOf(r.URL.Path[1:])
		if r.URL.Path == "/cut" && r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = io.WriteString(w, content[:150])
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}))
	t.Cleanup(store.Close)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /1/cards/c/attachments/{id}/download/{name}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		id := r.PathValue("id")
		first := !slices.Contains(s.asked, id)
		s.asked = append(s.asked, id+r.Header.Get("Range"))
		switch {
		case r.Header.Get("Authorization") != `OAuth oauth_consumer_key="key", oauth_token="secret"`:
			w.WriteHeader(http.StatusUnauthorized)
		case id == "busy" && first:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case id == "gone" && !s.mended:
			w.WriteHeader(http.StatusNotFound)
		case id == "login" && !s.mended:
			_, _ = io.WriteString(w, "<!DOCTYPE html><p>Sign in")
		default:
			http.Redirect(w, r, store.URL+"/"+id, http.StatusFound)
		}
	})
	s.Server = httptest.NewServer(routes)
	t.Cleanup(s.Close)
	return s
}

// takeAsked returns the requests since the last call, and makes the files that were missing appear.
func (s *standIn) takeAsked(mend bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := strings.Join(s.asked, " ")
	s.asked, s.mended = nil, mend
	return asked
}

func TestTrelloUploadsBecomeFiles(t *testing.T) {
	t.Parallel()
	server, trello, dir := servertest.Start(t), newStandIn(t), t.TempDir()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an address in the export was used") }))
	defer elsewhere.Close()
	ids := []string{"busy", "cut", "gone", "login"}
	var attachments []string
	for _, id := range ids {
		attachments = append(attachments, fmt.Sprintf(`{"id":%q,"name":"Übersicht","isUpload":true,"bytes":%d,"idMember":"m","url":"%s/%[1]s.txt"}`,
			id, len(contentOf(id)), elsewhere.URL))
	}
	export := filepath.Join(dir, "export.json")
	servertest.Must(0, os.WriteFile(export, []byte(`{"name":"B","closed":true,"lists":[{"id":"l","name":"L"}],
		"cards":[{"id":"c","name":"C","idList":"l","attachments":[`+strings.Join(attachments, ",")+`]}]}`), 0o600))

	env := map[string]string{"BOARDLOG_URL": server.URL, "BOARDLOG_TOKEN": server.Operator.Token, "TRELLO_KEY": "key", "TRELLO_TOKEN": "wrong"}
	expect := func(code int, printed, asked string, mend bool, flags ...string) {
		t.Helper()
		var out bytes.Buffer
		got := run(t.Context(), append([]string{"import", "trello", export}, flags...), process{nil, &out, &out, func(name string) string { return env[name] }})
		if requests := trello.takeAsked(mend); got != code || !strings.Contains(out.String(), printed) || requests != asked {
			t.Fatalf("%v: exit code %d, and requests %q; want %d, %q and %q in:\n%s", flags, got, requests, code, asked, printed, &out)
		}
	}
	saved := filepath.Join(dir, "saved")
	download := []string{"--id", "b", "--download", "--trello-url", trello.URL, "--uploads", saved}
	expect(0, "4 would be attached", "", false, append(download, "--dry-run")...)
	expect(1, "check TRELLO_KEY", "busy cut gone login", false, download...)
	env["TRELLO_TOKEN"] = "secret"
	expect(1, "2 attached, 2 left as links", "busy busy cut cutbytes=150- gone login", true, download...)
	// This is what a run leaves if it is killed during a download.
	servertest.Must(0, os.WriteFile(filepath.Join(saved, "gone.boardlog-part"), []byte(contentOf("gone")[:7]), 0o600))
	expect(0, "2 attached, 2 attached before", "gonebytes=7- login", true, download...)
	expect(0, `"uploads":{"attached":4,`, "", true, "--id", "again", "--uploads", saved, "--json")
	// A board that a person has restored stays open. One that a killed run has left open does not.
	for _, requestID := range []string{"by-hand", openedForUploads + "1"} {
		servertest.Must(server.Operator.Board.Submit(t.Context(), servertest.Parse[boardlogv1.SubmitRequest](
			`{"boardId": "b", "requestId": %q, "commands": [{"updateBoard": {"archived": true}}, {"updateBoard": {"archived": false}}]}`,
			requestID)))
		expect(0, "4 attached before", "", true, download...)
		if records, _ := server.Operator.Records(t, "b"); records[api.BoardKey].GetBoard().GetArchived() == (requestID == "by-hand") {
			t.Errorf("after the request %s, the board is %v", requestID, records[api.BoardKey])
		}
	}

	for _, boardID := range []string{"b", "again"} {
		records, _ := server.Operator.Records(t, boardID)
		if !records[api.BoardKey].GetBoard().GetArchived() {
			t.Errorf("board %s is no longer archived", boardID)
		}
		for _, id := range ids {
			file := records[api.AttachmentKey("c", id)].GetAttachment()
			response := servertest.Must(server.Operator.HTTP.Get(server.URL + "/v1/boards/" + boardID + "/files/" + file.GetFileId()))
			content := servertest.Must(io.ReadAll(response.Body))
			response.Body.Close()
			if string(content) != contentOf(id) || file.GetUrl() != "" || file.GetName() != "Übersicht" || file.GetCreatorId() == server.Operator.UserID {
				t.Errorf("%s on board %s is %v, with %q", id, boardID, file, content)
			}
		}
	}
}
