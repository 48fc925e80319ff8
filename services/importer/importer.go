// Package importer serves ImportService. It reads and checks the whole file before it writes anything, and stores
// the board in one atomic batch. Repeating an import returns the same board.
package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/ids"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/formats/trello"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/auditlog"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/users"
)

const noteVisibility = "The board was imported before, and keeps the visibility that it has. Change that with updateBoard."

// Service implements ImportService.
type Service struct {
	Log    *eventlog.Log
	Writer *command.Writer
	Boards *boardcache.Cache
	Users  *users.Directory
	Audit  *auditlog.Log
	Files  *filestore.Store
	// Progress is called with the number of bytes of a streamed file that were read since the last call, counted
	// after decompression.
	Progress func(ctx context.Context, bytes int)
}

// request holds the fields that all import calls have in common.
type request interface {
	GetBoardId() string
	GetWorkspaceId() string
	GetTimeZone() string
}

// ImportTrello implements ImportService.
func (s Service) ImportTrello(
	ctx context.Context, request *boardlogv1.ImportTrelloRequest,
) (*boardlogv1.ImportTrelloResponse, error) {
	target, err := s.target(ctx, request)
	if err != nil {
		return nil, err
	}
	text, err := importfile.Trello.Open(request.GetFile())
	if err != nil {
		return nil, err
	}
	target.Visibility = request.GetVisibility()
	people := s.newCast(ctx, target)
	people.dryRun = request.GetDryRun()
	if err := people.applyMap(ctx, request, text); err != nil {
		return nil, err
	}
	people.target.RequestID = requestID(target, importfile.Digest(text), people.digest...)
	result, err := trello.Convert(text, people.target)
	if err := cmp.Or(people.err, err); err != nil {
		return nil, err
	}
	done, err := s.place(ctx, request.GetBoardId(), result.Checked, people)
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ImportTrelloResponse{
		BoardId: done.GetBoardId(), Name: done.GetName(), Cursor: done.GetCursor(), Position: done.GetPosition(),
		Counts: done.GetCounts(), Notes: done.GetNotes(), AlreadyImported: done.GetAlreadyImported(), DryRun: request.GetDryRun(),
	}, nil
}

// ImportBoard implements ImportService.
func (s Service) ImportBoard(
	ctx context.Context, request *boardlogv1.ImportBoardRequest,
) (*boardlogv1.ImportBoardResponse, error) {
	if err := limits.ImportBytes.Check(len(request.GetFile())); err != nil {
		return nil, err
	}
	return s.importBoard(ctx, request, bytes.NewReader(request.GetFile()))
}

// ImportBoardStream implements ImportService.
func (s Service) ImportBoardStream(ctx context.Context, stream uploadStream) (*boardlogv1.ImportBoardStreamResponse, error) {
	first, err := stream.Receive()
	if errors.Is(err, io.EOF) {
		return new(boardlogv1.ImportBoardStreamResponse), nil
	}
	if err != nil {
		return nil, err
	}
	result, err := s.importBoard(ctx, first, &upload{stream: stream, unread: first.GetData()})
	if err != nil {
		return nil, err
	}
	return &boardlogv1.ImportBoardStreamResponse{Result: result}, nil
}

func (s Service) importBoard(ctx context.Context, request request, file io.Reader) (*boardlogv1.ImportBoardResponse, error) {
	target, err := s.target(ctx, request)
	if err != nil {
		return nil, err
	}
	sink, release := s.fileSink(ctx, target)
	defer release()
	text, err := importfile.Decompress(file)
	if err != nil {
		return nil, err
	}
	export, err := archive.ReadJSONWithFiles(progressReader{ctx, text, s.Progress}, sink)
	if err != nil {
		return nil, err
	}
	// An upload can take a long time. So check access again now that it has ended, and use this moment as the time
	// of the import.
	if target, err = s.target(ctx, request); err != nil {
		return nil, err
	}
	if err := s.forgetErased(ctx, export); err != nil {
		return nil, err
	}
	target.RequestID = requestID(target, export.Digest)
	people := s.newCast(ctx, target)
	checked, err := export.Adopt(ctx, archive.Adoption{Target: people.target, KeepUsers: auth.RequireOperator(ctx) == nil})
	if err := cmp.Or(people.err, err); err != nil {
		return nil, err
	}
	return s.place(ctx, request.GetBoardId(), checked, people)
}

// forgetErased keeps an older export from bringing back the name of someone erased since.
func (s Service) forgetErased(ctx context.Context, export *archive.Export) error {
	for _, userID := range export.UserIDs {
		erased, err := s.Users.IsErased(ctx, userID)
		if err != nil {
			return err
		}
		if erased {
			delete(export.People, userID)
		}
	}
	return nil
}

// requestID is the same for the same import, which is how a repeat is recognised.
func requestID(target importfile.Target, digest string, mapped ...string) string {
	return "import-" + ids.Derived(append([]string{target.CallerID, target.WorkspaceID, target.TimeZone, digest}, mapped...)...)
}

// place stores an imported history under the board id that the caller chose. If the caller chose none, it derives
// an id from the import's request id.
func (s Service) place(
	ctx context.Context, boardID string, result *importfile.Checked, people *cast,
) (*boardlogv1.ImportBoardResponse, error) {
	people.complete(result)
	if boardID != "" {
		return s.store(ctx, boardID, result, people)
	}
	// The id of a purged board cannot be used again. If the derived id is taken, derive the next one.
	const attempts = 1000
	for attempt := range attempts {
		response, err := s.store(ctx, ids.Derived(result.Last.GetRequestId(), strconv.Itoa(attempt)), result, people)
		if refusal.ReasonOf(err) != refusal.IDTaken {
			return response, err
		}
	}
	return nil, refusal.New(refusal.IDTaken, "this file has been imported %d times; give the new board an id", attempts)
}

// target says where an import goes. It refuses a caller who may not create a board there.
func (s Service) target(ctx context.Context, request request) (importfile.Target, error) {
	user := auth.UserOf(ctx)
	target := importfile.Target{
		CallerID: user.GetId(), WorkspaceID: cmp.Or(request.GetWorkspaceId(), access.OnlyWorkspace(user), user.GetId()),
		TimeZone: board.ZoneName(request.GetTimeZone()), Now: time.Now().UTC().Truncate(time.Microsecond),
	}
	if _, err := time.LoadLocation(target.TimeZone); err != nil || target.TimeZone == "Local" {
		return target, refusal.New(refusal.Invalid,
			"%q is not a time zone; give an IANA name such as Europe/Berlin", target.TimeZone)
	}
	caller, err := access.Caller(ctx, s.Boards.Current, user, target.WorkspaceID)
	if err != nil {
		return target, err
	}
	return target, caller.RequireInWorkspace(target.WorkspaceID, boardlogv1.Role_ROLE_EDITOR)
}

// store puts a history under an id, unless the same import is there already.
func (s Service) store(
	ctx context.Context, boardID string, result *importfile.Checked, people *cast,
) (*boardlogv1.ImportBoardResponse, error) {
	view, err := s.Boards.Current(ctx, eventlog.Board(boardID))
	if err != nil {
		return nil, err
	}
	if view.Purged {
		return nil, refusal.PurgedID(boardID)
	}
	if view.Head.Seq == 0 && people.dryRun {
		response := answer(boardID, view.Head, result)
		response.Cursor, response.Position = "", ""
		return response, s.Writer.WithRoom(ctx, result.State.Board().GetWorkspaceId(), result.Bytes, func() error { return nil })
	}
	if view.Head.Seq == 0 {
		if err := people.enlist(ctx, boardID, result.People); err != nil {
			return nil, err
		}
		var head eventlog.Mark
		err := s.Writer.WithRoom(ctx, result.State.Board().GetWorkspaceId(), result.Bytes, func() (err error) {
			if err := s.holdFiles(ctx, boardID, result); err != nil {
				return err
			}
			head, err = s.Writer.CreateFrom(ctx, boardID, result.History, result.Bytes)
			return err
		})
		if err == nil {
			return answer(boardID, head, result), nil
		}
		if refusal.ReasonOf(err) != refusal.IDTaken {
			return nil, err
		}
	}
	head, err := s.earlierImport(ctx, boardID, result.Last)
	if err != nil {
		return nil, err
	}
	response := answer(boardID, head, result)
	response.AlreadyImported = true
	if wanted := people.target.Visibility; wanted != 0 && view.State.Board() != nil && wanted != view.State.Board().GetVisibility() {
		response.Notes = append(response.Notes, &boardlogv1.ImportNote{Message: noteVisibility, Count: 1})
	}
	return response, nil
}

// earlierImport checks whether the board already holds this import, by looking for the import's last event. If so,
// it returns where that import ended. If not, or if the caller may no longer see the board, it refuses with
// IDTaken.
func (s Service) earlierImport(ctx context.Context, boardID string, last *boardlogv1.Event) (eventlog.Mark, error) {
	taken := refusal.New(refusal.IDTaken, "the board id %q is taken; choose another, or leave it out", boardID)
	view, err := access.Authorize(ctx, s.Boards.Current, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil && refusal.ReasonOf(err) != refusal.BoardNotFound {
		return eventlog.Mark{}, err
	}
	if err != nil {
		return eventlog.Mark{}, taken
	}
	endsImport := func(commit *eventlog.Commit) bool {
		found := commit.Events[len(commit.Events)-1]
		return found.GetType() == api.EventBoardImported && found.GetActorId() == last.GetActorId() &&
			found.GetRequestId() == last.GetRequestId()
	}
	commit, err := s.Log.Locate(ctx, eventlog.Board(boardID), view.Head, min(view.Head.Seq, last.GetSeq()))
	if err != nil {
		return eventlog.Mark{}, err
	}
	if endsImport(commit) {
		return commit.Mark, nil
	}
	// An older build made fewer events from the same file.
	for earlier, err := range s.Log.Read(ctx, eventlog.Board(boardID), eventlog.Mark{}, commit.Mark) {
		if err != nil {
			return eventlog.Mark{}, err
		}
		if endsImport(earlier) {
			return earlier.Mark, nil
		}
	}
	return eventlog.Mark{}, taken
}

func answer(boardID string, head eventlog.Mark, result *importfile.Checked) *boardlogv1.ImportBoardResponse {
	return &boardlogv1.ImportBoardResponse{
		BoardId: boardID, Name: result.State.Board().GetName(), Cursor: head.Cursor().String(),
		Position: head.Position().String(), Counts: result.Counts, Notes: result.Notes,
	}
}
