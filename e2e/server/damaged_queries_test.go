package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// damage harms the record that holds some text.
type damage func(files testenv.StreamFiles, t testing.TB, text string)

var flip, cutOff damage = testenv.StreamFiles.FlipBit, testenv.StreamFiles.CutOff

// withCrash has NATS forget where the log ended, so that it uses the lost stream sequences again.
func withCrash(harm damage) damage {
	return func(files testenv.StreamFiles, t testing.TB, text string) {
		harm(files, t, text)
		files.RemoveIndex(t)
	}
}

// damagedSite has a board "healthy" and a board "victim", each alone in a workspace of that name.
type damagedSite struct {
	nats   *testenv.NATS
	server *servertest.Server
	user   *servertest.Client
	// healthyAt is the position of the last write to "healthy", and lastAt that of the last of all.
	healthyAt, lastAt string
}

// newDamagedSite writes the commits of "victim" last, so that a truncated block costs no other board.
func newDamagedSite(t *testing.T, commits int, options ...servertest.Option) *damagedSite {
	s := &damagedSite{nats: testenv.StartNATS(t)}
	s.server = servertest.Start(t, append(options, servertest.WithNATS(s.nats.URL()))...)
	s.user = s.server.Operator
	for _, id := range []string{"healthy", "victim"} {
		servertest.Must(s.user.Workspace.SubmitWorkspace(t.Context(), servertest.Parse[boardlogv1.SubmitWorkspaceRequest](
			`{"workspaceId":"ws-%s","commands":[{"createWorkspace":{"name":"A workspace"}}]}`, id)))
	}
	create := `{"createBoard":{"name":"A board","workspaceId":"ws-%s"}}, {"createList":{"listId":"todo","name":"To do"}},
		{"createCard":{"listId":"todo","title":%q}}`
	s.healthyAt = s.user.Do(t, "healthy", create, "healthy", "Sound").GetPosition()
	s.lastAt = s.user.Do(t, "victim", create, "victim", "commit 1").GetPosition()
	for commit := 2; commit <= commits; commit++ {
		s.lastAt = s.user.Do(t, "victim", `{"createCard":{"listId":"todo","title":"commit %d"}}`, commit).GetPosition()
	}
	if found := verified(t, s.user); len(found) > 0 {
		t.Fatalf("before any damage, verify names %v", found)
	}
	return s
}

// awaitNotedHead waits until the last commit of "victim" is noted outside the log.
func (s *damagedSite) awaitNotedHead(t *testing.T) {
	conn := testenv.Connect(t, natsconn.Config{URL: s.nats.URL()})
	defer conn.Close()
	streamSeq, _, _ := strings.Cut(s.lastAt, "-")
	testenv.Eventually(t, "the head is noted", func() bool {
		note := servertest.Must(conn.Last(t.Context(), "BOARDLOG_HEADS", "boardlog.head.board.victim"))
		return note != nil && strings.Fields(string(note.Data))[1] == streamSeq
	})
}

// verified returns the boards in which verify finds a difference.
func verified(t *testing.T, operator *servertest.Client) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	stream := servertest.Must(operator.Admin.Verify(ctx, &boardlogv1.VerifyRequest{}))
	defer stream.Close()
	boards := map[string]bool{}
	for {
		report, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return slices.Sorted(maps.Keys(boards))
		}
		if err != nil {
			t.Fatalf("verify did not finish: %v", err)
		}
		for _, difference := range report.GetDifferences() {
			boards[difference.GetBoardId()] = true
		}
	}
}

// rebuilt rebuilds every projection, and returns the boards that each has parked.
func rebuilt(t *testing.T, operator *servertest.Client) map[string][]string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	stream := servertest.Must(operator.Admin.Rebuild(ctx, &boardlogv1.RebuildRequest{}))
	defer stream.Close()
	parked := map[string][]string{}
	for {
		report, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return parked
		}
		if err != nil {
			t.Fatalf("the rebuild did not finish: %v", err)
		}
		for _, board := range report.GetParked() {
			parked[report.GetProjection()] = append(parked[report.GetProjection()], board.GetBoardId())
		}
	}
}

// onlyTheVictimFails checks verify, and each kind of query. "healthy" should have a number of cards.
func (s *damagedSite) onlyTheVictimFails(t *testing.T, cards int, knowsWorkspace bool) {
	t.Helper()
	if found := verified(t, s.user); !slices.Equal(found, []string{"victim"}) {
		t.Fatalf("verify names %v", found)
	}
	ctx, query := t.Context(), s.user.Query
	for _, boardID := range []string{"healthy", ""} {
		found, err := query.SearchCards(ctx, &boardlogv1.SearchCardsRequest{BoardId: boardID, MinPosition: s.healthyAt})
		if err != nil || len(found.GetCards()) != cards {
			t.Fatalf("a search of %q gives %v, %v", boardID, found, err)
		}
	}
	activity, err := query.ListActivity(ctx, &boardlogv1.ListActivityRequest{BoardId: "healthy", MinPosition: s.healthyAt})
	if err != nil {
		t.Fatal(err)
	}
	counted, err := query.CountEvents(ctx, &boardlogv1.CountEventsRequest{WorkspaceId: "ws-healthy", MinPosition: s.healthyAt})
	events := len(s.user.History(t, "healthy", ""))
	if err != nil || int(counted.GetTotal()) != events || len(activity.GetActivities()) != events {
		t.Fatalf("of %d events, %d are listed and %d counted: %v", events, len(activity.GetActivities()), counted.GetTotal(), err)
	}

	_, err = query.ListActivity(ctx, &boardlogv1.ListActivityRequest{BoardId: "victim"})
	servertest.Refused(t, err, refusal.Quarantined)
	if knowsWorkspace {
		_, err = query.CountEvents(ctx, &boardlogv1.CountEventsRequest{WorkspaceId: "ws-victim"})
		servertest.Refused(t, err, refusal.Quarantined)
	}
	for _, projection := range servertest.Must(s.user.Admin.ListProjections(ctx, &boardlogv1.ListProjectionsRequest{})).GetProjections() {
		if lag := projection.GetLive().GetLag(); lag > 0 {
			t.Errorf("%s lags by %d commits", projection.GetName(), lag)
		}
	}
}

func TestDamageToOneBoardFailsOnlyItsQueries(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		commits, damaged int
		damage           damage
		// inMemory has the projections filled again at the start.
		inMemory bool
	}{
		"last commit":                {commits: 3, damaged: 3, damage: flip},
		"last commit, no documents":  {commits: 3, damaged: 3, damage: flip, inMemory: true},
		"last commit, after a crash": {commits: 3, damaged: 3, damage: withCrash(flip)},
		"middle commit":              {commits: 3, damaged: 2, damage: flip, inMemory: true},
		"first commit":               {commits: 3, damaged: 1, damage: flip, inMemory: true},
		"only commit":                {commits: 1, damaged: 1, damage: flip, inMemory: true},
		"tail cut off":               {commits: 3, damaged: 2, damage: cutOff, inMemory: true},
		"every commit cut off":       {commits: 3, damaged: 1, damage: withCrash(cutOff), inMemory: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var options []servertest.Option
			if !test.inMemory {
				options = append(options, servertest.WithMongo())
			}
			s := newDamagedSite(t, test.commits, options...)
			s.server.Stop()
			s.nats.Stop()
			test.damage(s.nats.Files("BOARDLOG"), t, fmt.Sprint("commit ", test.damaged))
			s.nats.Start()
			s.server.DeleteIndex(t)
			s.user = s.server.Another(t).Operator

			// A board's first commit names its workspace.
			knowsWorkspace := test.damaged > 1
			s.onlyTheVictimFails(t, 1, knowsWorkspace)
			parked := rebuilt(t, s.user)
			for _, projection := range []string{"cards", "boards", "workspaces", "activity", "stats"} {
				if !slices.Equal(parked[projection], []string{"victim"}) {
					t.Errorf("a rebuild of %s parks %v", projection, parked[projection])
				}
			}
			// After a truncation, this write gets the stream sequence of a commit that was lost.
			s.healthyAt = s.user.Do(t, "healthy", `{"createCard":{"listId":"todo","title":"Later"}}`).GetPosition()
			s.onlyTheVictimFails(t, 2, knowsWorkspace)

			retried, err := s.user.Admin.RetryParked(t.Context(), &boardlogv1.RetryParkedRequest{BoardId: "victim", Projection: "cards"})
			if err != nil || len(retried.GetRetries()) != 1 || retried.GetRetries()[0].GetMended() {
				t.Errorf("a retry gives %v, %v", retried, err)
			}
		})
	}
}

func TestANodeServesItsSoundCopyOfADamagedCommitAndVerifyStillNamesIt(t *testing.T) {
	t.Parallel()
	s := newDamagedSite(t, 3)
	want := s.user.History(t, "victim", "")
	s.server.AwaitIndex(t)
	s.server.Stop()
	s.nats.Stop()
	flip(s.nats.Files("BOARDLOG"), t, "commit 2")
	s.nats.Start()
	s.user = s.server.Another(t).Operator
	if found := verified(t, s.user); !slices.Equal(found, []string{"victim"}) {
		t.Errorf("verify names %v", found)
	}
	if got := s.user.History(t, "victim", ""); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v", got)
	}
}

// The server keeps both boards in memory, so only the log can tell a rebuild of the damage.
func TestDamageUnderARunningServerFailsOnlyThatBoard(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]damage{"flipped": flip, "cut off": cutOff, "truncated": withCrash(flip)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newDamagedSite(t, 3)
			s.awaitNotedHead(t)
			s.nats.Stop()
			damage(s.nats.Files("BOARDLOG"), t, "commit 3")
			s.nats.Start()
			testenv.Eventually(t, "the server has reached NATS again", func() bool {
				_, err := s.user.Query.SearchCards(t.Context(), &boardlogv1.SearchCardsRequest{BoardId: "healthy"})
				return err == nil
			})
			if name != "truncated" {
				// Nothing will ever be projected at this position.
				rebuilt(t, s.user)
				s.healthyAt = s.lastAt
			} else {
				s.healthyAt = s.user.Do(t, "healthy", `{"renameList":{"listId":"todo","name":"Next"}}`).GetPosition()
			}
			s.onlyTheVictimFails(t, 1, true)
		})
	}
}
