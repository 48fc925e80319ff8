package services

import (
	"net/http"
	"time"
)

// withSendTimeout drops a client that stops reading. The deadline runs only from a write to its
// flush, so a quiet stream may stay open for ever.
func withSendTimeout(timeout time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(&timedWriter{ResponseWriter: w, timeout: timeout}, r)
	})
}

type timedWriter struct {
	http.ResponseWriter
	timeout time.Duration
	running bool
}

func (w *timedWriter) Write(data []byte) (int, error) {
	if !w.running {
		w.running = true
		w.setDeadline(time.Now().Add(w.timeout))
	}
	return w.ResponseWriter.Write(data)
}

func (w *timedWriter) Flush() { _ = w.FlushError() }

func (w *timedWriter) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if w.running && err == nil {
		w.running = false
		w.setDeadline(time.Time{})
	}
	return err
}

func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// setDeadline does nothing under a host program's writer that has no deadlines.
func (w *timedWriter) setDeadline(at time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(at)
}
