package command

import (
	"cmp"
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
)

// findFiles looks up the files that a request attaches. It leaves out those that the board may not have.
func (s Service) findFiles(ctx context.Context, write *pendingWrite, commands []*boardlogv1.Command) error {
	attaches := func(command *boardlogv1.Command) bool { return fileIDOf(command) != "" }
	if s.Writer.Files == nil || !slices.ContainsFunc(commands, attaches) {
		return nil
	}
	boardID := write.key.BoardID()
	if _, err := access.Authorize(ctx, s.Writer.boards.Current, write.user, boardID, boardlogv1.Role_ROLE_EDITOR); err != nil {
		return transientOnly(err) // Decide refuses later.
	}
	write.files = map[string]*boardlogv1.File{}
	for _, command := range commands {
		if !attaches(command) {
			continue
		}
		file, err := s.Writer.Files.Find(ctx, boardID, fileIDOf(command))
		if err == nil {
			write.files[file.GetFileId()] = file
		} else if refusal.ReasonOf(err) != refusal.NotFound {
			return err
		}
	}
	return nil
}

func fileIDOf(command *boardlogv1.Command) string {
	return cmp.Or(command.GetAddAttachment().GetFileId(), command.GetUpdateAttachment().GetFileId())
}

// holdFiles keeps the files that a decision puts on its boards, whichever command does that. A file that has been lost
// does not stop its card from being moved or copied, but it cannot be attached.
func (a *attempt) holdFiles(ctx context.Context, write *pendingWrite, decision board.Decision) error {
	if a.writer.Files == nil || write.key.BoardID() == "" || len(decision.Events) == 0 {
		return nil
	}
	from, to := a.main.state.Board().GetWorkspaceId(), decision.State.Board().GetWorkspaceId()
	if from != "" && to != "" && from != to {
		if err := a.writer.Files.CheckTransfer(ctx, write.key.BoardID(), to); err != nil {
			return err
		}
	}
	gone, err := a.writer.hold(ctx, write.key.BoardID(), a.main.base.State, decision.Outcome)
	if err != nil {
		return err
	}
	for _, fileID := range gone {
		if write.files[fileID] != nil {
			return board.NoFile(fileID)
		}
	}
	if len(decision.Other.Events) > 0 {
		_, err = a.writer.hold(ctx, a.other.key.BoardID(), a.other.base.State, decision.Other)
	}
	return err
}

func (w *Writer) hold(ctx context.Context, boardID string, base *board.State, outcome board.Outcome) (gone []string, _ error) {
	return w.Files.Hold(ctx, filestore.Claim{
		BoardID: boardID, WorkspaceID: outcome.State.Board().GetWorkspaceId(), Base: base, Files: board.FilesPut(outcome.Events...),
	})
}

// holdCopiedFiles keeps the files of a board's copy. No conditional append checks the source, so an erasure may have
// removed some since the source was read.
func (w *Writer) holdCopiedFiles(ctx context.Context, sourceID string, read boardcache.View, copyID string, copied board.Outcome) error {
	if w.Files == nil {
		return nil
	}
	// Create refuses an id that is taken. Until they expired, the holds would count toward that other board's quota.
	if target, err := w.boards.Current(ctx, eventlog.Board(copyID)); err != nil || target.Head.Seq > 0 {
		return err
	}
	gone, err := w.hold(ctx, copyID, board.Empty(), copied)
	if err != nil || len(gone) == 0 {
		return err
	}
	now, err := w.boards.Current(ctx, eventlog.Board(sourceID))
	if err == nil && (now.Purged || now.State.RedactedAfter(read.Head.Seq)) {
		return refusal.New(refusal.Unavailable, "a file was erased from the board while it was being copied; try again")
	}
	return err
}

// eraseFiles removes the files that a board has lost to a purge or a redaction.
func (w *Writer) eraseFiles(ctx context.Context, key eventlog.Key) error {
	if w.Files == nil {
		return nil
	}
	return w.Files.Erase(context.WithoutCancel(ctx), key)
}
