package pipeline

import (
	"io"
	"net/http"
	"os"
	"time"

	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/telemetry"
)

// outbound wraps a response. It records the status, and disconnects a client that stops reading. The write deadline
// applies only between a write and its flush, so an idle stream may stay open for ever. The deadline is extended
// after each 64 KiB, so a large frame still gets through a slow link.
type outbound struct {
	http.ResponseWriter
	trace *telemetry.RequestTrace
	// status is zero until the header has been written.
	status  int
	timeout time.Duration
	running bool
	// room is how many more bytes the running deadline covers.
	room int
}

var noStore, noSniff = []string{"no-store"}, []string{"nosniff"}

// WriteHeader disables caching, unless the route has set its own cache header. It also stops browsers from treating
// the response as a web page.
func (w *outbound) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
		header := w.Header()
		if header["Cache-Control"] == nil {
			header["Cache-Control"] = noStore
		}
		var values [2]string
		values[0], values[1] = w.trace.Headers()
		header["X-Request-Id"], header["Server-Timing"] = values[:1:1], values[1:]
		if status != http.StatusNotModified {
			header["X-Content-Type-Options"] = noSniff
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *outbound) Write(data []byte) (written int, err error) {
	w.start()
	for {
		if !w.running || w.room == 0 {
			w.running, w.room = true, admission.Stride
			w.setDeadline(time.Now().Add(w.timeout))
		}
		n, err := w.ResponseWriter.Write(data[written:min(written+w.room, len(data))])
		written += n
		w.room -= n
		if err != nil || written == len(data) {
			return written, err
		}
	}
}

// ReadFrom lets the kernel send a part of a file, as http.ServeContent asks it to, without copying it through this
// process. The deadline is extended as in Write.
func (w *outbound) ReadFrom(from io.Reader) (written int64, _ error) {
	part, _ := from.(*io.LimitedReader)
	if part == nil || !isFile(part.R) {
		return io.Copy(struct{ io.Writer }{w}, from)
	}
	w.start()
	for part.N > 0 {
		w.running, w.room = true, 0
		w.setDeadline(time.Now().Add(w.timeout))
		n, err := io.Copy(w.ResponseWriter, io.LimitReader(part.R, min(part.N, admission.Stride)))
		written, part.N = written+n, part.N-n
		if err != nil || n == 0 {
			return written, err
		}
	}
	return written, nil
}

func isFile(reader io.Reader) bool {
	_, ok := reader.(*os.File)
	return ok
}

func (w *outbound) Flush() { _ = w.FlushError() }

func (w *outbound) FlushError() error {
	w.start()
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if w.running && err == nil {
		w.running = false
		w.setDeadline(time.Time{})
	}
	return err
}

func (w *outbound) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *outbound) start() {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
}

// setDeadline does nothing if a host program's ResponseWriter doesn't support deadlines.
func (w *outbound) setDeadline(at time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(at)
}
