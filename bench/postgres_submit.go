package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/validate"
)

// Each command is one statement. Its first arguments are the board, the user, the request's id and the event's type.
// It returns no row if the user may not edit the board.
const (
	// raiseSeq also locks the board's row, which puts the board's events in one order.
	raiseSeq = `WITH b AS (
		UPDATE boards SET seq = seq + 1, last_activity_at = greatest(last_activity_at, now())
		FROM editors e WHERE id = $1 AND e.workspace_id = boards.workspace_id AND e.user_id = $2
		RETURNING seq, last_activity_at AS time, number AS board, e.user_number AS actor)`

	createBoardSQL = `WITH e AS (SELECT user_number AS actor FROM editors WHERE workspace_id = $5 AND user_id = $2),
	b AS (
		INSERT INTO boards (seq, last_activity_at, id, workspace_id, name) SELECT 1, now(), $1, $5, $6 FROM e
		RETURNING seq, last_activity_at AS time, number AS board)
	INSERT INTO events SELECT seq, time, board, actor, $4, $3, 'board', $6 FROM b, e RETURNING seq, time`

	createPartSQL = raiseSeq + `, p AS (INSERT INTO parts SELECT $1, $5, $6 FROM b)
	INSERT INTO events SELECT seq, time, board, actor, $4, $3, $5, $6 FROM b RETURNING seq, time`

	createCardSQL = raiseSeq + `, c AS (
		INSERT INTO cards (seq, created_at, updated_at, board_id, id, title, list_id, rank, creator_id, label_ids)
		SELECT seq, time, time, $1, $5, $6, $7, to_hex(seq), $2, $8 FROM b RETURNING record_of(cards) AS after
	), l AS (INSERT INTO card_labels SELECT $1, unnest($8::text[]), $5 FROM b)
	INSERT INTO events SELECT seq, time, board, actor, $4, $3, 'cards/' || $5,
		(SELECT name FROM parts WHERE board_id = $1 AND key = 'lists/' || $7), NULL, after
	FROM b, c RETURNING seq, time`

	// If the card doesn't exist, the event has no key, so the whole statement fails.
	renameCardSQL = raiseSeq + `, c AS (
		UPDATE cards SET title = $6, seq = b.seq, updated_at = b.time FROM b WHERE board_id = $1 AND id = $5
		RETURNING id, list_id, record_of(old) AS before, record_of(new) AS after)
	INSERT INTO events SELECT seq, time, board, actor, $4, $3, 'cards/' || c.id,
		(SELECT name FROM parts WHERE board_id = $1 AND key = 'lists/' || c.list_id), before, after
	FROM b LEFT JOIN c ON true
	RETURNING seq, time, name, (before).title,
		(after).list_id, (after).rank, (after).label_ids, (after).created_at, (after).creator_id`
)

// Submit applies a request in one flushed transaction, and in one round trip to PostgreSQL.
func (p *postgresService) Submit(ctx context.Context, r *boardlogv1.SubmitRequest) (*boardlogv1.SubmitResponse, error) {
	answer := &boardlogv1.SubmitResponse{BoardId: r.GetBoardId(), RequestId: r.GetRequestId()}
	if err := validate.Request(r); err != nil {
		return answered(answer, err)
	}
	batch := new(pgx.Batch)
	for n, command := range r.GetCommands() {
		eventType, sql, args := statementOf(command)
		if sql == "" {
			return answered(answer, fmt.Errorf("the peer has no command %v", command))
		}
		event := &boardlogv1.Event{Type: eventType, ActorId: callerOf(ctx), RequestId: r.GetRequestId()}
		var requestID *string
		if n == 0 && r.GetRequestId() != "" {
			requestID = &r.RequestId
		}
		args = append([]any{r.GetBoardId(), event.GetActorId(), requestID, eventType}, args...)
		batch.Queue(sql, args...).QueryRow(func(row pgx.Row) error { return scanEvent(row, command, event) })
		answer.Events = append(answer.Events, event)
	}
	// The write is not cancelled with the call. That saves pgx the cost of watching the context.
	return answered(answer, p.writes.SendBatch(context.WithoutCancel(ctx), batch).Close())
}

// statementOf returns the statement for a command, with its own arguments. sql is empty for an unknown command.
func statementOf(command *boardlogv1.Command) (eventType, sql string, args []any) {
	switch kind := command.GetKind().(type) {
	case *boardlogv1.Command_CreateBoard:
		c := kind.CreateBoard
		return api.EventBoardCreated, createBoardSQL, []any{c.GetWorkspaceId(), c.GetName()}
	case *boardlogv1.Command_CreateList:
		c := kind.CreateList
		return api.EventListCreated, createPartSQL, []any{api.ListKey(c.GetListId()), c.GetName()}
	case *boardlogv1.Command_CreateLabel:
		c := kind.CreateLabel
		return api.EventLabelCreated, createPartSQL, []any{api.LabelKey(c.GetLabelId()), c.GetName()}
	case *boardlogv1.Command_CreateCard:
		c := kind.CreateCard
		return api.EventCardCreated, createCardSQL, []any{c.GetCardId(), c.GetTitle(), c.GetListId(), c.GetLabelIds()}
	case *boardlogv1.Command_UpdateCard:
		c := kind.UpdateCard
		return api.EventCardUpdated, renameCardSQL, []any{c.GetCardId(), c.GetTitle()}
	}
	return "", "", nil
}

// scanEvent completes an event from its statement's row. The event of a rename gets what it has in boardlog.
func scanEvent(row pgx.Row, command *boardlogv1.Command, event *boardlogv1.Event) error {
	var at, createdAt time.Time
	rename := command.GetUpdateCard()
	if rename == nil {
		err := row.Scan(&event.Seq, &at)
		event.Time = timestamppb.New(at)
		return err
	}
	var oldTitle, rank, creatorID string
	card := &boardlogv1.CardContext{Id: rename.GetCardId(), Title: rename.GetTitle()}
	err := row.Scan(&event.Seq, &at, &card.ListName, &oldTitle,
		&card.ListId, &rank, &card.LabelIds, &createdAt, &creatorID)
	key := api.CardKey(card.GetId())
	titled := func(title string) *boardlogv1.Record {
		return &boardlogv1.Record{Key: key, Value: &boardlogv1.Record_Card{Card: &boardlogv1.Card{
			Title: title, ListId: card.GetListId(), Rank: rank, LabelIds: card.GetLabelIds(),
			CreatedAt: timestamppb.New(createdAt), CreatorId: creatorID,
		}}}
	}
	event.Time, event.Card = timestamppb.New(at), card
	event.Changes = []*boardlogv1.Change{{Key: key, Before: titled(oldTitle), After: titled(card.GetTitle())}}
	return err
}
