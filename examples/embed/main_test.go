package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestTheAPIWorksBesideTheHostsPage(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := run(ctx, "127.0.0.1:0", t.TempDir(), out)
		out.CloseWithError(err)
		ended <- err
	}()
	var url, token string
	if _, err := fmt.Fscanf(printed, "export BOARDLOG_URL=%s BOARDLOG_TOKEN=%s\n", &url, &token); err != nil {
		t.Fatal(err)
	}

	user := servertest.Dial(t, url, token)
	user.NewBoard(t, "b")
	root := strings.TrimSuffix(url, "/boards")
	for path, want := range map[string]int{
		"/": http.StatusOK, "/boards/v1/boards/b/events": http.StatusOK, "/boards/readyz": http.StatusOK,
		"/v1/boards/b/events": http.StatusNotFound,
	} {
		response, err := user.HTTP.Get(root + path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("GET %s: %d, want %d", path, response.StatusCode, want)
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}
