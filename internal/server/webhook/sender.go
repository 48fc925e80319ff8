// Package webhook sends requests as Standard Webhooks describes them.
//
// It connects only to public addresses and to those that the operator allows. The check is on the address that is
// dialled, so no name can get around it. It follows no redirect and uses no proxy. An answer's time and size are bounded.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/boardlog/boardlog/internal/domain/limits"
)

const (
	// bodyTime is how long an answer's body may take. The status has decided the outcome by then.
	bodyTime = time.Second
	// longestRetryAfter caps the wait that a receiver may ask for.
	longestRetryAfter = time.Hour
)

// NewSecret returns a random key for signatures.
func NewSecret() string {
	var key [32]byte
	rand.Read(key[:])
	return "whsec_" + base64.StdEncoding.EncodeToString(key[:])
}

// Sender sends webhooks. It is safe for concurrent use.
type Sender struct {
	client  *http.Client
	timeout time.Duration
}

// NewSender returns a Sender. A zero timeout means the default. Call its Close.
func NewSender(allowed Allowed, timeout time.Duration) *Sender {
	timeout = cmp.Or(timeout, limits.WebhookAnswerTime)
	dialer := &net.Dialer{Timeout: timeout, Control: func(_, address string, _ syscall.RawConn) error {
		if dialled, err := netip.ParseAddrPort(address); err != nil || !allowed.Permits(dialled.Addr()) {
			return errNotAllowed
		}
		return nil
	}}
	return &Sender{timeout: timeout, client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: dialer.DialContext, TLSHandshakeTimeout: timeout, DisableCompression: true,
			MaxIdleConns: 1024, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
			MaxResponseHeaderBytes: limits.WebhookAnswerBytes,
		},
	}}
}

// Close drops the idle connections.
func (s *Sender) Close() { s.client.CloseIdleConnections() }

// Message is one delivery.
type Message struct {
	URL, ID string
	// Secrets each give a signature.
	Secrets []string
	Body    []byte
}

// Answer is the outcome of one attempt.
type Answer struct {
	// Status is zero if no answer came.
	Status int
	// RetryAfter is the wait that the receiver asked for, if any.
	RetryAfter time.Duration
	// Body is the start of the answer's body.
	Body []byte
	// Err is nil if the status is 2xx. It has nothing of the URL, of the body or of the server's own network.
	Err error
}

var errTooSlow = errors.New("the receiver did not answer in time")

// Send makes one attempt.
func (s *Sender) Send(ctx context.Context, message Message) Answer {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(s.timeout, func() { cancel(errTooSlow) })
	defer deadline.Stop()
	request, err := message.request(ctx, time.Now())
	if err != nil {
		return Answer{Err: errors.New("the webhook's URL or secret is malformed")}
	}
	response, err := s.client.Do(request)
	if err != nil {
		return Answer{Err: explain(cmp.Or(context.Cause(ctx), err))}
	}
	defer response.Body.Close()
	deadline.Reset(min(s.timeout, bodyTime))
	answer := Answer{Status: response.StatusCode}
	if response.ContentLength != 0 {
		answer.Body, _ = io.ReadAll(io.LimitReader(response.Body, limits.WebhookAnswerBytes)) // Only the status counts.
	}
	switch answer.Status / 100 {
	case 2:
		return answer
	case 3:
		answer.Err = fmt.Errorf("the receiver answered %d, and redirects are not followed", answer.Status)
	default:
		answer.Err = fmt.Errorf("the receiver answered %d", answer.Status)
	}
	answer.RetryAfter = retryAfter(response.Header.Get("Retry-After"), time.Now())
	return answer
}

func (m Message) request(ctx context.Context, now time.Time) (*http.Request, error) {
	signatures := make([]string, len(m.Secrets))
	for i, secret := range m.Secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, err
		}
		if signatures[i], err = signer.Sign(m.ID, now, m.Body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.URL, bytes.NewReader(m.Body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"User-Agent":        {"boardlog"},
		"Webhook-Id":        {m.ID},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)},
		"Webhook-Signature": {strings.Join(signatures, " ")},
		// An empty entry is not sent. It lets net/http try again if the receiver has just closed an idle connection.
		"Idempotency-Key": nil,
	}
	return request, nil
}

// retryAfter reads a Retry-After header, which is a number of seconds or a date. It returns zero for anything else.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(at.Sub(now), 0), longestRetryAfter)
	}
	return 0
}

// explain says why no answer came. The original error may name the URL, or addresses in the server's network.
func explain(err error) error {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, errNotAllowed):
		return errNotAllowed
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the receiver's name could not be looked up")
	case errors.Is(err, errTooSlow), timeout != nil && timeout.Timeout():
		return errTooSlow
	case errors.Is(err, context.Canceled):
		return errors.New("the server broke the request off")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("the receiver refused the connection")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the receiver's TLS certificate is not valid")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the receiver speaks http, and the URL says https")
	}
	return errors.New("the connection to the receiver failed, or its answer was not HTTP")
}
