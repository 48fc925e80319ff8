package accounts

import (
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/natsconn"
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
	if err := users.Unindex(t.Context(), "usr_erased", nil); err != nil {
		t.Fatal(err)
	}
	left := must(Open(t.Context(), testenv.AfterCrash(t, dir), nil))
	for userID, want := range map[string]bool{"usr_kept": true, "usr_erased": false} {
		if entry := must(left.WithEmail(t.Context(), userID+"@example.com")); (len(entry) > 0) != want {
			t.Errorf("of %s, the index has %v", userID, entry)
		}
	}
}
