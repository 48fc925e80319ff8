package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/sample"
	"github.com/boardlog/boardlog/services"
)

const (
	headerTimeout   = 10 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 10 * time.Second
)

// serve runs a server until ctx ends.
func (a *app) serve(ctx context.Context, flags serveFlags) error {
	logger := a.serverLogger(flags)
	config := flags.config
	config.DataDir, config.Logger = a.dataDir, logger
	defer a.tuneCollector(ctx, config)()

	// Listen first, so that a port that is in use is reported before the slow steps.
	listener, err := listen(flags, logger)
	if err != nil {
		return err
	}
	defer listener.Close()
	if listener, err = withTLS(listener, flags, logger); err != nil {
		return err
	}
	if err := os.MkdirAll(a.dataDir, 0o700); err != nil {
		return fmt.Errorf("make the data directory: %w; choose another with --data", err)
	}
	flushTraces, err := a.addTelemetry(ctx, &config)
	if err != nil {
		return err
	}
	defer flushTraces()
	documents, err := openDocuments(ctx, flags.mongo, a.dataDir, logger)
	if err != nil {
		return err
	}
	defer documents.stop()
	config.MongoURI = documents.uri
	server, err := services.Open(ctx, config)
	if err != nil {
		return err
	}
	defer server.Close()

	web := newHTTPServer(server, logger)
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	defer shutDown(ctx, server, web, logger)

	url := urlOf(listener, flags)
	if err := a.prepare(ctx, server, url, flags); err != nil {
		return err
	}
	link, err := a.firstLoginLink(ctx, listener, flags)
	if err != nil {
		link = ""
		logger.Warn("could not make the operator's login link", "error", err)
	}
	a.printBanner(url, link, documents, flags)
	select {
	case <-ctx.Done():
		return nil
	case <-server.Failed():
		return errors.New("stopped after repeated panics, which are logged above; start the server again")
	case err := <-failed:
		return err
	}
}

func listen(flags serveFlags, logger *slog.Logger) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", flags.listen)
	if err != nil {
		return nil, usagef("--listen takes HOST:PORT, such as %s: %w", defaultListen, err)
	}
	if !address.IP.IsLoopback() && flags.mongo == "" {
		return nil, usagef(
			"--listen %s is not on loopback, so say where the documents go: add --mongo URI, --mongo local or --mongo memory",
			flags.listen,
		)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what is using that address, or choose another with --listen", err)
	}
	return services.LimitConnections(listener, logger), nil
}

// urlOf returns the URL at which programs on this machine can reach listener.
func urlOf(listener net.Listener, flags serveFlags) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	scheme := "http://"
	if flags.tlsCert != "" {
		scheme = "https://"
	}
	return strings.TrimRight(scheme+address.String()+"/"+strings.Trim(flags.config.BasePath, "/"), "/")
}

// newHTTPServer sets no timeout on a whole request or response, because streams stay open indefinitely.
// Instead, the handler sets a deadline for each write.
func newHTTPServer(handler http.Handler, logger *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         &protocols,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: idleTimeout},
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

// prepare creates the sample board if --sample is set. It then writes the connection file, which signals that
// the server is ready.
func (a *app) prepare(ctx context.Context, server *services.Server, url string, flags serveFlags) error {
	previous, _ := remote.Load(a.dataDir) // The error is ignored: without a readable file, a new token is created.
	token, err := server.OperatorToken(ctx, previous.Token)
	if err != nil {
		return fmt.Errorf("make the operator's token: %w", err)
	}
	a.connection = remote.Connection{URL: url, Token: token}
	if flags.tlsCert != "" {
		if a.connection.CertificateFile, err = filepath.Abs(flags.tlsCert); err != nil {
			return err
		}
	}
	if flags.sample {
		client := remote.Dial(a.connection)
		defer client.Close()
		// Ignore the error if the server is not ready, because a server with a full disk must still start.
		if err := sample.Seed(ctx, client, time.Now()); err != nil && client.Ready(ctx) == nil {
			return fmt.Errorf("make the sample board: %w", err)
		}
	}
	if a.connection == previous {
		return nil // Don't rewrite an unchanged file, because the disk may be full.
	}
	err = a.connection.Save(a.dataDir)
	if errors.Is(err, syscall.ENOSPC) && a.connection.Token == previous.Token {
		a.note(
			"boardlog: warning: the disk is full, so the new address is not saved; set BOARDLOG_URL=%s for other commands",
			a.connection.URL,
		)
		return nil
	}
	return err
}

// shutDown ends streams, and gives other calls a while to finish.
func shutDown(ctx context.Context, server *services.Server, web *http.Server, logger *slog.Logger) {
	logger.Info("shutting down")
	server.Drain(context.WithoutCancel(ctx))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := web.Shutdown(ctx); err != nil {
		logger.Warn("cutting off the calls that are still open", "error", errors.Join(err, web.Close()))
	}
}
