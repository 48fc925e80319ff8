package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/validate"
)

// postgresService is the PostgreSQL peer's server. It has the calls that the rows make. Like boardlog, it checks
// the token, the form of the request and the caller's access to the board.
type postgresService struct {
	boardlogv1connect.UnimplementedBoardServiceHandler
	boardlogv1connect.UnimplementedQueryServiceHandler
	// Queries have their own connections, so that they never wait behind writes.
	writes, reads *pgxpool.Pool
	// knownTokens caches the user's id by the hash of each valid token.
	knownTokens sync.Map
}

type callerKey struct{}

func callerOf(ctx context.Context) string { return ctx.Value(callerKey{}).(string) }

func postgresHandler(ctx context.Context, uri, pool string) (http.Handler, error) {
	writes, err := pgxpool.New(ctx, uri+"&pool_max_conns="+pool+"&pool_min_conns="+pool)
	if err != nil {
		return nil, err
	}
	reads, err := pgxpool.New(ctx, uri+"&pool_max_conns=4")
	if err != nil {
		return nil, err
	}
	p, mux, server := &postgresService{writes: writes, reads: reads}, http.NewServeMux(), connect.NewServer()
	boardlogv1connect.RegisterBoardServiceHandler(server, p)
	boardlogv1connect.RegisterQueryServiceHandler(server, p)
	connecthttp.Mount(mux, server)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		userID, err := p.authenticate(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			http.Error(w, "the token is unknown", http.StatusUnauthorized)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, userID)))
		}
	}), nil
}

func (p *postgresService) authenticate(ctx context.Context, token string) (userID string, err error) {
	hash := sha256.Sum256([]byte(token))
	if known, ok := p.knownTokens.Load(hash); ok {
		return known.(string), nil
	}
	if err := p.reads.QueryRow(ctx, "SELECT user_id FROM tokens WHERE sha256 = $1", hash[:]).Scan(&userID); err != nil {
		return "", err
	}
	p.knownTokens.Store(hash, userID)
	return userID, nil
}

// answered returns a call's answer, or err with its text, which Connect would otherwise hide from the caller.
func answered[T any](answer *T, err error) (*T, error) {
	if err != nil {
		return nil, connect.NewError(connect.CodeUnknown, err.Error())
	}
	return answer, nil
}

// readableBoard is the number of board $1 if user $2 may read it, and otherwise null.
const readableBoard = `(SELECT number FROM boards JOIN editors USING (workspace_id) WHERE id = $1 AND user_id = $2)`

func (p *postgresService) GetCard(
	ctx context.Context,
	r *boardlogv1.GetCardRequest,
) (*boardlogv1.GetCardResponse, error) {
	card := &boardlogv1.CardView{BoardId: r.GetBoardId(), Id: r.GetCardId()}
	err := validate.Request(r)
	if err == nil {
		const query = `SELECT seq, title, list_id, rank FROM cards WHERE board_id = $1 AND id = $3 AND ` +
			readableBoard + ` IS NOT NULL`
		err = p.reads.QueryRow(ctx, query, r.GetBoardId(), callerOf(ctx), r.GetCardId()).
			Scan(&card.Seq, &card.Title, &card.ListId, &card.Rank)
	}
	return answered(&boardlogv1.GetCardResponse{Card: card}, err)
}

func (p *postgresService) ListActivity(
	ctx context.Context,
	r *boardlogv1.ListActivityRequest,
) (*boardlogv1.ListActivityResponse, error) {
	answer := new(boardlogv1.ListActivityResponse)
	if err := validate.Request(r); err != nil {
		return answered(answer, err)
	}
	const query = `SELECT seq, time, type, (SELECT user_id FROM editors WHERE user_number = actor LIMIT 1)
		FROM events WHERE board = ` + readableBoard + ` ORDER BY seq DESC LIMIT $3`
	rows, err := p.reads.Query(ctx, query, r.GetBoardId(), callerOf(ctx), r.GetPageSize())
	if err == nil {
		answer.Activities, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*boardlogv1.Activity, error) {
			var at time.Time
			event := new(boardlogv1.Event)
			err := row.Scan(&event.Seq, &at, &event.Type, &event.ActorId)
			event.Time = timestamppb.New(at)
			return &boardlogv1.Activity{BoardId: r.GetBoardId(), Event: event}, err
		})
	}
	return answered(answer, err)
}

func (p *postgresService) CountEvents(
	ctx context.Context,
	r *boardlogv1.CountEventsRequest,
) (*boardlogv1.CountEventsResponse, error) {
	answer := new(boardlogv1.CountEventsResponse)
	err := validate.Request(r)
	if err == nil {
		const query = `SELECT count(*) FROM events WHERE type = $3 AND board = ` + readableBoard
		err = p.reads.QueryRow(ctx, query, r.GetBoardId(), callerOf(ctx), r.GetType()).Scan(&answer.Total)
	}
	return answered(answer, err)
}
