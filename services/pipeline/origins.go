package pipeline

import (
	"net/http"
	"net/url"
	"strings"

	connectcors "connectrpc.com/cors"
	"github.com/rs/cors"
)

// origins says which pages may use the API from a browser.
type origins struct {
	// others is nil if only the server's own pages may use the API.
	others *cors.Cors
	// public is the origin of the public URL. Behind a proxy, it may differ from the request's Host header.
	public string
}

func newOrigins(public string, allowed []string) origins {
	if len(allowed) == 0 {
		return origins{public: public}
	}
	return origins{public: public, others: cors.New(cors.Options{
		AllowedOrigins: allowed,
		AllowedMethods: connectcors.AllowedMethods(),
		AllowedHeaders: append(connectcors.AllowedHeaders(), "Authorization", "If-None-Match", "Last-Event-ID",
			"X-Request-Id", "Traceparent", "Range", "If-Range"),
		ExposedHeaders: append(connectcors.ExposedHeaders(), "ETag", "Retry-After", "X-Request-Id", "Server-Timing",
			"Accept-Ranges", "Content-Range", "Content-Disposition"),
		MaxAge: 7200,
	})}
}

func (o origins) withCORS(next http.Handler) http.Handler {
	if o.others == nil {
		return next
	}
	return o.others.Handler(next)
}

// allow checks the origin of a WebSocket request, since browsers do not apply CORS to WebSockets. Clients that are
// not browsers send no origin, and are allowed.
func (o origins) allow(r *http.Request) bool {
	header := r.Header.Get("Origin")
	origin, err := url.Parse(header)
	sameHost := err == nil && strings.EqualFold(origin.Host, r.Host)
	if header == "" || header == o.public || sameHost {
		return true
	}
	return o.others != nil && o.others.OriginAllowed(r)
}
