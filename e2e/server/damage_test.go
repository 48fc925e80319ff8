package server

import (
	"fmt"
	"path/filepath"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

// NATS finds damage in one way after a clean stop, when it trusts its index, and in another after
// a crash, when it cuts the block off there. Either way a board is whole or refused.
func TestADamagedBlockIsNeverServedAsAShorterHistory(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"only", "middle", "last", "final"} {
		for _, crashed := range []bool{false, true} {
			t.Run(fmt.Sprint(victim, " commit, crashed ", crashed), func(t *testing.T) {
				server := servertest.Start(t)
				user := server.Operator
				user.NewBoard(t, "earlier")
				user.NewBoard(t, "busy")
				for _, title := range []string{"middle", "last"} {
					user.Do(t, "busy", `{"createCard":{"listId":"todo","title":"%s commit"}}`, title)
				}
				user.Do(t, "small", `{"createBoard":{"name":"only commit"}}`)
				user.NewBoard(t, "later")
				user.Do(t, "later", `{"createCard":{"listId":"todo","title":"final commit"}}`)
				server.Stop()

				files := testenv.FilesOf(filepath.Join(server.Config.DataDir, "nats"), "BOARDLOG")
				files.FlipBit(t, victim+" commit")
				if crashed {
					files.RemoveIndex(t)
				}

				server.DeleteIndex(t)
				user = server.Another(t).Operator
				user.NewBoard(t, "new")
				var refused []string
				for board, events := range map[string]int{"earlier": 3, "busy": 5, "small": 1, "later": 4} {
					page, err := user.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{BoardId: board})
					if err == nil {
						if len(page.GetEvents()) != events {
							t.Errorf("%s is served with %d events of %d", board, len(page.GetEvents()), events)
						}
						continue
					}
					servertest.Refused(t, err, refusal.Quarantined)
					_, err = user.Try(t, board, `{"createList":{"name":"On top of the loss"}}`)
					servertest.Refused(t, err, refusal.Quarantined)
					refused = append(refused, board)
				}
				if len(refused) == 0 || len(refused) == 4 {
					t.Errorf("the boards refused are %v", refused)
				}

				client := remote.Dial(remote.Connection{URL: user.URL, Token: user.Token})
				defer client.Close()
				back := func(request *boardlogv1.BackupRequest) (backup.Summary, error) {
					file := servertest.Must(client.Backup(t.Context(), request))
					defer file.Close()
					return backup.Check(file)
				}
				_, err := back(new(boardlogv1.BackupRequest))
				servertest.Refused(t, err, refusal.Quarantined)
				if rest, err := back(&boardlogv1.BackupRequest{Without: refused}); err != nil || rest.Boards != 5-len(refused) {
					t.Errorf("without %v, a backup has %+v: %v", refused, rest, err)
				}
				// Only a break in the middle of a history is more than a shortening.
				file := servertest.Must(client.Backup(t.Context(), &boardlogv1.BackupRequest{AcceptShortened: true}))
				defer file.Close()
				_, err = backup.Check(file)
				if (err != nil) != (victim == "middle" && !crashed) || err == nil && len(file.Losses) != len(refused) {
					t.Errorf("accepting shortened histories gives %v, and reports %q", err, file.Losses)
				}
			})
		}
	}
}
