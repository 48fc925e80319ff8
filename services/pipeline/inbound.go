package pipeline

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/admission"
)

// inbound wraps a request's body. The body must arrive at a minimum pace, however large it is, and
// counts against the bytes in flight as it arrives.
type inbound struct {
	request  *http.Request
	body     io.ReadCloser
	deadline *http.ResponseController
	timeout  time.Duration
	// stride counts the bytes received since the read deadline was last extended.
	stride int
	// endBy, if set, is when the whole body must have arrived. ended is true once it has.
	endBy time.Time
	ended bool

	// limit is nil unless the body is a call's one message. received counts against it.
	limit    *limits.Limit
	received int
	// pass is nil unless the call's bytes are being counted.
	pass    *admission.Pass
	counted int
	// refused is why reading stopped. It is kept here because Connect replaces a reader's error.
	refused error
}

type inboundKey struct{}

// envelopeBytes come before a message in gRPC and on streams.
const envelopeBytes = 5

// longestUpload bounds how long a streamed import can hold its slot while its file arrives.
const longestUpload = time.Hour

// withInbound returns the request in ctx. It paces the body, and lets Connect's interceptors and
// codecs see it.
func withInbound(ctx context.Context, w http.ResponseWriter, r *http.Request, timeout time.Duration) *http.Request {
	in := &inbound{body: r.Body, timeout: timeout}
	in.request = r.WithContext(context.WithValue(ctx, inboundKey{}, in))
	if r.ContentLength != 0 {
		in.request.Body, in.deadline = in, http.NewResponseController(w)
		// This also covers a body that no handler reads, which net/http then drains.
		in.startClock()
	}
	return in.request
}

func inboundOf(ctx context.Context) *inbound {
	in, _ := ctx.Value(inboundKey{}).(*inbound)
	return in
}

func (in *inbound) startClock() { in.setDeadline(time.Now().Add(in.timeout)) }

// advance counts received bytes toward the minimum upload speed. An import also counts its decompressed bytes,
// because creating and checking 64 KiB of a highly compressed file can take longer than the timeout.
func (in *inbound) advance(bytes int) {
	in.stride += bytes
	if in.stride >= admission.Stride && !in.ended {
		in.startClock()
	}
}

func (in *inbound) stopClock() { in.setDeadline(time.Time{}) }

// setDeadline does nothing if a host program's ResponseWriter doesn't support deadlines.
func (in *inbound) setDeadline(at time.Time) {
	in.stride = 0
	if in.deadline != nil {
		_ = in.deadline.SetReadDeadline(at)
	}
}

func (in *inbound) Read(into []byte) (int, error) {
	n, err := in.body.Read(into)
	in.received += n
	switch {
	case in.limit != nil && in.received > in.limit.Max+envelopeBytes:
		// Connect would read an oversized gRPC message to its end, to throw it away.
		in.refused = in.limit.Passed()
	case errors.Is(err, os.ErrDeadlineExceeded):
		in.refused = admission.TooSlow(in.timeout)
	case errors.Is(err, io.EOF):
		in.ended = true
		in.stopClock()
	case !in.endBy.IsZero() && time.Now().After(in.endBy):
		in.refused = refusal.New(refusal.Unavailable,
			"the file did not arrive within %v; import it from closer to the server", longestUpload)
	case err == nil:
		in.advance(n)
	}
	if refused := in.grow(in.counted + n); refused != nil {
		return 0, refused
	}
	return n, err
}

// Close leaves the body to net/http, which closes it after the answer. Closing it sooner would
// delay a refusal until the whole body had arrived, and the client may be waiting for 100 Continue.
func (*inbound) Close() error { return nil }

// grow counts the request as at least this many bytes in flight.
func (in *inbound) grow(bytes int) error {
	if in.pass != nil && bytes > in.counted && in.refused == nil {
		in.refused, in.counted = in.pass.Take(bytes-in.counted), bytes
	}
	return in.refused
}

// CountProgress counts processed bytes toward the minimum upload speed of the request in ctx. A streamed import
// calls it with the number of bytes that it has decompressed.
func CountProgress(ctx context.Context, bytes int) { inboundOf(ctx).advance(bytes) }
