package faults

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

var everyRead = flag.Bool("every-read", false, "falsify each read in turn, not a seeded sample")

// liar answers the reads from first to last, counted from 1, with "no such message".
type liar struct{ reads, first, last atomic.Int64 }

func (l *liar) lieAt(first, last int64) {
	l.reads.Store(0)
	l.first.Store(first)
	l.last.Store(last)
}

func (l *liar) rewrite(subject, body string) (string, string) {
	if nowhere, nothing, isRead := testenv.AskForNothing(subject); isRead {
		if n := l.reads.Add(1); l.first.Load() <= n && n <= l.last.Load() {
			return nowhere, nothing
		}
	}
	return subject, body
}

// install has something of everything that is read from NATS.
type install struct {
	config                   services.Config
	operatorToken, userToken string
	userID, cursor, position string
	retry                    *boardlogv1.SubmitRequest
}

func newInstall(t *testing.T, url string) *install {
	server := servertest.Start(t, servertest.WithNATS(url))
	defer server.Stop()
	operator := server.Operator
	created := must(operator.User.CreateUser(t.Context(), &boardlogv1.CreateUserRequest{Name: "member", Email: "member@example.com"}))
	user := servertest.Dial(t, server.URL, created.GetToken())
	in := &install{config: server.Config, operatorToken: operator.Token, userToken: user.Token, userID: created.GetUser().GetId()}
	in.cursor = user.NewBoard(t, "long").GetCursor()
	in.retry = servertest.Request("long", `{"createCard":{"cardId":"first","listId":"todo","title":"Sent twice"}}`)
	in.retry.RequestId = "sent-twice"
	must(user.Board.Submit(t.Context(), in.retry))
	for range 4 { // Enough for a snapshot.
		user.Do(t, "long", `{"createCard":{"listId":"todo","title":"Large","description":%q}}`, strings.Repeat("x", 50_000))
	}
	user.NewBoard(t, "purged")
	must(user.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "purged"}))
	in.position = user.NewBoard(t, "short").GetPosition()
	in.config.Logger = slog.New(slog.DiscardHandler)
	return in
}

// answers starts a node with empty caches, and returns what it says to each call that it doesn't
// answer with unavailable. started is called once the node is up.
func (in *install) answers(t *testing.T, started func()) map[string]string {
	server := servertest.Start(t, servertest.With(func(config *services.Config) { *config = in.config }))
	defer server.Stop()
	started()
	operator, user, ctx := servertest.Dial(t, server.URL, in.operatorToken), servertest.Dial(t, server.URL, in.userToken), t.Context()
	answers := map[string]string{}
	note := func(call string) func(any, error) {
		return func(answer any, err error) {
			if err == nil || connect.CodeOf(err) != connect.CodeUnavailable {
				answers[call] = fmt.Sprint(answer, err)
			}
		}
	}
	note("GetBoard")(user.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: "short"}))
	note("GetBoard of the past")(user.Replay.GetBoard(ctx, servertest.Parse[boardlogv1.GetBoardRequest](`{"boardId":"long","atSeq":4}`)))
	note("GetBoard of none")(user.Replay.GetBoard(ctx, &boardlogv1.GetBoardRequest{BoardId: "none"}))
	note("Replay")(user.Replay.Replay(ctx, &boardlogv1.ReplayRequest{BoardId: "long", After: in.cursor}))
	note("a retry")(user.Board.Submit(ctx, in.retry))
	note("a purged id")(user.Try(t, "purged", `{"createBoard":{"name":"Again"}}`))
	note("FindUser")(operator.User.FindUser(ctx, &boardlogv1.FindUserRequest{Email: "member@example.com"}))
	note("GetUserNames")(operator.User.GetUserNames(ctx, &boardlogv1.GetUserNamesRequest{UserIds: []string{in.userID}}))
	note("ListUsers")(operator.User.ListUsers(ctx, &boardlogv1.ListUsersRequest{}))
	summary, err := backUp(t, operator, &boardlogv1.BackupRequest{}, io.Discard)
	note("Backup")([]any{summary.Boards, summary.Events, summary.Users, summary.Position}, err)
	if len(answers) < 10 {
		return answers // The calls below would wait for projections that cannot catch up.
	}
	activity, err := user.Query.ListActivity(ctx, &boardlogv1.ListActivityRequest{BoardId: "long", MinPosition: in.position})
	note("ListActivity")(len(activity.GetActivities()), err)
	cards, err := user.Query.SearchCards(ctx, &boardlogv1.SearchCardsRequest{MinPosition: in.position})
	note("SearchCards")(len(cards.GetCards()), err)
	note("Verify")(verify(t, operator, false))
	return answers
}

func TestNoFalseNotFoundFromNATSGivesAWrongAnswer(t *testing.T) {
	t.Parallel()
	var lies liar
	in := newInstall(t, testenv.StartNATS(t).Proxy(t, lies.rewrite))
	lies.lieAt(0, 0)
	truth := in.answers(t, func() {})
	reads := int(lies.reads.Load())
	if len(truth) != 13 || reads < 50 {
		t.Fatalf("with no fault, %d reads give the answers %.200v", reads, truth)
	}
	compare := func(fault string, answers map[string]string) {
		for call, answer := range answers {
			if answer != truth[call] {
				t.Errorf("with %s, %s gives %.300s, not %.300s", fault, call, answer, truth[call])
			}
		}
	}

	sample := rand.New(rand.NewPCG(1, 1)).Perm(reads)
	if !*everyRead {
		sample = sample[:16]
	}
	for _, n := range sample {
		lies.lieAt(int64(n+1), int64(n+1))
		answers := in.answers(t, func() {})
		if compare(fmt.Sprint("a false read ", n+1), answers); len(answers) < 10 {
			t.Errorf("one false read, number %d, leaves only %d answers", n+1, len(answers))
		}
	}

	// A NATS that is out of descriptors answers every read so.
	lies.lieAt(0, 0)
	compare("every read false", in.answers(t, func() { lies.lieAt(1, math.MaxInt64) }))
}

func TestALogThatNATSCannotReadIsNeitherEmptyNorDamaged(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t)
	server := servertest.Start(t, servertest.WithNATS(nats.URL()))
	server.Operator.NewBoard(t, "a")
	position := server.Operator.NewBoard(t, "b").GetPosition()
	server.Stop()
	nats.Stop()
	nats.Start()
	// A link to a directory fails every read of the block, as a failing disk would. The block can replace it in one
	// step, so NATS never finds the block missing.
	block := filepath.Join(string(nats.Files("BOARDLOG")), "1.blk")
	must(0, errors.Join(os.Rename(block, block+".away"), os.Symlink(t.TempDir(), block)))
	runtime.GC() // NATS keeps the block that it read at its start until the next collection.

	server.DeleteIndex(t)
	operator := server.Another(t).Operator
	for _, board := range []string{"a", "b"} {
		_, err := operator.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: board})
		servertest.Refused(t, err, refusal.Unavailable)
	}
	for _, request := range []*boardlogv1.BackupRequest{{}, {AcceptShortened: true}} {
		_, err := backUp(t, operator, request, io.Discard)
		servertest.Refused(t, err, refusal.Unavailable)
	}

	must(0, os.Rename(block+".away", block))
	if summary := must(backUp(t, operator, &boardlogv1.BackupRequest{}, io.Discard)); summary.Boards != 2 {
		t.Errorf("the backup holds %+v", summary)
	}
	testenv.Eventually(t, "the activity is whole", func() bool {
		answer, _ := operator.Query.ListActivity(t.Context(), &boardlogv1.ListActivityRequest{BoardId: "a", MinPosition: position})
		return len(answer.GetActivities()) == 3
	})
}

func TestABackupNamesADamagedBoardThatHasNoNotedHead(t *testing.T) {
	t.Parallel()
	for text, victim := range map[string]string{"first commit": "first", "last commit": "last", "board.middle": "middle"} {
		server := servertest.Start(t)
		for _, board := range []string{"first", "middle", "last"} {
			server.Operator.Do(t, board, `{"createBoard":{"name":"%s commit"}}`, board)
		}
		server.Stop()
		filesOf(server, "BOARDLOG").FlipBit(t, text)
		must(0, os.RemoveAll(filepath.Dir(string(filesOf(server, "BOARDLOG_HEADS")))))

		operator := server.Another(t).Operator
		_, err := backUp(t, operator, &boardlogv1.BackupRequest{}, io.Discard)
		if servertest.Refused(t, err, refusal.Quarantined); !strings.Contains(err.Error(), "--without "+victim) {
			t.Errorf("the backup says %v", err)
		}
		if summary := must(backUp(t, operator, &boardlogv1.BackupRequest{Without: []string{victim}}, io.Discard)); summary.Boards != 2 {
			t.Errorf("the backup holds %+v", summary)
		}
	}
}

func TestListsSayThatTheyMayLackADamagedBoard(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	check := func(operator *servertest.Client, want bool) {
		testenv.Eventually(t, "both lists say whether they are complete", func() bool {
			boards, boardsErr := operator.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{})
			cards, cardsErr := operator.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{})
			return boardsErr == nil && cardsErr == nil && boards.GetIncomplete() == want && cards.GetIncomplete() == want
		})
	}
	server.Operator.NewBoard(t, "lost")
	check(server.Operator, false)
	server.Stop()
	filesOf(server, "BOARDLOG").CutOff(t, "board.lost")
	check(server.Another(t).Operator, true)
}
