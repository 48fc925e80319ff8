package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/cli/remote"
)

// quotas raises the per-user limits, so that a few users can do the work of thousands. The server still does
// the work of checking the limits.
var quotas = []string{"--requests-per-second", "1000000", "--request-burst", "1000000", "--connections-per-user", "100000"}

// A wait for a server to settle asks after each pause, and logs its progress now and then.
const pause, pausesPerNote = 100 * time.Millisecond, 150

// server is the real boardlog binary with its defaults: an embedded log that flushes every write, a token check
// on every call, and projectors that write to MongoDB.
type server struct {
	*process
	stage         *stage
	dir, database string
	flags, env    []string
	operator      *client.Client
	// users have no special server role. They can edit every board, through their workspace.
	users []*user
}

// backend is a server of boardlog's API: boardlog itself, or the PostgreSQL peer.
type backend interface {
	host() *process
	user(n int) *user
	// settle waits until the background work that follows writes is done.
	settle(ctx context.Context) error
}

func (p *process) host() *process { return p }

type user struct {
	ID, Token string
	api       *client.Client
}

// emptyServer starts a server that has the users and no boards.
func (s *stage) emptyServer(ctx context.Context) (*server, error) {
	dir, err := s.scratchDir()
	if err != nil {
		return nil, err
	}
	ours := s.newServer(dir, s.scratchDatabase(ctx).Name())
	if err := ours.start(ctx); err != nil {
		return nil, err
	}
	return ours, ours.addUsers(ctx)
}

func (s *stage) newServer(dir, database string) *server {
	ours := &server{stage: s, dir: dir, database: database, process: &process{URL: "http://127.0.0.1:0", stop: func() {}}}
	s.atEnd(func() { ours.stop() })
	return ours
}

// start starts the server, at the address that it had before, if any.
func (s *server) start(ctx context.Context) error {
	started, err := startProcess(ctx, s.env, s.stage.program, slices.Concat([]string{
		"serve", "--json", "--log-level", "warn", "--slow-request", "1m",
		"--data", s.dir, "--listen", s.address(),
		"--mongo", s.stage.mongoURI, "--mongo-database", s.database,
	}, quotas, s.flags)...)
	if err != nil {
		return err
	}
	s.process = started
	web.CloseIdleConnections()
	connection, err := remote.Load(s.dir)
	if err != nil {
		return err
	}
	s.token = connection.Token
	for _, u := range s.users {
		if u.api, err = s.dial(u.Token); err != nil {
			return err
		}
	}
	s.operator, err = s.dial(s.token)
	return err
}

// restart restarts the server to empty its caches, and waits until it has settled.
func (s *server) restart(ctx context.Context) error {
	s.stop()
	if err := s.start(ctx); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (p *process) dial(token string) (*client.Client, error) {
	return client.New(client.Config{URL: p.URL, Token: client.StaticToken(token), HTTPClient: web})
}

// user returns the user for job n, so that jobs are spread evenly over the users.
func (s *server) user(n int) *user { return s.users[n%len(s.users)] }

// settle waits until every projection, the board index, rules and reminders have reached the end of the log.
func (s *server) settle(ctx context.Context) error {
	if err := s.awaitProjections(ctx); err != nil {
		return err
	}
	return s.awaitIndex(ctx)
}

func (s *server) awaitIndex(ctx context.Context) error {
	for pauses := 1; ; pauses++ {
		metrics, err := s.metrics(ctx)
		lag := metrics["boardlog_index_lag_commits"]
		for _, kind := range []string{"rules", "reminders"} {
			lag = max(lag, metrics[`boardlog_consumer_unread_commits{kind="`+kind+`"}`])
		}
		if err != nil || lag == 0 {
			return err
		}
		if pauses%pausesPerNote == 0 {
			log.Printf("commits still to index or to read: %.0f", lag)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (s *server) awaitProjections(ctx context.Context) error {
	for pauses := 1; ; pauses++ {
		listed, err := s.operator.Admin.ListProjections(ctx, &boardlogv1.ListProjectionsRequest{})
		if err != nil {
			return err
		}
		var behind []string
		for _, p := range listed.GetProjections() {
			if parked := p.GetLive().GetParked(); len(parked) > 0 {
				return fmt.Errorf("projection %s has parked a board: %v", p.GetName(), parked[0])
			}
			if lag := p.GetLive().GetLag() + p.GetBuilding().GetLag(); lag > 0 || p.GetLive() == nil || p.GetBuilding() != nil {
				behind = append(behind, fmt.Sprint(p.GetName(), " ", lag))
			}
		}
		if len(behind) == 0 {
			return nil
		}
		if pauses%pausesPerNote == 0 {
			log.Printf("commits still to project: %v", behind)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// head returns a board's newest cursor.
func (s *server) head(ctx context.Context, boardID string) (api.Cursor, error) {
	answer, err := s.user(0).api.Replay.GetCursors(ctx, &boardlogv1.GetCursorsRequest{BoardIds: []string{boardID}})
	if err != nil {
		return api.Cursor{}, err
	}
	if refused := answer.GetBoards()[0].GetClosed(); refused != nil {
		return api.Cursor{}, fmt.Errorf("board %s cannot be read: %v", boardID, refused)
	}
	return api.ParseCursor(answer.GetBoards()[0].GetCursor())
}

// cursorAt returns the cursor that a client holds once it has seen an event.
func (s *server) cursorAt(ctx context.Context, boardID string, seq int) (api.Cursor, error) {
	page, err := s.user(0).api.Replay.Replay(ctx, &boardlogv1.ReplayRequest{BoardId: boardID, After: fmt.Sprint(seq - 1), Limit: 1})
	if err != nil {
		return api.Cursor{}, err
	}
	return api.ParseCursor(page.GetCursor())
}
