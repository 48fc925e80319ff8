package auth

import (
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
)

func TestACrashBringsBackNoAddressOfAnErasedUser(t *testing.T) {
	dir := t.TempDir()
	users := must(Open(t.Context(), testenv.Connect(t, natsconn.Config{Dir: dir}), Config{Logger: testenv.Logger(t)}))
	for _, userID := range []string{"usr_kept", "usr_erased", "usr_erased"} {
		if err := users.indexEmail(t.Context(), &boardlogv1.User{Id: userID, Email: userID + "@example.com"}); err != nil {
			t.Fatal(err)
		}
	}
	if err := users.unindex(t.Context(), "usr_erased", nil); err != nil {
		t.Fatal(err)
	}
	left := testenv.AfterCrash(t, dir)
	for userID, want := range map[string]bool{"usr_kept": true, "usr_erased": false} {
		if entry := must(left.Next(t.Context(), indexStream, indexSubject+"email.*."+userID, 1)); (entry != nil) != want {
			t.Errorf("of %s, the index has %v", userID, entry)
		}
	}
}
