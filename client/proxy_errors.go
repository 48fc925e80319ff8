package client

import (
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// rejectionsToEnd is how many times a proxy may reject a request as malformed before the client gives up. The
// number lets Auto try both transports, and lets a request that was corrupted in transit be retried.
const rejectionsToEnd = 5

// tooLargeParts maps each "too large" HTTP status to the part of the request that was too large.
var tooLargeParts = map[int]string{
	http.StatusRequestEntityTooLarge:       "body",
	http.StatusRequestURITooLong:           "URL",
	http.StatusRequestHeaderFieldsTooLarge: "headers",
}

// proxyError returns an error if the response shows that a proxy rejected the request as too large or
// malformed, so a retry is unlikely to help. For any other response it returns nil.
func proxyError(response *http.Response) error {
	status := response.StatusCode
	if part, ok := tooLargeParts[status]; ok {
		message := fmt.Sprintf("a proxy refused the request for the size of its %s (HTTP status %d); "+
			"send less, or have the proxy's limit raised", part, status)
		return refusalError(connect.CodeInvalidArgument, message, &boardlogv1.Refusal{Reason: boardlogv1.Reason_REASON_TOO_LARGE})
	}
	// A 400 that is not JSON comes from a proxy, because the server always sends its 400 as JSON. HAProxy and
	// nginx answer 400 when headers are too large.
	malformed := status == http.StatusBadRequest && !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
	if malformed || status == http.StatusLengthRequired || status == http.StatusUnsupportedMediaType {
		return connect.Errorf(connect.CodeInvalidArgument,
			"a proxy rejected the request (HTTP status %d); check its rules, and its limit on headers", status)
	}
	return nil
}

// isRejection reports whether a proxy, and not the server, rejected a request as malformed.
func isRejection(err error) bool {
	return connect.CodeOf(err) == connect.CodeInvalidArgument && api.RefusalOf(err) == nil
}
