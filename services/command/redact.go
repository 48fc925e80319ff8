package command

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

func hasRedact(commands []*boardlogv1.Command) bool {
	return slices.ContainsFunc(commands, func(command *boardlogv1.Command) bool { return command.GetRedact() != nil })
}

// findPast reads as much history as a request's redactions need, which is usually none.
func (s Service) findPast(ctx context.Context, write *pendingWrite, commands []*boardlogv1.Command) (board.Past, error) {
	if !hasRedact(commands) {
		return board.Past{}, nil
	}
	view, err := access.Authorize(ctx, s.Writer.boards.Current, write.user, write.key.BoardID(), boardlogv1.Role_ROLE_ADMIN)
	if err != nil {
		return board.Past{}, transientOnly(err) // Decide refuses later, unless this request creates the board.
	}
	past := board.PastFor(view.State, commands)
	if past.Complete() {
		return past, nil
	}
	for commit, err := range s.Writer.log.Read(ctx, write.key, eventlog.Mark{}, view.Head) {
		if err != nil {
			return board.Past{}, err
		}
		if past.Add(commit.Events); past.Complete() {
			break
		}
	}
	return past, nil
}
