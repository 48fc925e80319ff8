package accounts

import (
	"errors"
	"path/filepath"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACrashBringsBackNoAddressOfAnErasedUser(t *testing.T) {
	dir := t.TempDir()
	users := must(Open(t.Context(), testenv.Connect(t, natsconn.Config{Dir: dir}), nil))
	for _, userID := range []string{"usr_kept", "usr_erased", "usr_erased"} {
		if err := users.IndexEmail(t.Context(), &boardlogv1.User{Id: userID, Email: userID + "@example.com"}); err != nil {
			t.Fatal(err)
		}
	}
	if err := users.unindex(t.Context(), "usr_erased", nil); err != nil {
		t.Fatal(err)
	}
	left := must(Open(t.Context(), testenv.AfterCrash(t, dir), nil))
	for userID, want := range map[string]bool{"usr_kept": true, "usr_erased": false} {
		if entry := must(left.WithEmail(t.Context(), userID+"@example.com")); (len(entry) > 0) != want {
			t.Errorf("of %s, the index has %v", userID, entry)
		}
	}
}

func open(t *testing.T, dir string) (*Store, *natsconn.Conn) {
	conn := must(natsconn.Open(natsconn.Config{Dir: filepath.Join(dir, "nats"), Logger: testenv.Logger(t)}))
	return must(Open(t.Context(), conn, must(eventlog.Open(t.Context(), conn, testenv.Logger(t))))), conn
}

// signIn stores a user who has an address and an outside login.
func signIn(t *testing.T, users *Store, subject string) (userID, loginKey string, revision uint64) {
	loginKey = LoginKey("https://issuer.example", subject)
	user := &boardlogv1.User{Id: must(users.ClaimLogin(t.Context(), loginKey)), Email: subject + "@example.com"}
	must(0, users.IndexEmail(t.Context(), user))
	return user.GetId(), loginKey, must(users.Update(t.Context(), user.GetId(), &stored.Account{User: user, LoginKeys: []string{loginKey}}, 0))
}

func TestAnErasureThatWasCutShortIsFinished(t *testing.T) {
	users, conn := open(t, t.TempDir())
	defer conn.Close()
	keptID, keptKey, _ := signIn(t, users, "kept")
	userID, key, revision := signIn(t, users, "erased")
	must(users.Update(t.Context(), userID, Erased(userID, []string{key}), revision))

	must(0, users.Tidy(t.Context()))
	account, _, err := users.Get(t.Context(), userID)
	if err != nil || len(account.GetLoginKeys()) > 0 || must(users.ClaimLogin(t.Context(), key)) != "" ||
		len(must(users.WithEmail(t.Context(), "erased@example.com"))) > 0 {
		t.Errorf("something still leads to %v (%v)", account, err)
	}
	if must(users.ClaimLogin(t.Context(), keptKey)) != keptID || len(must(users.WithEmail(t.Context(), "kept@example.com"))) != 1 {
		t.Error("another user has left the index")
	}
}

func TestALostLoginNeverBecomesANewUser(t *testing.T) {
	for _, damage := range []func(testenv.StreamFiles, testing.TB, string){testenv.StreamFiles.CutOff, testenv.StreamFiles.FlipBit} {
		dir := t.TempDir()
		users, conn := open(t, dir)
		signIn(t, users, "earlier")
		userID, key, _ := signIn(t, users, "lost")
		conn.Close()
		damage(testenv.FilesOf(filepath.Join(dir, "nats"), "KV_"+indexBucket), t, key)

		users, conn = open(t, dir)
		if claimed, err := users.ClaimLogin(t.Context(), key); !errors.Is(err, ErrDamaged) {
			t.Errorf("the login gives %q, %v", claimed, err)
		}
		must(users.Audit(t.Context(), true))
		if claimed, faults := must(users.ClaimLogin(t.Context(), key)), must(users.Audit(t.Context(), false)); claimed != userID || len(faults) > 0 {
			t.Errorf("after the repair, the login gives %q, and the audit %q", claimed, faults)
		}
		conn.Close()
	}
}
