package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

const (
	clientID     = "boards"
	clientSecret = "a secret: with & odd % characters"
)

type claims = map[string]any

// issuer is a small OpenID Connect issuer that signs in whoever comes as the subject "person".
// As the standard allows, it gives their name and address only as user info.
type issuer struct {
	*httptest.Server

	mu       sync.Mutex
	key      *ecdsa.PrivateKey
	down     bool
	keyReads int
	codes    map[string]url.Values
	// idClaims override those of the ID tokens.
	idClaims claims
	// info replaces the user info, and infoStatus makes requests for it fail.
	info       claims
	infoStatus int
}

func startIssuer(t testing.TB) *issuer {
	i := &issuer{key: newKey(), codes: map[string]url.Values{}}
	i.Server = httptest.NewServer(i)
	t.Cleanup(i.Close)
	return i
}

func newKey() *ecdsa.PrivateKey {
	return servertest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func (i *issuer) trusted() servertest.Option {
	return servertest.With(func(c *services.Config) {
		c.OIDC = services.OIDCConfig{Issuer: i.URL, ClientID: clientID, ClientSecret: clientSecret}
	})
}

func (i *issuer) locked(use func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	use()
}

// jwt returns a good token for an hour, but for the changes. A nil claim is left out.
func (i *issuer) jwt(changes claims) (signed string) {
	i.locked(func() { signed = i.signWith(jose.ES256, i.key, changes) })
	return signed
}

func (i *issuer) signWith(algorithm jose.SignatureAlgorithm, key any, changes claims) string {
	all := claims{"iss": i.URL, "aud": clientID, "sub": "person", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer := servertest.Must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return servertest.Must(servertest.Must(signer.Sign(servertest.Must(json.Marshal(all)))).CompactSerialize())
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	var answer any
	switch path := r.URL.Path; {
	case i.down:
		w.WriteHeader(http.StatusBadGateway)
	case path == "/.well-known/openid-configuration":
		answer = claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize",
			"token_endpoint": i.URL + "/token", "userinfo_endpoint": i.URL + "/me",
		}
	case path == "/keys":
		i.keyReads++
		answer = claims{"keys": []any{claims{"kty": "not yet invented"}, jose.JSONWebKey{Key: i.key.Public()}}}
	case path == "/authorize":
		code, asked := rand.Text(), r.URL.Query()
		i.codes[code] = asked
		http.Redirect(w, r, asked.Get("redirect_uri")+"?"+url.Values{
			"code": {code}, "state": {asked.Get("state")},
		}.Encode(), http.StatusSeeOther)
	case path == "/token":
		answer = i.redeem(w, r)
	case path == "/me" && i.infoStatus != 0:
		w.WriteHeader(i.infoStatus)
	case path == "/me" && i.info != nil:
		answer = i.info
	case path == "/me" && r.Header.Get("Authorization") == "Bearer opaque":
		answer = claims{"sub": "person", "name": "A person", "email": "person@example.com", "email_verified": true}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (i *issuer) redeem(w http.ResponseWriter, r *http.Request) claims {
	asked := i.codes[r.PostFormValue("code")]
	delete(i.codes, r.PostFormValue("code"))
	id, secret, _ := r.BasicAuth()
	if id != clientID || secret != url.QueryEscape(clientSecret) || asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") ||
		asked.Get("code_challenge_method") != "S256" ||
		asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		w.WriteHeader(http.StatusBadRequest)
		return claims{"error": "invalid_grant"}
	}
	changes := claims{"nonce": asked.Get("nonce")}
	maps.Copy(changes, i.idClaims)
	return claims{"token_type": "Bearer", "access_token": "opaque", "id_token": i.signWith(jose.ES256, i.key, changes)}
}
