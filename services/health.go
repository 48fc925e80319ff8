package services

import (
	"fmt"
	"net/http"

	"connectrpc.com/connect/v2"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/health"
	"github.com/boardlog/boardlog/services/pipeline"
)

func (s *Server) mountHealth(p *pipeline.Pipeline, services []string) {
	p.HandlePublicRPCs(func(server *connect.Server) { health.Register(server, services, s.ready) })
	p.Public().Handle("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "ok")
	}))
	p.Public().Handle("GET /readyz", serveReadiness(s.ready))
	p.Public().Handle("GET /readyz/reads", serveReadiness(s.readyForReads))
}

// serveReadiness leaves out a refusal's cause, which may name the server's files.
func serveReadiness(ready func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, refusal.Of(err).Message, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	}
}
