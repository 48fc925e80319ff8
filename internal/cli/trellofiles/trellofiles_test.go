package trellofiles

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/time/rate"

	"github.com/boardlog/boardlog/internal/formats/trello"
)

func TestAFileIsTakenOnlyIfItIsCertainToBeTheUpload(t *testing.T) {
	upload := trello.Upload{CardID: "card", AttachmentID: "att", Name: "Plan", FileName: "café.png", Bytes: 5}
	unsized := upload
	unsized.Bytes = 0
	namesake := trello.Upload{CardID: "other", AttachmentID: "att2", FileName: "café.png"}
	for _, test := range []struct {
		upload trello.Upload
		files  []entry
		want   string
	}{
		{upload, []entry{{"café.png", 5}, {"x/att/any.bin", 9}}, "x/att/any.bin"},
		{upload, []entry{{"att/.DS_Store", 1}, {"att/café.png", 5}}, "att/café.png"},
		{upload, []entry{{"att-café.png", 5}}, "att-café.png"},
		{upload, []entry{{"a/CAFE\u0301.png", 5}, {"b/café.png", 6}}, "a/CAFE\u0301.png"},
		{upload, []entry{{"café.png", 6}}, ""},
		{upload, []entry{{"a/café.png", 5}, {"b/café.png", 5}}, ""},
		{unsized, []entry{{"café.png", 5}}, ""},
		{unsized, []entry{{"card/café.png", 5}, {"other/café.png", 5}}, "card/café.png"},
		{unsized, []entry{{"Plan", 5}}, "Plan"},
	} {
		d := &Directory{byWord: map[string][]entry{}, byName: map[string][]entry{}}
		for _, file := range test.files {
			d.add(file)
		}
		got, err := d.Find(test.upload, []trello.Upload{test.upload, namesake})
		if got != test.want || errors.Is(err, ErrMissing) != (test.want == "") {
			t.Errorf("among %v: got %q, %v; want %q", test.files, got, err, test.want)
		}
	}
}

func TestAnExportCannotChooseAPathOutsideTheUploadsFolder(t *testing.T) {
	for _, name := range []string{"..", "../../x", `..\x`, "/x", "", "a\x00b"} {
		if path := PathOf(trello.Upload{AttachmentID: "att", FileName: name}); filepath.Dir(path) != "att" {
			t.Errorf("%q is saved at %q", name, path)
		}
	}
}

func TestWhichRedirectsAreFollowed(t *testing.T) {
	request := func(address string) *http.Request {
		parsed, _ := url.Parse(address)
		return &http.Request{URL: parsed, Header: http.Header{"Authorization": {"OAuth"}}}
	}
	for hop, want := range map[[2]string]bool{
		{API, API + "/other"}:                         true,
		{API, "https://files.example/x"}:              true,
		{API, "http://files.example/x"}:               false,
		{API, "https://localhost/x"}:                  false,
		{"http://127.0.0.1:1", "https://a.example/x"}: false,
	} {
		next := request(hop[1])
		if err := checkRedirect(next, []*http.Request{request(hop[0])}); (err == nil) != want || len(next.Header) > 0 {
			t.Errorf("%v: got %v, with the headers %v", hop, err, next.Header)
		}
	}
	if _, err := NewDownloader("https://api.trello.com.example", "key", "token"); err == nil {
		t.Error("another host may get the key and token")
	}
}

func TestOnlyAGeneralFailureStopsTheOtherDownloads(t *testing.T) {
	var requests atomic.Int32
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		status, _ := strconv.Atoi(path.Base(r.URL.Path))
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
	}))
	defer standIn.Close()
	type step struct {
		status   string
		requests int32
		outcome  string
	}
	down, refused := step{"503", maxFailures, "skipped"}, step{"401", 1, "skipped"}
	for _, steps := range [][]step{
		{down, {"503", 1, "skipped"}, {"200", 1, "saved"}, down, {"429", maxFailures, "stops"}},
		{refused, refused, refused, refused, {"401", 1, "stops"}},
		{refused, {"200", 1, "saved"}, refused, refused, refused, refused},
	} {
		d, err := NewDownloader(standIn.URL, "key", "token")
		if err != nil {
			t.Fatal(err)
		}
		d.pace.SetLimit(rate.Inf)
		for i, want := range steps {
			_, err := d.Download(t.Context(), trello.Upload{CardID: "card", AttachmentID: "att", FileName: want.status}, t.TempDir())
			got := step{want.status, requests.Swap(0), "stops"}
			if err == nil {
				got.outcome = "saved"
			} else if errors.Is(err, ErrFailed) {
				got.outcome = "skipped"
			}
			if got != want {
				t.Errorf("step %d of %v gives %v, with %v", i, steps, got, err)
			}
		}
		d.Close()
	}
}
