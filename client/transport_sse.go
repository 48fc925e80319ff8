package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

func (c *Client) receiveSSE(ctx context.Context, topic topic, emit func(*frame) error) error {
	query := url.Values{}
	if topic.after != "" {
		query.Set("after", topic.after)
	}
	if topic.presence {
		query.Set("presence", "true")
	}
	response, err := c.getEvents(ctx, topic.boardID, query, http.Header{"Accept": {"text/event-stream"}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError(response)
	}
	return readSSE(response.Body, emit)
}

// getEvents calls the route that SSE and both polls share.
func (c *Client) getEvents(ctx context.Context, boardID string, query url.Values, header http.Header) (*http.Response, error) {
	address := c.config.URL + "/v1/boards/" + url.PathEscape(boardID) + "/events?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	return c.do(request)
}

// readSSE emits each complete message. A truncated message lacks the final blank line, so it is never emitted.
func readSSE(stream io.Reader, emit func(*frame) error) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxMessageBytes)
	var name string
	var data []byte
	for lines.Scan() {
		field, value, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		switch {
		case string(field) == "event":
			name = string(bytes.TrimSpace(value))
		case string(field) == "data":
			data = append(append(data, value...), '\n')
			if len(data) > maxMessageBytes {
				return fmt.Errorf("a message is larger than %d bytes", maxMessageBytes)
			}
		case len(lines.Bytes()) == 0:
			if err := dispatchSSE(name, data, emit); err != nil {
				return err
			}
			name, data = "", data[:0]
		}
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

func dispatchSSE(name string, data []byte, emit func(*frame) error) error {
	switch {
	case name == "failure":
		failure := new(boardlogv1.Failure)
		if err := lenientJSON.Unmarshal(data, failure); err != nil {
			return err
		}
		return failureError(failure)
	case len(data) > 0 && (name == "" || name == "message"):
		next := new(frame)
		if err := lenientJSON.Unmarshal(data, next); err != nil {
			return err
		}
		return emit(next)
	}
	return nil
}
