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
	"runtime"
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

	// The collector runs whenever the heap has doubled, which a small one does many times a second.
	// These bytes count towards it, but are never touched, and so take no memory.
	defer runtime.KeepAlive(make([]byte, 64<<20))

	// The port comes first: if it is taken, say so before the slow steps.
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

// urlOf returns where programs on this machine reach listener.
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

// newHTTPServer sets no timeout on whole requests or answers, since streams last for ever. The
// handler bounds each write.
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

// prepare seeds the sample board if asked to, then writes the connection file, which says "ready".
func (a *app) prepare(ctx context.Context, server *services.Server, url string, flags serveFlags) error {
	previous, _ := remote.Load(a.dataDir) // Without a usable file there is no token to keep.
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
		// A server whose disk is full must still start.
		if err := sample.Seed(ctx, client, time.Now()); err != nil && client.Ready(ctx) == nil {
			return fmt.Errorf("make the sample board: %w", err)
		}
	}
	if a.connection == previous {
		return nil // Saving it again would take room on a disk that may have none.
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
