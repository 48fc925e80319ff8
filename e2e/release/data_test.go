//go:build release

package release

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// work is what one round of commands has left.
type work struct {
	name, token, disabledToken string
	// shown holds what some commands printed afterwards, by their arguments.
	shown map[string]string
}

// doWork stores some of everything, under ids that begin with name.
func doWork(t *testing.T, cli func(...string) string, name string) work {
	done := work{name: name, shown: map[string]string{}}
	done.token = field(t, cli("user", "add", name, "--email", name+"@example.com", "--json"), "token")
	done.disabledToken = field(t, cli("user", "add", name+"-disabled", "--json"), "token")
	cli("user", "disable", name+"-disabled")
	cli("user", "add", name+"-erased", "--email", name+"-erased@example.com")
	cli("user", "erase", name+"-erased", "--yes")
	cli("workspace", "create", name, "--id", name)
	cli("workspace", "set-member", name, name+"@example.com", "editor")

	cli("submit", name, fmt.Sprintf(`[{"createBoard":{"name":%q}}, {"createList":{"listId":"todo","name":"To do"}},
		{"createCard":{"cardId":"kept","listId":"todo","title":"Findable"}}, {"createCard":{"cardId":"moved","listId":"todo","title":"Moved"}},
		{"addComment":{"cardId":"kept","commentId":"m","text":"Not for keeping"}}]`, name), "--request-id", "first")
	cli("workspace", "transfer", name, name, "--visibility", "workspace")
	cli("redact", name, "cards/kept/comments/m", "--yes")
	for i := range 3 { // Enough for a snapshot.
		cli("submit", name, fmt.Sprintf(`{"editDescription":{"cardId":"kept","text":%q}}`, strings.Repeat(fmt.Sprint(i), 50_000)), "--request-id", fmt.Sprint("edit", i))
	}
	cli("undo", name, "--request", "edit2")
	cli("copy", name, "--at", "3", "--id", name+"-copy")
	cli("submit", name, fmt.Sprintf(`{"moveCardToBoard":{"cardId":"moved","toBoardId":"%s-copy","listId":"todo"}}`, name))
	cli("copy", name, "--id", name+"-purged")
	cli("purge", name+"-purged", "--yes")
	file := filepath.Join(t.TempDir(), "export.json")
	cli("export", name, file)
	cli("import", "board", file, "--id", name+"-imported")

	for _, board := range []string{name, name + "-copy", name + "-imported"} {
		for _, read := range []string{"replay %s --json", "show %s --json", "show %s --at 2 --json", "member list %s --json"} {
			args := fmt.Sprintf(read, board)
			done.shown[args] = cli(strings.Fields(args)...)
		}
	}
	return done
}

// check fails unless a server has all of some earlier work.
func (w work) check(t *testing.T, on *server, cli func(...string) string) {
	t.Helper()
	for args, want := range w.shown {
		if got := cli(strings.Fields(args)...); got != want {
			t.Errorf("`%s` printed %.300s, and now prints %.300s", args, want, got)
		}
	}
	cli("verify") // It also waits for the documents.
	if found := cli("search", "findable", "--board", w.name); !strings.Contains(found, "Findable") {
		t.Errorf("search finds %q", found)
	}
	cli("report", w.name)
	member := servertest.Dial(t, on.URL, w.token)
	member.Records(t, w.name)
	_, err := servertest.Dial(t, on.URL, w.disabledToken).User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
	servertest.Refused(t, err, refusal.Unauthenticated)
	_, err = member.Try(t, w.name+"-purged", `{"createBoard":{"name":"Again"}}`)
	servertest.Refused(t, err, refusal.IDTaken)
}

// The released command line does all the work, so this also holds the new server to it.
func TestDataGoesFromTheReleaseToThisBuildAndBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var earlier []work
	for i, next := range []build{released(), present(), released(), present()} {
		on := next.serve(t, dir, "--mongo", "local")
		cli := released().cli(t, on)
		earlier = append(earlier, doWork(t, cli, fmt.Sprint("round", i)))
		for _, done := range earlier {
			done.check(t, on, cli)
		}
		on.stop()
	}
}

func TestEachBuildRestoresTheOthersBackupAndImportsItsExport(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]build{{released(), present()}, {present(), released()}} {
		from, to := pair[0], pair[1]
		source := from.serve(t, t.TempDir(), "--mongo", "memory")
		done := doWork(t, released().cli(t, source), "saved")
		backup, export, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "export.json"), t.TempDir()
		from.cli(t, source)("backup", backup)
		from.cli(t, source)("export", "saved", export)
		source.stop()

		to.run(t, "restore", backup, "--data", dir)
		target := to.serve(t, dir, "--mongo", "memory")
		done.check(t, target, released().cli(t, target))
		to.cli(t, target)("import", "board", export, "--id", "again")
		target.stop()
	}
}

func TestBothBuildsServeOneLogAtOnce(t *testing.T) {
	t.Parallel()
	url := testenv.StartNATS(t).URL()
	older := released().serve(t, t.TempDir(), "--nats", url, "--mongo", "memory")
	newer := present().serve(t, t.TempDir(), "--nats", url, "--mongo", "memory")
	doWork(t, released().cli(t, older), "older").check(t, newer, released().cli(t, newer))
	doWork(t, released().cli(t, newer), "newer").check(t, older, released().cli(t, older))
}

func TestTheReleasedGoSDKWorksOnEveryTransport(t *testing.T) {
	t.Parallel()
	on := present().serve(t, t.TempDir(), "--mongo", "memory")
	servertest.Dial(t, on.URL, on.Token).NewBoard(t, "b")
	if cards := build(filepath.Join(*releasedDir, "sdk")).run(t, on.URL, on.Token, "b"); cards != "1\n2\n3\n4\n" {
		t.Errorf("its copies had these numbers of cards: %q", cards)
	}
}
