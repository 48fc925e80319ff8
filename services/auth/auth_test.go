package auth

import (
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/accounts"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services/users"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, config Config, now func() time.Time) *Authenticator {
	config.Logger = testenv.Logger(t)
	config.Conn = testenv.Connect(t, natsconn.Config{Dir: t.TempDir()})
	store := must(accounts.Open(t.Context(), config.Conn, nil))
	config.Users = users.NewDirectory(users.Config{Conn: config.Conn, Store: store, Logger: config.Logger, Now: now})
	return must(Open(t.Context(), config))
}

func TestANewCallIsClosedToLimitedTokens(t *testing.T) {
	changing := connect.Spec{Procedure: "/boardlog.v1.UserService/New"}
	reading := connect.Spec{Procedure: "/boardlog.v1.QueryService/New", IdempotencyLevel: connect.IdempotencyNoSideEffects}
	for name, each := range map[string]struct {
		token          *boardlogv1.TokenInfo
		changes, reads bool
	}{
		"unlimited":   {&boardlogv1.TokenInfo{}, true, true},
		"read-only":   {&boardlogv1.TokenInfo{Scope: &boardlogv1.TokenScope{ReadOnly: true}}, false, true},
		"some boards": {&boardlogv1.TokenInfo{Scope: &boardlogv1.TokenScope{BoardIds: []string{"b"}}}, false, false},
		"expiring":    {&boardlogv1.TokenInfo{ExpiresAt: timestamppb.Now()}, false, true},
	} {
		if changes, reads := checkScope(each.token, changing), checkScope(each.token,
			reading); (changes == nil) != each.changes || (reads == nil) != each.reads {
			t.Errorf("%s: %v and %v", name, changes, reads)
		}
	}
}

func TestARestrictionFromANewerBuildIsNotIgnored(t *testing.T) {
	scope := new(boardlogv1.TokenScope)
	scope.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
	owner := &stored.Account{User: &boardlogv1.User{Id: "usr_a"}}
	presented := must(ParseToken(addToken(owner, &boardlogv1.TokenInfo{Scope: scope})))
	if _, err := presented.check(users.Account{Account: owner}); refusal.ReasonOf(err) != refusal.UpgradeNeeded {
		t.Fatal(err)
	}
}

func TestAFloodOfStrangersLocksOutNoKnownCaller(t *testing.T) {
	now := time.Now()
	authenticator := open(t, Config{Lookups: 1}, func() time.Time { return now })
	token := must(authenticator.OperatorToken(t.Context(), ""))
	now = now.Add(users.CacheFor)
	if _, fresh := authenticator.users.Cached(accounts.OperatorID); fresh {
		t.Fatal("the entry did not age")
	}

	defer must(authenticator.BeginLookup())()
	guess := must(ParseToken("blt." + accounts.OperatorID + ".AAAAAAAAAAAAAAAAAAAAAAAAAA"))
	if _, err := authenticator.Verify(t.Context(), guess); refusal.ReasonOf(err) != refusal.Busy {
		t.Errorf("a guess past the limit: %v", err)
	}
	must(authenticator.Verify(t.Context(), must(ParseToken(token))))
	if _, fresh := authenticator.users.Cached(accounts.OperatorID); !fresh {
		t.Error("a stale entry was believed")
	}
}

func TestAnOldLinkIsRefused(t *testing.T) {
	authenticator := open(t, Config{}, time.Now)
	for age, works := range map[time.Duration]bool{0: true, linkLifetime + time.Second: false} {
		link := &stored.LoginLink{UserId: accounts.OperatorID, ExpiresAt: timestamppb.New(time.Now().Add(linkLifetime - age))}
		if err := authenticator.ephemeral.Put(t.Context(), linkPrefix+"code", link); err != nil {
			t.Fatal(err)
		}
		if _, err := authenticator.RedeemLink(t.Context(), "code"); (err == nil) != works {
			t.Errorf("after %v: %v", age, err)
		}
	}
}
