package services

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	connectv1 "connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (s *Server) mountHealth(mux *http.ServeMux, services []string) {
	mux.Handle(grpchealth.NewHandler(healthChecker{ready: s.ready, services: services}, connectv1.WithReadMaxBytes(anonymousBytes)))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", serveReadiness(s.ready))
	mux.HandleFunc("GET /readyz/reads", serveReadiness(s.readyForReads))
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

// healthChecker answers gRPC's health check with the node's readiness.
type healthChecker struct {
	ready    func() error
	services []string
}

func (h healthChecker) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && !slices.Contains(h.services, request.Service) {
		return nil, connectv1.NewError(connectv1.CodeNotFound, errors.New("there is no such service"))
	}
	status := grpchealth.StatusServing
	if h.ready() != nil {
		status = grpchealth.StatusNotServing
	}
	return &grpchealth.CheckResponse{Status: status}, nil
}
