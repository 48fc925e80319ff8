// Package mail sends plain-text e-mail through an SMTP server. No text in a message can add a header or a
// recipient. A password is sent only over TLS or loopback, and never appears in an error.
package mail

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"strings"
	"time"
	"unicode"

	gomail "github.com/wneessen/go-mail"
)

// sendTimeout bounds one message, from dialling to the server's last answer.
const sendTimeout = 30 * time.Second

// ErrRejected means that a message or its recipient was refused for good, so that sending it again would not help.
var ErrRejected = errors.New("the message was rejected")

// Message is one e-mail to one person.
type Message struct {
	// To is an address without a name.
	To      string
	Subject string
	Text    string
	// UnsubscribeURL, if it is set, stops such messages when it gets a POST, as in RFC 8058.
	UnsubscribeURL string
}

// Sender sends each message over a connection of its own. It is safe for concurrent use.
type Sender struct {
	server server
	from   *netmail.Address
	tls    *tls.Config
}

// NewSender checks its arguments, and makes no connection. from is an address, with or without a name.
//
// serverURL is smtp://[USER:PASSWORD@]HOST[:PORT], which demands STARTTLS unless the host is on loopback or the
// URL ends in ?tls=off. With smtps://, the connection starts with TLS.
func NewSender(serverURL, from string) (*Sender, error) {
	server, err := parseServer(serverURL)
	if err != nil {
		return nil, err
	}
	address, err := netmail.ParseAddress(from)
	if err != nil {
		return nil, fmt.Errorf("the sender of e-mail is %q, and must be like \"Boards <boards@example.com>\"", from)
	}
	return &Sender{server: server, from: address, tls: &tls.Config{ServerName: server.host}}, nil
}

// Send returns nil once the server has accepted a message. After any error but ErrRejected, try again later.
func (s *Sender) Send(ctx context.Context, message Message) error {
	composed, err := s.compose(message)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRejected, err)
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	options := append(s.server.options(), gomail.WithTLSConfig(s.tls), gomail.WithDialContextFunc(s.dialUntil(ctx)))
	client, err := gomail.NewClient(s.server.host, options...)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, composed)
	if err == nil || composed.IsDelivered() { // A failure to say goodbye must not cause a second copy.
		return nil
	}
	cause := strings.ReplaceAll(err.Error(), message.To, "RECIPIENT") // Errors are logged, and an address is personal.
	if isRejection(err) {
		return fmt.Errorf("%w: %s", ErrRejected, cause)
	}
	return errors.New(cause)
}

// dialUntil returns a dialler whose connection closes when lifetime ends. The library neither watches a context
// after dialling, nor closes a connection whose handshake fails.
func (s *Sender) dialUntil(lifetime context.Context) gomail.DialContextFunc {
	dial := new(net.Dialer).DialContext
	if s.server.security == implicitTLS {
		dial = (&tls.Dialer{Config: s.tls}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err == nil {
			context.AfterFunc(lifetime, func() { _ = conn.Close() })
		}
		return conn, err
	}
}

func (s *Sender) compose(message Message) (*gomail.Msg, error) {
	composed := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	composed.FromMailAddress(s.from)
	if err := composed.To(message.To); err != nil {
		return nil, errors.New("the recipient's address is malformed")
	}
	composed.Subject(OneLine(message.Subject))
	composed.SetGenHeader("Auto-Submitted", "auto-generated")
	if message.UnsubscribeURL != "" {
		composed.SetListUnsubscribe(OneLine(message.UnsubscribeURL))
		composed.SetListUnsubscribePost()
	}
	composed.SetBodyString(gomail.TypeTextPlain, message.Text)
	return composed, nil
}

// isRejection reports whether the server refused this recipient or this content for good. A refused sender or
// password does not count: an operator can put that right, and every message is then still to be sent.
func isRejection(err error) bool {
	const permanent, needsAuthentication = 500, 530
	failed, ok := errors.AsType[*gomail.SendError](err)
	return ok && failed.ErrorCode() >= permanent && failed.ErrorCode() != needsAuthentication &&
		(failed.Reason == gomail.ErrSMTPRcptTo || failed.Reason == gomail.ErrSMTPDataClose)
}

// OneLine returns a user's text without line breaks, control characters or changes of direction, so that it
// cannot pass for the message's own lines.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Bidi_Control)
	}), " ")
}
