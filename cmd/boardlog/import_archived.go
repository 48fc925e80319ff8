package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// openedForUploads starts the id of a request that restores an archived board, which accepts no uploads. If the command
// is then killed, the next run learns from the board's history that it must archive the board again.
const openedForUploads = "open-for-uploads-"

// openForUploads restores an archived board that has uploads pending. It reports whether the board is open only for
// its uploads, whether this run or an earlier one restored it.
func (a *app) openForUploads(ctx context.Context, board *boardlogv1.ImportTrelloResponse, archived bool, pending int) (opened bool, _ error) {
	if archived && pending > 0 {
		return true, a.setArchived(ctx, board, openedForUploads+rand.Text(), false)
	}
	if archived || !board.GetAlreadyImported() {
		return false, nil
	}
	for page, err := range a.client.History(ctx, &boardlogv1.ReplayRequest{BoardId: board.GetBoardId(), After: board.GetCursor()}) {
		if err != nil {
			return false, err
		}
		for _, event := range page.GetEvents() {
			if event.GetType() == api.EventBoardRestored {
				opened = strings.HasPrefix(event.GetRequestId(), openedForUploads)
			}
		}
	}
	return opened, nil
}

// archiveAgain also works after the command has been interrupted.
func (a *app) archiveAgain(ctx context.Context, board *boardlogv1.ImportTrelloResponse) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := a.setArchived(ctx, board, "", true); err != nil {
		return fmt.Errorf("archive the board again: %w", err)
	}
	return nil
}

func (a *app) setArchived(ctx context.Context, board *boardlogv1.ImportTrelloResponse, requestID string, archived bool) error {
	update := &boardlogv1.UpdateBoard{Archived: &archived}
	return a.submitTo(ctx, board, requestID, &boardlogv1.Command{Kind: &boardlogv1.Command_UpdateBoard{UpdateBoard: update}})
}
