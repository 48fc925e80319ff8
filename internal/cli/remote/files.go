package remote

import (
	"context"
	"fmt"
	"io"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/system/checksum"
)

// FindCardID returns the id of the card that has an id or a title.
func (c *Client) FindCardID(ctx context.Context, boardID, ref string) (string, error) {
	state, err := c.Outline(ctx, boardID)
	if err != nil {
		return "", err
	}
	card, err := FindRecord(Cards(state), "card", ref)
	return api.IDOf(card.GetKey()), err
}

// AttachedFiles returns a board's attachments that have a file, and whose keys start with prefix.
func (c *Client) AttachedFiles(ctx context.Context, boardID, prefix string) (attachments []*boardlogv1.Record, _ error) {
	state, err := c.Outline(ctx, boardID)
	if err != nil {
		return nil, err
	}
	for record := range state.WithPrefix(prefix) {
		if record.GetAttachment().GetFileId() != "" {
			attachments = append(attachments, record)
		}
	}
	return attachments, nil
}

// FindFile returns the attached file that has an id or a name, or else the file in the board's history with that id.
func (c *Client) FindFile(ctx context.Context, boardID, ref string) (*boardlogv1.File, error) {
	attachments, err := c.AttachedFiles(ctx, boardID, "")
	if err != nil {
		return nil, err
	}
	var named *boardlogv1.File
	ambiguous := false
	for _, record := range attachments {
		file := board.FileOf(record.GetAttachment())
		if file.GetFileId() == ref {
			return file, nil
		}
		if file.GetName() == ref {
			ambiguous, named = ambiguous || named != nil && named.GetSha256() != file.GetSha256(), file
		}
	}
	if ambiguous {
		return nil, fmt.Errorf("several files have the name %q; give an id from `boardlog file list`", ref)
	}
	if named != nil {
		return named, nil
	}
	return c.findPastFile(ctx, boardID, ref)
}

func (c *Client) findPastFile(ctx context.Context, boardID, fileID string) (*boardlogv1.File, error) {
	var history board.FileHistory
	if api.ValidID(fileID) {
		for event, err := range c.Events(ctx, boardID) {
			if err != nil {
				return nil, err
			}
			history.Add(event)
		}
	}
	if file := history.Find(fileID); file != nil {
		return file, nil
	}
	return nil, fmt.Errorf("the board has no file with the id or name %q; `boardlog file list` shows them", fileID)
}

// UploadFile streams a file to a board.
func (c *Client) UploadFile(ctx context.Context, boardID string, upload client.Upload) (*boardlogv1.File, error) {
	sdk, err := c.Follower(nil)
	if err != nil {
		return nil, err
	}
	return sdk.UploadFile(ctx, boardID, upload)
}

// OpenFile downloads a file. Reading it fails at the end, unless the bytes have the file's SHA-256.
func (c *Client) OpenFile(ctx context.Context, boardID string, file *boardlogv1.File) (io.ReadCloser, error) {
	sdk, err := c.Follower(nil)
	if err != nil {
		return nil, err
	}
	content, err := WhenAdmitted(ctx, func() (io.ReadCloser, error) { return sdk.DownloadFile(ctx, boardID, file.GetFileId(), 0) })
	if err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("file %s is damaged: it does not have its SHA-256; an operator can check with `boardlog verify`",
		file.GetFileId())
	return struct {
		io.Reader
		io.Closer
	}{checksum.Reader(content, file, damaged), content}, nil
}
