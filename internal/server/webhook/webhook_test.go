package webhook

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/boardlog/boardlog/internal/domain/limits"
)

var loopback = Allowed{netip.MustParsePrefix("127.0.0.0/8")}

func TestOnlyPublicAndAllowedAddressesArePermitted(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 10.1.2.3 ::ffff:10.1.2.3",
		false: `127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.2.0.1 172.16.0.1 192.168.1.1 169.254.169.254 fe80::1 fe80::1%eth0
			fd00:ec2::254 fec0::1 100.100.100.200 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 ff02::1 255.255.255.255
			::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := (Allowed{netip.MustParsePrefix("10.1.0.0/16")}).Permits(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s: got %v", address, got)
			}
		}
	}
}

func TestBadURLsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"https://example.com/a?b=c": "", "http://user:secret@example.com:8080": "", "http://[2606:4700::1]/": "",
		"example.com/a": "of the form", "ftp://example.com": "of the form", "http:///a": "of the form", "file:///etc/hosts": "of the form",
		"http://example.com:0": "port", "http://example.com:70000": "port", "http://example.com/a b": "space",
		"http://example.com/\n": "control character", "http://[::1": "missing ']'",
		"http://127.0.0.1/": "--webhook-allow", "http://[::ffff:10.0.0.1]/": "--webhook-allow", "http://LOCALHOST./": "--webhook-allow",
		"http://2130706433/": "usual form", "http://127.1/": "usual form", "http://0x7f000001/": "usual form",
	} {
		err := Allowed(nil).CheckURL("url", text)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if err := loopback.CheckURL("url", "http://localhost:1"); err != nil {
		t.Error(err)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Sun, 01 Mar 2026 12:01:00 GMT": time.Minute, "99999999999999999999": time.Hour,
		"": 0, "-1": 0, "soon": 0, "Sun, 01 Mar 2020 12:01:00 GMT": 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}

func TestChatTextStaysText(t *testing.T) {
	var body struct{ Text string }
	err := json.Unmarshal(SlackBody(`"<!channel>" & @all [a](b)`), &body)
	if want := "\"&lt;!channel&gt;\" &amp; @\u200ball [a]\u200b(b)"; err != nil || body.Text != want {
		t.Errorf("got %q, %v", body.Text, err)
	}
}

func TestSending(t *testing.T) {
	var reached atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		case "/hang":
			<-r.Context().Done()
		case "/flood":
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 1<<14))
			}
		default:
			reached.Add(1)
		}
	}))
	defer receiver.Close()
	send := func(allowed Allowed, timeout time.Duration, url string) Answer {
		sender := NewSender(allowed, timeout)
		defer sender.Close()
		return sender.Send(t.Context(), Message{URL: url, ID: "id", Secrets: []string{NewSecret()}})
	}
	for _, url := range []string{receiver.URL, strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1)} {
		if answer := send(nil, 0, url); !errors.Is(answer.Err, errNotAllowed) {
			t.Errorf("%s gave %v", url, answer.Err)
		}
	}
	if answer := send(loopback, 0, receiver.URL+"/redirect"); answer.Status != http.StatusTemporaryRedirect || answer.Err == nil {
		t.Errorf("a redirect gave %+v", answer)
	}
	if answer := send(loopback, 50*time.Millisecond, receiver.URL+"/hang"); !errors.Is(answer.Err, errTooSlow) {
		t.Errorf("a receiver that hangs gave %v", answer.Err)
	}
	if answer := send(loopback, 0, receiver.URL+"/flood"); answer.Err != nil || len(answer.Body) > limits.WebhookAnswerBytes {
		t.Errorf("a flood gave %d bytes and %v", len(answer.Body), answer.Err)
	}
	if answer := send(loopback, 0, receiver.URL); answer.Err != nil || reached.Load() != 1 {
		t.Errorf("the receiver was reached %d times, the last with %v", reached.Load(), answer.Err)
	}
}
