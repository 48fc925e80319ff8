package server

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func whoIs(t testing.TB, caller *servertest.Client) (*boardlogv1.User, error) {
	answer, err := caller.User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
	return answer.GetUser(), err
}

func bearerOf(t testing.TB, server *servertest.Server, token string) (*boardlogv1.User, error) {
	return whoIs(t, servertest.Dial(t, server.URL, token))
}

func usersOf(t testing.TB, server *servertest.Server) []*boardlogv1.User {
	return servertest.Must(server.Operator.User.ListUsers(t.Context(), &boardlogv1.ListUsersRequest{})).GetUsers()
}

func TestAJWTMakesOneUserOnFirstSightEvenOnTwoNodesAtOnce(t *testing.T) {
	t.Parallel()
	provider := startIssuer(t)
	a, b, _ := twoNodes(t, provider.trusted())
	const subjects, callers = 4, 6
	for subject := range subjects {
		var seen [callers]string
		var racing sync.WaitGroup
		for i := range callers {
			jwt := provider.jwt(claims{"sub": fmt.Sprint(subject), "jti": fmt.Sprint(i)})
			racing.Go(func() {
				user, err := bearerOf(t, []*servertest.Server{a, b}[i%2], jwt)
				seen[i] = user.GetId()
				if user.GetRole() != boardlogv1.ServerRole_SERVER_ROLE_USER {
					t.Error(user, err)
				}
			})
		}
		racing.Wait()
		if strings.Count(fmt.Sprint(seen), seen[0]) != callers {
			t.Errorf("one subject became %v", seen)
		}
	}
	if users := usersOf(t, b); len(users) != subjects+1 {
		t.Fatalf("besides the operator there should be %d users: %v", subjects, users)
	}
}

func TestAUserFromAJWTFollowsTheIssuerUntilErased(t *testing.T) {
	t.Parallel()
	provider := startIssuer(t)
	server := servertest.Start(t, provider.trusted())
	operator := server.Operator.User
	var userID string
	sees := func(said claims, name, email string) {
		t.Helper()
		user := servertest.Must(bearerOf(t, server, provider.jwt(said)))
		if user.GetName() != name || user.GetEmail() != email || userID != "" && user.GetId() != userID {
			t.Fatalf("%v gave %v", said, user)
		}
		userID = user.GetId()
	}
	find := func(email string) (string, error) {
		found, err := operator.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: email})
		return found.GetUser().GetId(), err
	}
	sees(claims{"email": "unverified@example.com", "name": 7}, "person", "")
	sees(claims{"preferred_username": "short", "email": "old@example.com", "email_verified": "true"}, "short", "old@example.com")
	servertest.Must(operator.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: userID, Name: new("Renamed")}))
	sees(claims{"name": "Long", "email": "New@example.com", "email_verified": true}, "Renamed", "New@example.com")
	sees(nil, "Renamed", "New@example.com")
	_, err := find("old@example.com")
	servertest.Refused(t, err, refusal.NotFound)
	if found, err := find("new@example.com"); found != userID {
		t.Fatal(found, err)
	}
	if other := servertest.Must(bearerOf(t, server, provider.jwt(claims{
		"sub": "other", "email": "new@example.com",
		"email_verified": true,
	}))); other.GetId() == userID {
		t.Fatal("an address gave one subject another's account")
	}

	known := provider.jwt(nil)
	servertest.Must(bearerOf(t, server, known))
	servertest.Must(operator.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: userID, Disabled: new(true)}))
	_, err = bearerOf(t, server, known)
	servertest.Refused(t, err, refusal.Unauthenticated)
	servertest.Must(operator.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: userID}))
	_, err = bearerOf(t, server, provider.jwt(claims{"name": "Back again"}))
	servertest.Refused(t, err, refusal.Unauthenticated)
	if users := fmt.Sprint(usersOf(t, server)); strings.Contains(users, "Back again") || strings.Contains(users, "Renamed") {
		t.Fatal(users)
	}
}

func TestBadJWTsAreRefusedAndDoNotFloodTheIssuer(t *testing.T) {
	t.Parallel()
	provider := startIssuer(t)
	server := servertest.Start(t, provider.trusted(), servertest.With(func(c *services.Config) { c.OIDC.Audience = "api" }))
	jwt := func(name string, value any) string {
		changes := claims{"aud": "api"}
		changes[name] = value
		return provider.jwt(changes)
	}
	good, other := strings.Split(jwt("jti", "1"), "."), strings.Split(jwt("sub", "other"), ".")
	started := time.Now()
	for name, bad := range map[string]string{
		"for the client": jwt("aud", clientID),
		"for nobody":     jwt("aud", nil),
		"another issuer": jwt("iss", provider.URL+"/other"),
		"expired":        jwt("exp", time.Now().Unix()-1),
		"never expiring": jwt("exp", nil),
		"not yet valid":  jwt("nbf", time.Now().Add(time.Hour).Unix()),
		"no subject":     jwt("sub", nil),
		"another key":    provider.signWith(jose.ES256, newKey(), claims{"aud": "api"}),
		"public key as MAC": provider.signWith(jose.HS256,
			servertest.Must(x509.MarshalPKIXPublicKey(provider.key.Public())), claims{"aud": "api"}),
		"unsigned": base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".",
		"altered":  good[0] + "." + other[1] + "." + good[2],
		"nonsense": "a.b.c",
	} {
		for range 3 {
			if user, err := bearerOf(t, server, bad); reasonOf(err) != refusal.Unauthenticated {
				t.Errorf("%s: %v, %v", name, user, err)
			}
		}
	}
	provider.locked(func() {
		if allowed := 1 + int(time.Since(started).Seconds()); provider.keyReads > allowed {
			t.Errorf("the keys were read %d times, and once a second makes %d", provider.keyReads, allowed)
		}
	})
	if users := usersOf(t, server); len(users) != 1 {
		t.Errorf("bad tokens made users: %v", users)
	}
	servertest.Must(bearerOf(t, server, jwt("aud", []string{"elsewhere", "api"})))
}

func testTheIssuerMayBeDownOrChangeItsKeys(t *testing.T) {
	provider := startIssuer(t)
	provider.locked(func() { provider.down = true })
	server := servertest.Start(t, provider.trusted())
	server.Operator.NewBoard(t, "b")
	_, err := bearerOf(t, server, provider.jwt(nil))
	servertest.Refused(t, err, refusal.Unavailable)

	accepted := func() bool { _, err := bearerOf(t, server, provider.jwt(nil)); return err == nil }
	provider.locked(func() { provider.down = false })
	testenv.Eventually(t, "the issuer is found", accepted)
	withdrawn := provider.jwt(claims{"jti": "unseen"})
	provider.locked(func() { provider.key = newKey() })
	testenv.Eventually(t, "the new key is found", accepted)
	_, err = bearerOf(t, server, withdrawn)
	servertest.Refused(t, err, refusal.Unauthenticated)

	provider.locked(func() { provider.down = true })
	servertest.Must(bearerOf(t, server, provider.jwt(claims{"sub": "while it is down"})))
}

func TestUnsafeLoginSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for words, config := range map[string]services.Config{
		"must be an https URL":       {OIDC: services.OIDCConfig{Issuer: "http://issuer.example", ClientID: "c"}},
		`issuer "" must be`:          {OIDC: services.OIDCConfig{ClientID: "c"}},
		"a client id or an audience": {OIDC: services.OIDCConfig{Issuer: "https://issuer.example"}},
		"secret needs a client id":   {OIDC: services.OIDCConfig{Issuer: "https://issuer.example", Audience: "a", ClientSecret: "s"}},
		"must be like https://":      {PublicURL: "boards.example"},
		"must end in a plain path":   {PublicURL: "https://boards.example/a;b"},
	} {
		config.DataDir = t.TempDir()
		if _, err := services.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %v, want %q", err, words)
		}
	}
}
