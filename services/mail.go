package services

import (
	"errors"
	"time"

	"github.com/boardlog/boardlog/internal/system/mail"
)

// MailConfig names an SMTP server. Without a URL, no e-mail is sent. With one, Config.PublicURL is needed for links.
type MailConfig struct {
	// URL is smtp://USER:PASSWORD@HOST:587 for STARTTLS, or smtps://USER:PASSWORD@HOST:465 for TLS. On loopback,
	// or with ?tls=off, smtp:// uses no TLS.
	URL string
	// From is the sender, such as "Boards <boards@example.com>".
	From string
	// Delay is how long a notification waits to be read, or joined by others, before it is mailed; 5 minutes by default.
	Delay time.Duration
}

// mailSender returns nil if the server sends no e-mail.
func (c Config) mailSender() (*mail.Sender, error) {
	switch {
	case c.Mail.Delay < 0:
		return nil, errors.New("the delay of e-mail may not be negative")
	case c.Mail.URL == "" && c.Mail.From == "":
		return nil, nil
	case c.Mail.URL == "" || c.Mail.From == "":
		return nil, errors.New("e-mail needs both an SMTP server and a sender's address (--smtp and --mail-from)")
	case c.PublicURL == "":
		return nil, errors.New("e-mail needs the server's public URL (--public-url), for the links in it")
	}
	return mail.NewSender(c.Mail.URL, c.Mail.From)
}
