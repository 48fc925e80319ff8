package trellofiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/boardlog/boardlog/internal/formats/trello"
)

// API is the address of Trello's API.
const API = "https://api.trello.com"

const (
	// Trello allows a token 100 requests in each rateWindow.
	rateWindow                   = 10 * time.Second
	requestsPerSecond, rateBurst = 8, 15
	// maxFailures is how many attempts in a row may bring no new bytes.
	maxFailures = 6
	// maxRefusals is how many uploads may get 401, while none has been downloaded, before the key and token count as wrong.
	maxRefusals  = 5
	longestWait  = time.Minute
	maxRedirects = 5
	// stallTimeout is how long an attempt may receive nothing.
	stallTimeout = time.Minute
	// maxBytes is four times the size of the largest file that Trello accepts.
	maxBytes = 1 << 30
)

// ErrFailed means that one upload's download has failed, while others may succeed. It may work later.
var ErrFailed = errors.New("not downloaded")

var errUnauthorized = errors.New("check TRELLO_KEY and TRELLO_TOKEN, and that their user can see this card in Trello")

var credentialForm = regexp.MustCompile(`^[A-Za-z0-9_=+/.-]+$`)

// Downloader fetches uploads from Trello, one at a time.
type Downloader struct {
	api, authorization string
	client             *http.Client
	pace               *rate.Limiter
	// accepted is true once a download has succeeded, and refusals counts the answers of 401.
	accepted bool
	refusals int
	// failing is true from giving up on an upload until the next success. Meanwhile each upload gets one attempt, so
	// that an outage does not cost all the pauses for each of them.
	failing bool
	// OnWait is told of each pause before another attempt.
	OnWait func(wait time.Duration, cause error)
}

// NewDownloader returns a Downloader that uses a Trello user's key and token. api is API, or a stand-in on this machine.
func NewDownloader(api, key, token string) (*Downloader, error) {
	address, err := url.Parse(api)
	if err != nil || api != API && !isLoopback(address) {
		return nil, fmt.Errorf("a stand-in for Trello must be on this machine, such as http://127.0.0.1:8000, and %q is not", api)
	}
	key, token = strings.TrimSpace(key), strings.TrimSpace(token)
	if !credentialForm.MatchString(key) || !credentialForm.MatchString(token) {
		return nil, errors.New("set TRELLO_KEY and TRELLO_TOKEN to your Trello API key and token, with no quotes or spaces in them")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableCompression = true // Ranges count the bytes as they are sent.
	return &Downloader{
		api:           strings.TrimSuffix(api, "/"),
		authorization: fmt.Sprintf(`OAuth oauth_consumer_key=%q, oauth_token=%q`, key, token),
		client:        &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		pace:          rate.NewLimiter(requestsPerSecond, rateBurst),
		OnWait:        func(time.Duration, error) {},
	}, nil
}

// Close drops idle connections.
func (d *Downloader) Close() { d.client.CloseIdleConnections() }

func isLoopback(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") &&
		(address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}

// checkRedirect follows Trello to where it stores a file, without the key and token. A redirect never leads from
// a stand-in to another machine, or from Trello to this one or to plain HTTP.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Authorization")
	next.Header.Del("Referer")
	standIn := isLoopback(earlier[0].URL)
	if len(earlier) > maxRedirects || isLoopback(next.URL) != standIn || !standIn && next.URL.Scheme != "https" {
		return http.ErrUseLastResponse
	}
	return nil
}

// transient is a failure that another attempt may not have.
type transient struct {
	error
	// wait is how long the server asked to be left alone, if asked is true.
	wait  time.Duration
	asked bool
	// general is true if every other upload would have the same failure.
	general bool
}

// Download saves an upload at its PathOf under dir, and returns the whole path. If it fails, a later call goes on from
// the bytes that have arrived. An error other than ErrMissing and ErrFailed would stop other downloads too.
func (d *Downloader) Download(ctx context.Context, upload trello.Upload, dir string) (string, error) {
	path := filepath.Join(dir, PathOf(upload))
	part, err := os.OpenFile(filepath.Join(dir, upload.AttachmentID+partSuffix), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	err = d.retry(ctx, upload, part)
	switch {
	case err == nil:
		d.accepted, d.failing = true, false
		err = part.Sync()
	case errors.Is(err, errUnauthorized):
		// Trello may also refuse a single card, such as one that has since moved to another board.
		d.refusals++
		if d.accepted || d.refusals < maxRefusals {
			err = fmt.Errorf("%w: %w", ErrFailed, err)
		}
	}
	size, _ := part.Seek(0, io.SeekEnd) // A part that cannot be measured is removed.
	if err := errors.Join(err, part.Close()); err != nil {
		if size == 0 || errors.Is(err, ErrMissing) {
			_ = os.Remove(part.Name()) // Nothing reads a part that is left.
		}
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.Rename(part.Name(), path)
}

func (d *Downloader) retry(ctx context.Context, upload trello.Upload, part *os.File) error {
	var furthest int64
	for failures := 0; ; {
		if err := d.pace.Wait(ctx); err != nil {
			return err
		}
		err := d.attempt(ctx, upload, part)
		failed, again := errors.AsType[transient](err)
		if !again || ctx.Err() != nil {
			return err
		}
		if size, _ := part.Seek(0, io.SeekEnd); size > furthest {
			furthest, failures = size, 0
			continue
		}
		failures++
		if !failed.general && (failures == maxFailures || d.failing) {
			d.failing = true
			return fmt.Errorf("%w: %w", ErrFailed, failed.error)
		}
		if failures == maxFailures {
			return fmt.Errorf("%d attempts failed; the last: %w", failures, failed.error)
		}
		if !failed.asked {
			failed.wait = time.Second << (failures - 1)
		}
		d.OnWait(failed.wait, failed.error)
		select {
		case <-time.After(failed.wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
