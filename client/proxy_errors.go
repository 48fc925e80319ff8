package client

import (
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// rejectionsToEnd is how often a proxy may call a request malformed before that is final. It is
// enough for Auto to try both transports, and to ride out a request that was damaged on its way.
const rejectionsToEnd = 5

// tooLargeParts names the part of a request that each status finds too large.
var tooLargeParts = map[int]string{
	http.StatusRequestEntityTooLarge:       "body",
	http.StatusRequestURITooLong:           "URL",
	http.StatusRequestHeaderFieldsTooLarge: "headers",
}

// proxyError returns the error for an answer in which a proxy rejects the request itself, so that
// sending it again will not help. For any other answer it returns nil.
func proxyError(response *http.Response) error {
	status := response.StatusCode
	if part, ok := tooLargeParts[status]; ok {
		message := fmt.Sprintf("a proxy refused the request for the size of its %s (HTTP status %d); "+
			"send less, or have the proxy's limit raised", part, status)
		return refusalError(connect.CodeInvalidArgument, message, &boardlogv1.Refusal{Reason: boardlogv1.Reason_REASON_TOO_LARGE})
	}
	// The server's own 400 is JSON. HAProxy and nginx answer 400 to headers that are too large.
	malformed := status == http.StatusBadRequest && !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
	if malformed || status == http.StatusLengthRequired || status == http.StatusUnsupportedMediaType {
		return connect.Errorf(connect.CodeInvalidArgument,
			"a proxy rejected the request (HTTP status %d); check its rules, and its limit on headers", status)
	}
	return nil
}

// isRejection reports whether a proxy, and not the server, called a request malformed.
func isRejection(err error) bool {
	return connect.CodeOf(err) == connect.CodeInvalidArgument && api.RefusalOf(err) == nil
}
