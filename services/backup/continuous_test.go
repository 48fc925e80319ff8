package backup_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

func TestAContinuousBackup(t *testing.T) {
	t.Parallel()
	url, files := testenv.StartNATS(t).URL(), t.TempDir()
	server := servertest.Start(t, servertest.WithNATS(url), servertest.WithFiles(files))
	conn := testenv.Connect(t, natsconn.Config{URL: url})
	server.Operator.NewBoard(t, "b")
	server.Operator.Do(t, "b", `{"createCard":{"cardId":"c","listId":"todo","title":"A card"}}`)
	server.Operator.Attach(t, "b", "c", "a", "a file")
	dir := t.TempDir()
	addTo(t, server, dir)
	server.Operator.Do(t, "b", `{"updateAttachment":{"cardId":"c","attachmentId":"a","name":"Renamed"}}`)
	if added := addTo(t, server, dir); added.Events != 1 || added.Boards+added.Users+added.Files != 0 {
		t.Fatalf("the second run added %+v", added)
	}
	for _, test := range []struct {
		name string
		run  func(*testing.T, *servertest.Server, string)
	}{
		{"names any damage", testDamage},
		{"survives a kill at any step", testKills},
		{"takes two writers", testTwoWriters},
		{"waits for its store", testFollowing},
		{"goes on during a slow upload", testSlowUpload},
		{"notices a file's id on other bytes", testReusedID},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, server, copyOf(t, dir)) })
	}
	t.Run("does not pass over a lost file", func(t *testing.T) {
		addTo(t, server, dir)
		server.Operator.AddCards(t, "b", 30)
		fileID := server.Operator.Attach(t, "b", "c", "lost", "a lost file")
		servertest.Must(0, storeAt(files).Delete(t.Context(), filestore.Key(fileID)))
		writer, before := writerTo(t, server, storeAt(dir)), objectsIn(dir)
		if _, err := writer.Add(t.Context()); refusal.ReasonOf(err) != refusal.Quarantined || !strings.Contains(err.Error(), fileID) {
			t.Fatalf("got %v", err)
		}
		mustMatch(t, objectsIn(dir), before)
		writer.Options = &boardlogv1.BackupRequest{AcceptShortened: true}
		servertest.Must(writer.Add(t.Context()))
		mustMatch(t, boardsIn(t, dir, nil)["b"]["cards/c/attachments/lost"].GetAttachment().GetFileId(), fileID)
		mustWarn(t, dir, nil, "the server had lost it")

		servertest.Must(0, storeAt(files).Put(t.Context(), filestore.Key(fileID), strings.NewReader("a lost file")))
		server.Operator.Do(t, "b", `{"updateAttachment":{"cardId":"c","attachmentId":"lost","name":"Found"}}`)
		addTo(t, server, dir)
		mustWarn(t, dir, nil)
	})
	t.Run("erases a file whose entry it never saw", func(t *testing.T) {
		writer := writerTo(t, server, storeAt(dir))
		fileID := server.Operator.Attach(t, "b", "c", "brief", "a brief file")
		state := servertest.Must(conn.JetStream.Stream(t.Context(), "BOARDLOG_STATE"))
		servertest.Must(0, state.Purge(t.Context(), jetstream.WithPurgeSubject("boardlog.state."+filestore.EntryKey(fileID))))
		mustMatch(t, servertest.Must(writer.Add(t.Context())).Files, 1)
		server.Operator.Do(t, "b", `{"redact":{"key":"cards/c/attachments/brief"}}`)
		servertest.Must(0, storeAt(files).Delete(t.Context(), filestore.Key(fileID)))
		if servertest.Must(writer.Add(t.Context())); holds(dir, "a brief file") {
			t.Error("the backup still has the file")
		}
	})
	t.Run("does not pass over a lost commit", func(t *testing.T) {
		addTo(t, server, dir)
		server.Operator.AddCards(t, "b", 1)
		server.Operator.NewBoard(t, "brief")
		servertest.Must(server.Operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "brief"}))
		addTo(t, server, dir) // A purge leaves a gap too, which is no loss.

		server.Operator.AddCards(t, "b", 1)
		stream := servertest.Must(conn.JetStream.Stream(t.Context(), "BOARDLOG"))
		server.Operator.AddCards(t, "b", 1)
		servertest.Must(0, stream.DeleteMsg(t.Context(), stream.CachedInfo().State.LastSeq))
		writer := writerTo(t, server, storeAt(dir))
		_, err := writer.Add(t.Context())
		servertest.Refused(t, err, refusal.Quarantined)

		// A purge in the same addition must not hide the loss.
		server.Operator.NewBoard(t, "cover")
		servertest.Must(server.Operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "cover"}))
		_, err = writer.Add(t.Context())
		servertest.Refused(t, err, refusal.Quarantined)

		// Leaving the board out now would drop the only sound copy of it.
		writer = writerTo(t, server, storeAt(dir))
		writer.Options = &boardlogv1.BackupRequest{Without: []string{"b"}}
		if _, err := writer.Add(t.Context()); refusal.ReasonOf(err) != refusal.Invalid {
			t.Fatalf("a change of what is left out gave %v", err)
		}
	})
}

func testDamage(t *testing.T, server *servertest.Server, dir string) {
	foreign := t.TempDir()
	addTo(t, server, foreign)
	servertest.Must(0, os.WriteFile(filepath.Join(foreign, "uploads", "0"), []byte("A file"), 0o600))
	objects := objectsIn(dir)
	for i, object := range objects {
		path := filepath.Join(dir, object)
		sound := servertest.Must(os.ReadFile(path))
		flipped := slices.Clone(sound)
		flipped[len(flipped)/2] ^= 1
		others := servertest.Must(filepath.Glob(filepath.Join(foreign, filepath.Dir(object), "*")))
		for fault, content := range map[string][]byte{
			"missing": nil, "empty": {}, "cut short": sound[:len(sound)-1], "changed": flipped,
			"swapped": servertest.Must(os.ReadFile(filepath.Join(dir, objects[(i+1)%len(objects)]))),
			"foreign": servertest.Must(os.ReadFile(others[0])),
		} {
			servertest.Must(0, os.WriteFile(path, content, 0o600))
			if content == nil {
				servertest.Must(0, os.Remove(path))
			}
			_, err := backup.OpenPoint(t.Context(), storeAt(dir), nil)
			if !errors.Is(err, backupstore.ErrDamaged) || !strings.Contains(err.Error(), filepath.Dir(object)) {
				t.Errorf("%s is %s, and a restore gives %v", object, fault, err)
			}
			if content == nil && filepath.Dir(object) != "uploads" {
				if _, err := writerTo(t, server, storeAt(dir)).Add(t.Context()); !errors.Is(err, backupstore.ErrDamaged) {
					t.Errorf("%s is missing, and adding gives %v", object, err)
				}
			}
		}
		servertest.Must(0, os.WriteFile(path, sound, 0o600))
	}
}

// testKills kills a run before each of its changes to the store in turn. The run adds, merges and erases.
func testKills(t *testing.T, server *servertest.Server, dir string) {
	user := server.Operator
	user.NewBoard(t, "doomed")
	user.Do(t, "doomed", `{"createCard":{"listId":"todo","title":"swordfish"}}`)
	user.Do(t, "b", `{"createCard":{"cardId":"secret","listId":"todo","title":"swordfish"}}`)
	user.Attach(t, "b", "secret", "a", "swordfish")
	// With these, the next piece makes the log due for a merge.
	for writer, i := writerTo(t, server, storeAt(dir)), 0; i < 5; i++ {
		user.Do(t, "b", `{"updateCard":{"cardId":"secret","done":%v}}`, i%2 == 0)
		writer.PieceBytes = 0
		servertest.Must(writer.Add(t.Context()))
	}
	before := boardsIn(t, dir, nil)
	user.AddCards(t, "b", 30)
	user.Attach(t, "b", "c", "new", "a new file")
	user.Do(t, "b", `{"redact":{"key":"cards/secret"}}`)
	servertest.Must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "doomed"}))
	after, _ := user.Records(t, "b")

	for steps, killed := 0, true; killed; steps++ {
		attempt, left := copyOf(t, dir), steps
		writer := writerTo(t, server, interrupted{storeAt(attempt), func(key string) error {
			left--
			if left == -1 { // A write that is cut off leaves a temporary file.
				unfinished := filepath.Join(attempt, filepath.Dir(key), "."+filepath.Base(key)+".123")
				servertest.Must(0, os.WriteFile(unfinished, []byte("swordfish"), 0o600))
			}
			if left < 0 {
				return errKilled
			}
			return nil
		}})
		writer.PieceBytes = 0
		_, err := writer.Add(t.Context())
		if killed = errors.Is(err, errKilled); !killed && (err != nil || steps < 10) {
			t.Fatalf("after %d steps: %v", steps, err)
		}
		if boards := boardsIn(t, attempt, nil); len(boards["doomed"]) > 0 {
			boards["b"].MustEqual(t, before["b"])
		} else {
			boards["b"].MustEqual(t, after)
		}
		addTo(t, server, attempt)
		boardsIn(t, attempt, nil)["b"].MustEqual(t, after)
		if holds(attempt, "swordfish") {
			t.Fatalf("after a kill at step %d, the next run leaves erased text in %q", steps, objectsIn(attempt))
		}
	}
}

// testTwoWriters holds one writer just before it creates its manifest, while another adds once, or so often that the
// manifest's name is free again.
func testTwoWriters(t *testing.T, server *servertest.Server, dir string) {
	for _, overtakes := range []int{1, 3} {
		server.Operator.AddCards(t, "b", 1)
		var once sync.Once
		servertest.Must(writerTo(t, server, interrupted{storeAt(dir), func(key string) error {
			if strings.HasPrefix(key, "manifests/") {
				once.Do(func() {
					for range overtakes {
						server.Operator.AddCards(t, "b", 1)
						addTo(t, server, dir)
					}
				})
			}
			return nil
		}}).Add(t.Context()))
		want, _ := server.Operator.Records(t, "b")
		boardsIn(t, dir, nil)["b"].MustEqual(t, want)
	}
}

func lagOf(server *servertest.Server) string {
	response := servertest.Must(server.Operator.HTTP.Get(server.URL + "/metrics"))
	defer response.Body.Close()
	return regexp.MustCompile(`(?m)^boardlog_backup_lag_seconds (.*)$`).FindStringSubmatch(string(servertest.Must(io.ReadAll(response.Body))))[1]
}

func testFollowing(t *testing.T, server *servertest.Server, dir string) {
	mustMatch(t, lagOf(server), "NaN")
	ctx, stop := context.WithTimeout(t.Context(), testenv.Patience)
	defer stop()
	writer, away := writerTo(t, server, storeAt(dir)), filepath.Join(t.TempDir(), "away")
	writer.Interval = time.Millisecond
	var failures []bool
	servertest.Must(0, writer.Follow(ctx, func(_ backup.Summary, failure error) {
		failures = append(failures, failure != nil)
		switch len(failures) {
		case 1: // A disk that is unmounted leaves an empty directory.
			servertest.Must(0, errors.Join(os.Rename(dir, away), os.Mkdir(dir, 0o700)))
			server.Operator.AddCards(t, "b", 1)
		case 3:
			servertest.Must(0, errors.Join(os.Remove(dir), os.Rename(away, dir)))
		case 4:
			stop()
		}
	}))
	mustMatch(t, failures, []bool{false, true, true, false})
	want, _ := server.Operator.Records(t, "b")
	boardsIn(t, dir, nil)["b"].MustEqual(t, want)
	if lag := lagOf(server.Another(t)); lag == "NaN" {
		t.Error("another node reports no lag")
	}
	addTo(t, server, dir)
	mustMatch(t, lagOf(server), "NaN")
}
