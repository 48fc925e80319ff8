package pipeline

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/system/fault"
)

func (p *Pipeline) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.handler.ServeHTTP(w, r) }

// underBasePath serves next under the base path. People type that path with no slash at the end, so
// that form redirects to the page.
func (p *Pipeline) underBasePath(next http.Handler) http.Handler {
	basePath := p.config.BasePath
	if basePath == "" {
		return next
	}
	mux := http.NewServeMux()
	mux.Handle(basePath+"/", http.StripPrefix(basePath, next))
	mux.Handle(basePath, http.RedirectHandler(p.config.Site.BasePath+"/", http.StatusTemporaryRedirect))
	return mux
}

// observe runs for every route, public ones included. It starts the request trace, sets the read and
// write deadlines, and turns a panic into a failure of that one request.
func (p *Pipeline) observe(w http.ResponseWriter, r *http.Request) {
	ctx, trace := p.config.Monitor.Begin(p.isolate(r.Context()), r.Header)
	out := &outbound{ResponseWriter: w, trace: trace, timeout: p.config.SendTimeout}
	r = withInbound(ctx, w, r, p.config.ReceiveTimeout)
	defer func() { trace.End(ctx, callName(r), codeOfStatus(out.status)) }()
	err := fault.Catch(func() error { p.mux.ServeHTTP(out, r); return nil })
	if err == nil {
		return
	}
	refused := reply.Report(ctx, p.config.Logger, callName(r), err)
	if out.status != 0 {
		panic(http.ErrAbortHandler) // Break the connection, so that a partial answer doesn't look complete.
	}
	reply.Write(out, refused)
}

// callName is the route, such as "BoardService/Submit" or "GET /v1/socket", and never a caller's text.
func callName(r *http.Request) string {
	return cmp.Or(strings.TrimPrefix(r.Pattern, "/boardlog.v1."), "unknown")
}

// codeOfStatus returns the result code to record for a request that had no refusal. Status 504 counts as "ok",
// because it means that a long poll ended with no events.
func codeOfStatus(status int) string {
	if status < http.StatusBadRequest || status == http.StatusGatewayTimeout {
		return "ok"
	}
	return "http_" + strconv.Itoa(status)
}
