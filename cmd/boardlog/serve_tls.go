package main

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"
)

// certificate is a TLS certificate that is reloaded when its files change, so it can be renewed while the
// server runs.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu       sync.Mutex
	loaded   *tls.Certificate
	modified [2]time.Time
}

// withTLS returns a listener that speaks TLS, if the flags ask for it.
func withTLS(listener net.Listener, flags serveFlags, logger *slog.Logger) (net.Listener, error) {
	if flags.tlsCert == "" {
		return listener, nil
	}
	files := &certificate{certFile: flags.tlsCert, keyFile: flags.tlsKey, logger: logger}
	if err := files.load(); err != nil {
		return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: files.current, NextProtos: []string{"h2", "http/1.1"}}), nil
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.modified != c.modifiedNow() {
		if err := c.load(); err != nil {
			c.logger.Warn("the TLS files have changed but cannot be used, so the old certificate stays", "error", err)
		}
	}
	return c.loaded, nil
}

func (c *certificate) load() error {
	c.modified = c.modifiedNow()
	loaded, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err == nil {
		c.loaded = &loaded
	}
	return err
}

func (c *certificate) modifiedNow() (times [2]time.Time) {
	for i, file := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(file); err == nil {
			times[i] = info.ModTime()
		}
	}
	return times
}
