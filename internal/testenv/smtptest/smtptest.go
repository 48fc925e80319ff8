// Package smtptest runs a real SMTP server on loopback, and hands a test the mail that it gets.
package smtptest

import (
	"crypto/tls"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

const (
	user, password = "boards", "s3cret"
	patience       = time.Minute
)

// Mail is a message as its recipient reads it.
type Mail struct {
	Recipients []string
	Header     mail.Header
	Subject    string
	Text       string
}

// Server accepts mail from a client that knows its password. It rejects every address at rejected.example.
type Server struct {
	// URL includes the user and the password.
	URL string
	// Deferrals is how many messages are still to be answered with "try again later".
	Deferrals atomic.Int32

	received chan Mail
}

// Start starts a server, which is stopped when the test ends.
func Start(t testing.TB) *Server { return StartTLS(t, nil, false) }

// StartTLS starts a server that takes a password only over TLS, unless config is nil. It offers STARTTLS or, if
// implicit is true, begins each connection with TLS.
func StartTLS(t testing.TB, config *tls.Config, implicit bool) *Server {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if implicit {
		listener = tls.NewListener(listener, config)
	}
	s := &Server{URL: "smtp://" + user + ":" + password + "@" + listener.Addr().String(), received: make(chan Mail, 100)}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{server: s}, nil }))
	server.Domain, server.TLSConfig, server.AllowInsecureAuth = "localhost", config, config == nil
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(listener)
	}()
	t.Cleanup(func() {
		_, _ = server.Close(), listener.Close()
		<-stopped
	})
	return s
}

// Next waits for the next message.
func (s *Server) Next(t testing.TB) Mail {
	t.Helper()
	select {
	case next := <-s.received:
		return next
	case <-time.After(patience):
		t.Fatal("no mail came")
		return Mail{}
	}
}

type session struct {
	server     *Server
	signedIn   bool
	recipients []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, name, secret string) error {
		s.signedIn = name == user && secret == password
		if !s.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	switch {
	case !s.signedIn:
		return smtp.ErrAuthRequired
	case s.server.Deferrals.Load() > 0:
		s.server.Deferrals.Add(-1)
		return &smtp.SMTPError{Code: 451, Message: "try again later"}
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasSuffix(to, "@rejected.example") {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	s.recipients = append(s.recipients, to)
	return nil
}

func (s *session) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	select {
	case s.server.received <- Mail{s.recipients, message.Header, subject, strings.ReplaceAll(string(text), "\r\n", "\n")}:
		return nil
	default:
		return &smtp.SMTPError{Code: 452, Message: "the test has not read its mail"}
	}
}

func (s *session) Reset() { s.recipients = nil }

func (s *session) Logout() error { return nil }
