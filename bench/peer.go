package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
)

// A baseline server, called a peer, runs in a separate process: this same program, started as `peer KIND`.
const (
	peerCommand    = "peer"
	emptyPeer      = "empty"
	echoPeer       = "echo"
	centrifugePeer = "centrifuge"
	postgresKind   = "postgres"
)

func startPeer(ctx context.Context, args ...string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startProcess(ctx, nil, self, append([]string{peerCommand}, args...)...)
}

func servePeer(ctx context.Context, args []string) error {
	handler, err := peerHandler(ctx, args)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(process{URL: "http://" + listener.Addr().String()}); err != nil {
		return err
	}
	server := &http.Server{Handler: handler}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func peerHandler(ctx context.Context, args []string) (http.Handler, error) {
	switch {
	case len(args) == 1 && args[0] == emptyPeer:
		return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), nil
	case len(args) == 1 && args[0] == echoPeer:
		mux, service := http.NewServeMux(), connect.NewServer()
		boardlogv1connect.RegisterBoardServiceHandler(service, echo{})
		connecthttp.Mount(mux, service)
		return mux, nil
	case len(args) == 2 && args[0] == filesPeer:
		return filesHandler(args[1]), nil
	case len(args) == 3 && args[0] == postgresKind:
		return postgresHandler(ctx, args[1], args[2])
	case len(args) == 2 && args[0] == centrifugePeer:
		writeDelay, err := time.ParseDuration(args[1])
		if err != nil {
			return nil, err
		}
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", promhttp.Handler())
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		return mux, mountCentrifuge(mux, writeDelay)
	}
	return nil, fmt.Errorf("there is no peer %q", args)
}

// echo answers a write with an empty event, and does nothing else.
type echo struct {
	boardlogv1connect.UnimplementedBoardServiceHandler
}

func (echo) Submit(context.Context, *boardlogv1.SubmitRequest) (*boardlogv1.SubmitResponse, error) {
	return &boardlogv1.SubmitResponse{Events: []*boardlogv1.Event{{}}}, nil
}
