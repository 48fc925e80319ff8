package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestAFullOutsideStoreSaysSoAndStillLetsAnOperatorAct(t *testing.T) {
	t.Parallel()
	const inAccount = `no_auth_user: u, accounts { A { users: [{user: u, password: p}], jetstream: `
	for name, test := range map[string]struct {
		config   string
		maxBytes int64
	}{
		"the server's limit":  {config: `jetstream { max_file_store: 3MB }`},
		"the account's limit": {config: inAccount + `{max_file: 3MB} } }`},
		"a stream's limit":    {config: inAccount + `{max_bytes_required: true} } }`, maxBytes: 3 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nats := testenv.StartNATS(t, configured(t, test.config))
			server := servertest.Start(t, servertest.With(func(config *services.Config) {
				config.NATS = services.NATSConfig{URL: nats.URL(), MaxBytes: test.maxBytes}
			}))
			operator, leaver := server.Operator, server.NewUser(t, "leaver")
			operator.NewBoard(t, "kept")
			acknowledged := len(operator.NewBoard(t, "large").GetEvents())
			// Ever smaller writes leave no room for even the smallest.
			for _, size := range []int{60_000, 2000, 0} {
				for {
					_, err := operator.Try(t, "large", `{"createCard":{"listId":"todo","title":"A card","description":%q}}`, strings.Repeat("x", size))
					if err != nil {
						if servertest.Refused(t, err, refusal.Unavailable); !strings.Contains(err.Error(), "disk is full") {
							t.Fatalf("the refusal is %v", err)
						}
						break
					}
					acknowledged++
				}
			}
			server.Stop()

			server = server.Another(t)
			operator = server.Operator
			testenv.Eventually(t, "a write is refused, and readiness says why", func() bool {
				_, err := operator.Try(t, "large", `{"createCard":{"listId":"todo","title":"A card","description":%q}}`, strings.Repeat("x", 500))
				if err == nil {
					acknowledged++
				}
				status, why := get(t, operator, "/readyz")
				_, metrics := get(t, operator, "/metrics")
				return err != nil && status == http.StatusServiceUnavailable && strings.Contains(why, "disk is full") &&
					strings.Contains(metrics, "\nboardlog_ready 0\n") && strings.Contains(metrics, "\nboardlog_store_free_bytes 0\n")
			})
			if status, _ := get(t, operator, "/readyz/reads"); status != http.StatusOK {
				t.Errorf("readiness for reads is %d", status)
			}
			if stored := len(operator.History(t, "large", "")); stored != acknowledged {
				t.Errorf("%d events were acknowledged, and %d are stored", acknowledged, stored)
			}
			if summary := must(backUp(t, operator, &boardlogv1.BackupRequest{}, io.Discard)); summary.Boards != 2 {
				t.Errorf("the backup holds %+v", summary)
			}
			must(operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: leaver.UserID, Disabled: new(true)}))
			must(operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "large"}))

			testenv.Eventually(t, "the server is ready again", func() bool {
				status, _ := get(t, operator, "/readyz")
				return status == http.StatusOK
			})
			operator.Do(t, "kept", `{"createCard":{"listId":"todo","title":"There is room"}}`)
		})
	}
}

// A NATS with no replicas checks its own limit before each message of a batch.
func TestTheServersLimitNeverCutsAMoveOrACopyInTwo(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t, configured(t, `jetstream { max_file_store: 2MB }`))
	operator := servertest.Start(t, servertest.WithNATS(nats.URL())).Operator
	operator.NewBoard(t, "a")
	operator.NewBoard(t, "b")
	operator.Do(t, "a", `{"createCard":{"cardId":"c","listId":"todo","title":"Large","description":%q}}`, strings.Repeat("x", 60_000))
	from, to := "a", "b"
	for {
		_, err := operator.Try(t, from, `{"moveCardToBoard":{"cardId":"c","toBoardId":%q,"listId":"todo"}}`, to)
		if err != nil {
			servertest.Refused(t, err, refusal.Unavailable)
			break
		}
		from, to = to, from
	}
	left, _ := operator.Records(t, from)
	arrived, _ := operator.Records(t, to)
	if left["cards/c"] == nil || arrived["cards/c"] != nil {
		t.Errorf("after the refusal, one board has %v and the other %v", left["cards/c"], arrived["cards/c"])
	}

	_, err := operator.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: from, NewBoardId: "copy"})
	if err != nil {
		servertest.Refused(t, err, refusal.Unavailable)
		_, err = operator.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "copy"})
		servertest.Refused(t, err, refusal.BoardNotFound)
	}
	operator.Do(t, to, `{"createList":{"name":"A small write still fits"}}`)
}

func TestACopyThatDoesNotFitLeavesOnlyTheReserveBehind(t *testing.T) {
	t.Parallel()
	nats := testenv.StartNATS(t, configured(t, `jetstream { max_file_store: 4MB }`))
	conn := testenv.Connect(t, natsconn.Config{URL: nats.URL()})
	operator := servertest.Start(t, servertest.WithNATS(nats.URL())).Operator
	operator.NewBoard(t, "large")
	for range 20 {
		operator.Do(t, "large", `{"createCard":{"listId":"todo","title":"Large","description":%q}}`, strings.Repeat("x", 60_000))
	}
	var err error
	for i := 0; err == nil; i++ {
		_, err = operator.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "large", NewBoardId: fmt.Sprint("copy", i)})
	}
	servertest.Refused(t, err, refusal.Unavailable)
	left := must(conn.Info(t.Context(), "BOARDLOG_SNAPSHOTS", "boardlog.snapshot.*")).State.Subjects
	if len(left) != 1 || left["boardlog.snapshot.reserve"] != 1 {
		t.Errorf("beside the snapshots, the stream holds %v", left)
	}
}
