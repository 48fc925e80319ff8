package login

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/boardlog/boardlog/internal/domain/refusal"
)

const (
	issuerTimeout = 5 * time.Second
	// keysLastFor is how long a key that the issuer has withdrawn is still accepted.
	keysLastFor = 10 * time.Minute
	// askEvery is the shortest time between two fetches of the issuer's keys. It stops callers with invalid tokens
	// from flooding the issuer through this server.
	askEvery    = time.Second
	keySetBytes = 1 << 20
)

// IssuerConfig says where an OpenID Connect issuer is, and how this server identifies itself there.
type IssuerConfig struct {
	URL string
	// Audience is the value that a bearer JWT must have in its aud claim. If it is empty, ClientID is used.
	Audience string
	// ClientID is empty if browsers don't sign in through the issuer.
	ClientID, ClientSecret string
	// Claims says what else a token must hold, and how to read it.
	Claims ClaimRules
	Logger *slog.Logger
}

// Issuer is a client of an OpenID Connect issuer. It fetches the issuer's settings and keys on first use. While the
// issuer is down, it uses the last keys that it fetched.
type Issuer struct {
	config IssuerConfig
	client *http.Client
	known  atomic.Pointer[published]

	// asking is a lock that is held while fetching the issuer's keys. It also guards askedAt.
	asking  chan struct{}
	askedAt time.Time
}

// published is the issuer's discovery document and keys.
type published struct {
	provider *oidc.Provider
	keys     *oidc.StaticKeySet
	readAt   time.Time
}

// NewIssuer returns an Issuer.
func NewIssuer(config IssuerConfig) *Issuer {
	config.Audience = cmp.Or(config.Audience, config.ClientID)
	// Requests are rare, so no connection is kept.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return &Issuer{
		config: config, client: &http.Client{Transport: transport, Timeout: issuerTimeout},
		asking: make(chan struct{}, 1),
	}
}

func (i *Issuer) signsIn() bool { return i != nil && i.config.ClientID != "" }

func (i *Issuer) current(ctx context.Context) (*published, error) {
	known := i.known.Load()
	// If another goroutine is already fetching new keys, use the old keys instead of waiting.
	if known == nil || time.Since(known.readAt) > keysLastFor && len(i.asking) == 0 {
		known = i.refresh(ctx)
	}
	if known == nil {
		return nil, issuerDown(nil)
	}
	return known, nil
}

func issuerDown(cause error) error {
	return refusal.New(refusal.Unavailable, "the OpenID Connect issuer cannot be reached; try again shortly").WithCause(cause)
}

// refresh fetches the issuer's settings and keys, unless that was tried a moment ago. It returns the latest known
// ones.
func (i *Issuer) refresh(ctx context.Context) *published {
	select {
	case i.asking <- struct{}{}:
		defer func() { <-i.asking }()
	case <-ctx.Done():
		return i.known.Load()
	}
	if time.Since(i.askedAt) >= askEvery {
		// Other requests are waiting for the issuer's keys too, so keep fetching them even if this caller's context
		// is cancelled.
		if fresh, err := i.read(context.WithoutCancel(ctx)); err != nil {
			i.config.Logger.WarnContext(ctx, "could not read the OpenID Connect issuer's settings and keys",
				"issuer", i.config.URL, "error", err)
		} else {
			i.known.Store(fresh)
		}
		i.askedAt = time.Now()
	}
	return i.known.Load()
}

func (i *Issuer) read(ctx context.Context) (*published, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.config.URL)
	if err != nil {
		return nil, err
	}
	var settings struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&settings); err != nil {
		return nil, err
	}
	keys, err := i.readKeys(ctx, settings.KeysURL)
	if err != nil {
		return nil, fmt.Errorf("read the keys at %q: %w", settings.KeysURL, err)
	}
	return &published{provider: provider, keys: keys, readAt: time.Now()}, nil
}

// readKeys fetches the issuer's signing keys. It replaces oidc.RemoteKeySet, which fetches them again for every
// invalid token, but never to find out that a key has been withdrawn.
func (i *Issuer) readKeys(ctx context.Context, url string) (*oidc.StaticKeySet, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, keySetBytes)).Decode(&set); err != nil {
		return nil, err
	}
	keys := new(oidc.StaticKeySet)
	for _, encoded := range set.Keys {
		// Skip a key of an unknown type, so that the other keys can still be used.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && key.IsPublic() && key.Use != "enc" {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	if len(keys.PublicKeys) == 0 {
		return nil, errors.New("there is no public signing key")
	}
	return keys, nil
}
