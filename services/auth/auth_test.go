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
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, config Config) *Directory {
	config.Logger = testenv.Logger(t)
	conn := testenv.Connect(t, natsconn.Config{Dir: t.TempDir()})
	return must(Open(t.Context(), conn, must(accounts.Open(t.Context(), conn, nil)), config))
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
		if changes, reads := checkScope(each.token, changing), checkScope(each.token, reading); (changes == nil) != each.changes || (reads == nil) != each.reads {
			t.Errorf("%s: %v and %v", name, changes, reads)
		}
	}
}

func TestARestrictionFromANewerBuildIsNotIgnored(t *testing.T) {
	scope := new(boardlogv1.TokenScope)
	scope.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
	owner := &stored.Account{User: &boardlogv1.User{Id: "usr_a"}}
	presented := must(ParseToken(addToken(owner, &boardlogv1.TokenInfo{Scope: scope})))
	if _, err := presented.check(account{Account: owner}); refusal.ReasonOf(err) != refusal.UpgradeNeeded {
		t.Fatal(err)
	}
}

func TestAFloodOfStrangersLocksOutNoKnownCaller(t *testing.T) {
	users := open(t, Config{Lookups: 1})
	token := must(users.OperatorToken(t.Context(), ""))
	stale, _ := users.cached(accounts.OperatorID)
	stale.readAt = stale.readAt.Add(-cacheFor)
	users.cache.Add(accounts.OperatorID, stale)

	defer must(users.BeginLookup())()
	guess := must(ParseToken("blt." + accounts.OperatorID + ".AAAAAAAAAAAAAAAAAAAAAAAAAA"))
	if _, err := users.Authenticate(t.Context(), guess); refusal.ReasonOf(err) != refusal.Busy {
		t.Errorf("a guess past the limit: %v", err)
	}
	must(users.Authenticate(t.Context(), must(ParseToken(token))))
	if last, _ := users.cached(accounts.OperatorID); !last.readAt.After(stale.readAt) {
		t.Error("a stale entry was believed")
	}
}

func TestAnOldLinkIsRefused(t *testing.T) {
	users := open(t, Config{})
	for age, works := range map[time.Duration]bool{0: true, linkLifetime + time.Second: false} {
		link := &stored.LoginLink{UserId: accounts.OperatorID, ExpiresAt: timestamppb.New(time.Now().Add(linkLifetime - age))}
		if err := users.ephemeral.Put(t.Context(), linkPrefix+"code", link); err != nil {
			t.Fatal(err)
		}
		if _, err := users.RedeemLink(t.Context(), "code"); (err == nil) != works {
			t.Errorf("after %v: %v", age, err)
		}
	}
}
