package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"log"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/boardlog/boardlog/internal/domain/ids"
)

//go:embed postgres_schema.sql
var postgresSchema string

// usualPool is the peer's number of connections for writes, until tunePool finds a better one.
const usualPool = 8

// postgresPeer is what a team would build instead of boardlog: a Connect server in a process of its own, over
// PostgreSQL. See postgresService.
type postgresPeer struct {
	*process
	database *pgx.Conn
	users    []*user
}

// emptyPostgresPeer starts a peer that has the users and no boards.
func (s *stage) emptyPostgresPeer(ctx context.Context) (*postgresPeer, error) {
	database, err := s.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := database.Exec(ctx, postgresSchema); err != nil {
		return nil, err
	}
	p, inserts := &postgresPeer{database: database, process: &process{stop: func() {}}}, new(pgx.Batch)
	s.atEnd(func() { p.stop() })
	for n := range teamSize {
		u := &user{ID: ids.New()}
		u.Token = "blt." + u.ID + "." + rand.Text()
		hash := sha256.Sum256([]byte(u.Token))
		inserts.Queue("INSERT INTO tokens VALUES ($1, $2)", hash[:], u.ID)
		inserts.Queue("INSERT INTO editors VALUES ($1, $2, $3)", workspaceID, u.ID, n)
		p.users = append(p.users, u)
	}
	if err := database.SendBatch(ctx, inserts).Close(); err != nil {
		return nil, err
	}
	return p, p.restart(ctx, usualPool)
}

// restart starts the Connect server again, with some number of connections for writes.
func (p *postgresPeer) restart(ctx context.Context, pool int) error {
	p.stop()
	started, err := startPeer(ctx, postgresKind, p.database.Config().ConnString(), fmt.Sprint(pool))
	if err != nil {
		return err
	}
	p.process = started
	for _, u := range p.users {
		if u.api, err = p.dial(u.Token); err != nil {
			return err
		}
	}
	return nil
}

func (p *postgresPeer) user(n int) *user { return p.users[n%len(p.users)] }

// settle vacuums now, so that autovacuum has nothing to do during the next turn of either side.
func (p *postgresPeer) settle(ctx context.Context) error {
	_, err := p.database.Exec(ctx, "VACUUM (ANALYZE) boards, parts, cards, card_labels, events, editors")
	return err
}

// tunePool tries the writers with pools of several sizes, and leaves the peer running with the fastest.
func (p *postgresPeer) tunePool(ctx context.Context, w *writers) error {
	var best int
	rates := map[int]int{}
	for _, pool := range []int{2, 4, 8, 16, 32} {
		if err := p.warmPool(ctx, w, pool); err != nil {
			return err
		}
		rate, _, err := w.rate(ctx, time.Second)
		if err != nil {
			return err
		}
		rates[pool] = int(rate)
		if best == 0 || rates[pool] > rates[best] {
			best = pool
		}
		if err := p.settle(ctx); err != nil {
			return err
		}
	}
	log.Printf("%s, PostgreSQL gets %d connections; writes a second by connections: %v", w.row, best, rates)
	return p.warmPool(ctx, w, best)
}

// warmPool restarts the peer with a pool, and writes briefly, so that each connection has prepared its statement.
func (p *postgresPeer) warmPool(ctx context.Context, w *writers, pool int) error {
	if err := p.restart(ctx, pool); err != nil {
		return err
	}
	_, _, err := w.rate(ctx, 200*time.Millisecond)
	return err
}
