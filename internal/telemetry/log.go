package telemetry

import (
	"context"
	"errors"
	"log/slog"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// logHandler adds the request trace's attributes to each log line, and reports logged panics to the monitor.
type logHandler struct {
	slog.Handler
	monitor *Monitor
}

func (h logHandler) Handle(ctx context.Context, line slog.Record) error {
	t := TraceOf(ctx)
	line.Attrs(func(attr slog.Attr) bool {
		err, _ := attr.Value.Any().(error)
		if panicked, ok := errors.AsType[*fault.Panic](err); ok && panicked.Claim() {
			var boardID string
			t.change(func() { boardID = t.board })
			h.monitor.panics.Inc()
			h.monitor.config.Panicked(boardID)
		}
		return true
	})
	if t != nil {
		line = line.Clone()
		line.AddAttrs(t.attrs()...)
	}
	return h.Handler.Handle(ctx, line)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs), h.monitor}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.monitor}
}
