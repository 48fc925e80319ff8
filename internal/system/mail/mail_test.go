package mail

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/boardlog/boardlog/internal/testenv/smtptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestServerURLs(t *testing.T) {
	for text, want := range map[string]server{
		"smtp://mail.example":               {host: "mail.example", port: 587},
		"smtps://a%40b:p%2Fw@mail.example/": {host: "mail.example", port: 465, security: implicitTLS, user: "a@b", password: "p/w"},
		"smtp://relay:25?tls=off":           {host: "relay", port: 25, security: noTLS},
		"smtp://u:p@[::1]:1025":             {host: "::1", port: 1025, security: noTLS, user: "u", password: "p"},
	} {
		if got, err := parseServer(text); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "mail.example:587", "http://u:s3cret@mail.example", "smtp://u:s3cret/x@mail.example", "smtp://u:s3cret@relay?tls=off",
		"smtp://mail.example:0", "smtp://mail.example:70000", "smtps://mail.example?tls=off", "smtp://mail.example?tls=on",
	} {
		if _, err := parseServer(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestSending(t *testing.T) {
	receiver := smtptest.Start(t)
	send := func(serverURL string, message Message) error {
		sender, err := NewSender(serverURL, "Boards <boards@example.com>")
		if err != nil {
			t.Fatal(err)
		}
		return sender.Send(t.Context(), message)
	}
	message := Message{
		To: "pat@example.com", Subject: "Grüße\r\nBcc: other@example.com", Text: "One\n.\nTwo\n",
		UnsubscribeURL: "https://boards.example/stop",
	}

	receiver.Deferrals.Store(1)
	for _, serverURL := range []string{receiver.URL, strings.Replace(receiver.URL, "s3cret", "wrong", 1)} {
		if err := send(serverURL, message); err == nil || errors.Is(err, ErrRejected) {
			t.Errorf("a failure that can pass gives %v", err)
		}
	}
	for _, to := range []string{"pat@rejected.example", "pat@example.com\r\nRCPT TO:<other@example.com>"} {
		if err := send(receiver.URL, Message{To: to}); !errors.Is(err, ErrRejected) {
			t.Errorf("%q gives %v", to, err)
		}
	}

	if err := send(receiver.URL, message); err != nil {
		t.Fatal(err)
	}
	got := receiver.Next(t)
	if !slices.Equal(got.Recipients, []string{message.To}) || got.Subject != "Grüße Bcc: other@example.com" ||
		got.Header.Get("Bcc") != "" || got.Text != message.Text || got.Header.Get("List-Unsubscribe") != "<https://boards.example/stop>" {
		t.Errorf("got %+v", got)
	}
}

func TestTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // It is started only for its certificate.
	certified.Close()
	config, trusted := &tls.Config{Certificates: certified.TLS.Certificates}, x509.NewCertPool()
	trusted.AddCert(certified.Certificate())
	send := func(receiver *smtptest.Server, security security, roots *x509.CertPool) error {
		sender, err := NewSender(receiver.URL, "boards@example.com")
		if err != nil {
			t.Fatal(err)
		}
		sender.server.security, sender.tls.RootCAs = security, roots // No URL asks for STARTTLS on loopback.
		return sender.Send(t.Context(), Message{To: "pat@example.com", Subject: "Hello"})
	}
	for _, security := range []security{startTLS, implicitTLS} {
		receiver := smtptest.StartTLS(t, config, security == implicitTLS)
		if err := send(receiver, security, x509.NewCertPool()); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("with security %d, an unknown certificate gives %v", security, err)
		}
		if err := send(receiver, security, trusted); err != nil || receiver.Next(t).Subject != "Hello" {
			t.Errorf("security %d gives %v", security, err)
		}
	}
	if err := send(smtptest.Start(t), startTLS, trusted); err == nil || errors.Is(err, ErrRejected) {
		t.Errorf("a server without STARTTLS gives %v", err)
	}
}
