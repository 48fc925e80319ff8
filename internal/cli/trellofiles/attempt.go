package trellofiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/boardlog/boardlog/internal/formats/trello"
)

// attempt asks once for the bytes that part lacks, and appends those that arrive.
func (d *Downloader) attempt(ctx context.Context, upload trello.Upload, part *os.File) error {
	have, err := part.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stall.Stop()

	// The address in the export is never used. Those in old exports no longer work, and any other could lead anywhere.
	address := d.api + "/1/cards/" + upload.CardID + "/attachments/" + upload.AttachmentID + "/download/" + url.PathEscape(safeName(upload.FileName))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", d.authorization)
	if have > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	response, err := d.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // The address after a redirect holds a signature, which must not be printed.
	}
	if err != nil {
		return transient{error: fmt.Errorf("reach Trello: %w", err), general: true}
	}
	defer response.Body.Close()

	from, err := startOf(response, upload, have)
	if from < have {
		if err := restart(part); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	copied, err := io.Copy(part, io.LimitReader(watched{response.Body, stall}, maxBytes+1-from))
	switch size := from + copied; {
	case err != nil:
		return err
	case size > maxBytes:
		return fmt.Errorf("%w: Trello sent more than %d bytes", ErrMissing, maxBytes)
	case size < upload.Bytes && (response.ContentLength < 0 || from > 0):
		// Without a length, a connection that breaks can look like the end of the file.
		return transient{error: fmt.Errorf("the download ended after %d of %d bytes", size, upload.Bytes)}
	}
	return nil
}

func restart(part *os.File) error {
	if err := part.Truncate(0); err != nil {
		return err
	}
	_, err := part.Seek(0, io.SeekStart)
	return err
}

// startOf returns how many of the bytes that have arrived are still good, and an error unless the response has the rest.
func startOf(response *http.Response, upload trello.Upload, have int64) (int64, error) {
	status := response.StatusCode
	answered := fmt.Errorf("Trello answered %d %s", status, http.StatusText(status)) //nolint:staticcheck // Trello is a name.
	switch redirected := response.Request.Response != nil; {
	case status == http.StatusOK && isWebPage(response, upload):
		return have, fmt.Errorf("%w: Trello sent a web page in place of the file", ErrMissing)
	case status == http.StatusOK:
		return 0, nil
	case status == http.StatusPartialContent && strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)):
		return have, nil
	case status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable:
		return 0, transient{error: answered, asked: true}
	case status == http.StatusTooManyRequests:
		return have, transient{error: answered, wait: retryAfter(response), asked: true, general: true}
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return have, transient{error: answered, wait: retryAfter(response), asked: response.Header.Get("Retry-After") != ""}
	case status == http.StatusUnauthorized && !redirected:
		return have, fmt.Errorf("%w; %w", answered, errUnauthorized)
	case response.Header.Get("Location") != "":
		return have, fmt.Errorf("%w: Trello redirected too often, or to an address that is not safe to follow", ErrMissing)
	}
	return have, fmt.Errorf("%w: %w", ErrMissing, answered)
}

// isWebPage reports whether a response is HTML that is not the upload, such as a page to sign in on.
func isWebPage(response *http.Response, upload trello.Upload) bool {
	sameSize := upload.Bytes > 0 && response.ContentLength == upload.Bytes
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") && !sameSize &&
		!strings.Contains(strings.ToLower(upload.FileName), "htm")
}

func retryAfter(response *http.Response) time.Duration {
	seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31)
	if err != nil {
		return rateWindow
	}
	return min(time.Duration(seconds)*time.Second, longestWait)
}

// watched resets a timer on each read, and marks the errors of reading as transient.
type watched struct {
	body  io.Reader
	stall *time.Timer
}

func (w watched) Read(into []byte) (int, error) {
	n, err := w.body.Read(into)
	w.stall.Reset(stallTimeout)
	if err != nil && !errors.Is(err, io.EOF) {
		err = transient{error: fmt.Errorf("the download was cut off: %w", err)}
	}
	return n, err
}
