package mail

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	gomail "github.com/wneessen/go-mail"
)

type security int

const (
	startTLS security = iota
	implicitTLS
	noTLS
)

// server is an SMTP server, and how to reach it.
type server struct {
	host           string
	port           int
	security       security
	user, password string
}

// parseServer reads a URL. Its errors never repeat the URL, which may hold a password.
func parseServer(text string) (server, error) {
	malformed := errors.New("the SMTP server must be like smtp://USER:PASSWORD@HOST:587 or smtps://USER:PASSWORD@HOST:465, " +
		"with special characters in the user and password percent-encoded")
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || strings.Trim(parsed.Path, "/") != "" || parsed.Fragment != "" {
		return server{}, malformed
	}
	found := server{host: parsed.Hostname(), user: parsed.User.Username()}
	found.password, _ = parsed.User.Password()
	address, _ := netip.ParseAddr(found.host)
	loopback, defaultPort := found.host == "localhost" || address.IsLoopback(), "587"
	switch {
	case parsed.Scheme == "smtps" && parsed.RawQuery == "":
		found.security, defaultPort = implicitTLS, "465"
	case parsed.Scheme != "smtp" || parsed.RawQuery != "" && parsed.RawQuery != "tls=off":
		return server{}, malformed
	case loopback || parsed.RawQuery != "":
		found.security = noTLS
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return server{}, malformed
	}
	found.port = int(port)
	if found.security == noTLS && found.user != "" && !loopback {
		return server{}, errors.New("the SMTP password would be sent in the clear: remove ?tls=off, or the user and password")
	}
	return found, nil
}

func (s server) options() []gomail.Option {
	policy := gomail.NoTLS // With implicit TLS, the dialler has already done the handshake.
	if s.security == startTLS {
		policy = gomail.TLSMandatory
	}
	options := []gomail.Option{gomail.WithPort(s.port), gomail.WithTLSPolicy(policy), gomail.WithTimeout(sendTimeout)}
	if s.user != "" {
		options = append(options, gomail.WithUsername(s.user), gomail.WithPassword(s.password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin))
	}
	return options
}
