package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Upload is a file to send.
type Upload struct {
	// Name is required.
	Name    string
	Content io.Reader
	// Size is the length of Content, or zero if that is not known. With it, the server can refuse a file that is too
	// large before it is sent.
	Size int64
	// MediaType, such as "application/pdf", is found from the name and the content if it is empty.
	MediaType string
}

// UploadFile streams a file to a board, and returns once it is stored. Attach it with the command addAttachment
// within a day, or it is removed. UploadFile does not retry.
func (c *Client) UploadFile(ctx context.Context, boardID string, upload Upload) (*boardlogv1.File, error) {
	address := c.config.URL + "/v1/boards/" + url.PathEscape(boardID) + "/files?name=" + url.QueryEscape(upload.Name)
	// The caller owns Content, so hide any Close method from net/http.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, io.NopCloser(upload.Content))
	if err != nil {
		return nil, err
	}
	request.ContentLength = upload.Size
	if upload.MediaType != "" {
		request.Header.Set("Content-Type", upload.MediaType)
	}
	response, err := c.do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return nil, err
	}
	file := new(boardlogv1.File)
	if err := lenientJSON.Unmarshal(answer, file); err != nil {
		return nil, fmt.Errorf("read the answer to an upload: %w", err)
	}
	return file, nil
}

// DownloadFile streams a file of a board, from a byte offset on. The caller must close the reader. If the connection
// breaks, a read fails, and the caller can go on from the offset that it has reached.
func (c *Client) DownloadFile(ctx context.Context, boardID, fileID string, offset int64) (io.ReadCloser, error) {
	address := c.config.URL + "/v1/boards/" + url.PathEscape(boardID) + "/files/" + url.PathEscape(fileID)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	wanted := http.StatusOK
	if offset > 0 {
		wanted = http.StatusPartialContent
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := c.do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == wanted {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil // The offset is at or past the end.
	}
	return nil, statusError(response)
}
