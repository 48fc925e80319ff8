package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/cli/trellofiles"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

// withUploads is an imported Trello board, and what became of its uploads.
type withUploads struct {
	*boardlogv1.ImportTrelloResponse
	uploads uploadReport
	// stopped is why the remaining uploads were not tried.
	stopped error
}

type uploadReport struct {
	// Attached counts those of this run, and Earlier those that were files already.
	Attached int `json:"attached"`
	Earlier  int `json:"earlier"`
	// Changed counts the links that someone has edited or removed since the import. They are left alone.
	Changed int `json:"changed"`
	// Left counts those that are still links. Problems explains those that were tried, and doubts about the others.
	Left     int             `json:"left"`
	Problems []uploadProblem `json:"problems,omitempty"`
}

type uploadProblem struct {
	trello.Upload
	Message string `json:"message"`
}

// bringUploads turns the links to a board's uploads into files. The board itself records which are done, so a second
// run does only the rest.
func (a *app) bringUploads(
	ctx context.Context, board *boardlogv1.ImportTrelloResponse, all []trello.Upload, source *uploadSource,
) *withUploads {
	result := &withUploads{ImportTrelloResponse: board}
	board.Notes = slices.DeleteFunc(board.Notes, func(note *boardlogv1.ImportNote) bool { return note.GetMessage() == trello.NoteUploads })
	pending, archived, err := a.pendingUploads(ctx, result, all)
	if err != nil {
		result.uploads.Left, result.stopped = len(all), err
		return result
	}
	result.uploads.Left = len(pending)
	if len(all) > 0 && !board.GetDryRun() {
		opened, err := a.openForUploads(ctx, board, archived, len(pending))
		if err != nil {
			result.stopped = err
			return result
		}
		if opened {
			defer func() { result.stopped = errors.Join(result.stopped, a.archiveAgain(ctx, board)) }()
		}
	}
	_, onTerminal := terminalOf(a.stderr)
	for i, upload := range pending {
		if onTerminal && !board.GetDryRun() {
			a.note("File %d of %d: %s", i+1, len(pending), terminal.Quote(upload.Name))
		}
		switch err := a.bringUpload(ctx, result, upload, all, source); {
		case err == nil:
			result.uploads.Attached++
			result.uploads.Left--
		case concernsOneUpload(err):
			result.uploads.Problems = append(result.uploads.Problems, uploadProblem{upload, err.Error()})
		default:
			result.stopped = fmt.Errorf("%s: %w", terminal.Quote(upload.Name), err)
			return result
		}
	}
	return result
}

func concernsOneUpload(err error) bool {
	ofOne := []boardlogv1.Reason{refusal.TooLarge, refusal.Invalid, refusal.Conflict, refusal.NotFound, refusal.CardMoved}
	return errors.Is(err, trellofiles.ErrMissing) || errors.Is(err, trellofiles.ErrFailed) || errors.Is(err, os.ErrPermission) ||
		slices.Contains(ofOne, api.RefusalOf(err).GetReason())
}

// pendingUploads returns the uploads that are still links, and counts the others. It also says if the board is archived.
func (a *app) pendingUploads(ctx context.Context, result *withUploads, all []trello.Upload) (pending []trello.Upload, archived bool, _ error) {
	if len(all) == 0 || result.GetDryRun() && !result.GetAlreadyImported() {
		return all, false, nil
	}
	whole, err := a.client.Records(ctx, &boardlogv1.GetBoardRequest{BoardId: result.GetBoardId()})
	if err != nil {
		return nil, false, err
	}
	state := remote.StateOf(whole)
	for _, upload := range all {
		switch attachment := state.Get(api.AttachmentKey(upload.CardID, upload.AttachmentID)).GetAttachment(); {
		case attachment.GetFileId() != "":
			result.uploads.Earlier++
		case attachment.GetUrl() != upload.URL:
			result.uploads.Changed++
		default:
			pending = append(pending, upload)
		}
	}
	return pending, state.Board().GetArchived(), nil
}

func (a *app) bringUpload(ctx context.Context, result *withUploads, upload trello.Upload, all []trello.Upload, source *uploadSource) error {
	path, err := source.get(ctx, upload, all, result.GetDryRun())
	if err != nil || result.GetDryRun() {
		return err
	}
	if source.temporary {
		defer os.Remove(path)
	}
	stored, err := a.uploadPath(ctx, result.GetBoardId(), path, upload.FileName)
	if err != nil {
		return err
	}
	err = a.submitTo(ctx, result.ImportTrelloResponse, "", &boardlogv1.Command{Kind: &boardlogv1.Command_UpdateAttachment{
		UpdateAttachment: &boardlogv1.UpdateAttachment{
			CardId: upload.CardID, AttachmentId: upload.AttachmentID, FileId: new(stored.GetFileId()),
			Base: &boardlogv1.UpdateAttachment_Base{Url: &upload.URL},
		},
	}})
	if err == nil && upload.Bytes > 0 && uint64(upload.Bytes) != stored.GetSize() {
		doubt := fmt.Sprintf("attached, but check it: it has %d bytes, and the export says %d", stored.GetSize(), upload.Bytes)
		result.uploads.Problems = append(result.uploads.Problems, uploadProblem{upload, doubt})
	}
	return err
}

func (a *app) uploadPath(ctx context.Context, boardID, path, name string) (*boardlogv1.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	sdk, err := a.client.Follower(nil)
	if err != nil {
		return nil, err
	}
	defer sdk.Close()
	return sdk.UploadFile(ctx, boardID, client.Upload{Name: name, Content: file, Size: info.Size()})
}

// submitTo changes an imported board, and moves the import's cursor and position past that change. requestID may be empty.
func (a *app) submitTo(ctx context.Context, board *boardlogv1.ImportTrelloResponse, requestID string, command *boardlogv1.Command) error {
	answer, err := a.client.Board.Submit(ctx, &boardlogv1.SubmitRequest{
		BoardId: board.GetBoardId(), RequestId: requestID, Commands: []*boardlogv1.Command{command},
	})
	if err == nil {
		board.Cursor, board.Position = answer.GetCursor(), answer.GetPosition()
	}
	return err
}

// printWithUploads prints an import's report with its uploads. It fails if any of them is still a link.
func (a *app) printWithUploads(result *withUploads) error {
	encoded, err := terminal.JSON(result.ImportTrelloResponse)
	if err != nil {
		return err
	}
	var fields map[string]any
	if err := json.Unmarshal(encoded, &fields); err != nil {
		return err
	}
	report := result.uploads
	fields["uploads"] = report

	var text strings.Builder
	fmt.Fprintf(&text, "Uploads: %d %sattached", report.Attached, wordIf(result.GetDryRun(), "would be "))
	text.WriteString(wordIf(report.Earlier > 0, fmt.Sprintf(", %d attached before", report.Earlier)))
	text.WriteString(wordIf(report.Changed > 0, fmt.Sprintf(", %d edited or removed since the import", report.Changed)))
	text.WriteString(wordIf(report.Left > 0, fmt.Sprintf(", %d left as links", report.Left)) + ".\n")
	for _, problem := range report.Problems {
		fmt.Fprintf(&text, "  %s on %s: %s\n", terminal.Quote(problem.Name), terminal.Quote(problem.CardTitle), terminal.Clean(problem.Message))
	}
	if err := a.print(fields, "%s%s", importReport(result), text.String()); err != nil {
		return err
	}
	if report.Left == 0 {
		return result.stopped
	}
	return errors.Join(result.stopped, fmt.Errorf("board %s lacks %s; the same command, run again, brings only those",
		result.GetBoardId(), terminal.Count(report.Left, "file")))
}
