package remote

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/board"
)

func (c *Client) withoutComments(ctx context.Context, boardID string) (*board.State, error) {
	whole, err := c.Records(ctx, &boardlogv1.GetBoardRequest{BoardId: boardID, Filter: &boardlogv1.RecordFilter{WithoutComments: true}})
	if err != nil {
		return nil, err
	}
	return StateOf(whole), nil
}

// FindCardID returns the id of the card that has an id or a title.
func (c *Client) FindCardID(ctx context.Context, boardID, ref string) (string, error) {
	state, err := c.withoutComments(ctx, boardID)
	if err != nil {
		return "", err
	}
	if state.Get(api.CardKey(ref)).GetCard() != nil {
		return ref, nil
	}
	var cardIDs []string
	for record := range state.WithPrefix(api.CardKey("")) {
		if card := record.GetCard(); card != nil && strings.EqualFold(strings.TrimSpace(card.GetTitle()), strings.TrimSpace(ref)) {
			cardIDs = append(cardIDs, api.IDOf(record.GetKey()))
		}
	}
	switch len(cardIDs) {
	case 0:
		return "", fmt.Errorf("the board has no card with the id or title %q; `boardlog search` shows the ids", ref)
	case 1:
		return cardIDs[0], nil
	}
	return "", fmt.Errorf("%d cards have the title %q; give an id, such as %s", len(cardIDs), ref, cardIDs[0])
}

// AttachedFiles returns a board's attachments that have a file, and whose keys start with prefix.
func (c *Client) AttachedFiles(ctx context.Context, boardID, prefix string) (attachments []*boardlogv1.Record, _ error) {
	state, err := c.withoutComments(ctx, boardID)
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
	return &checkedFile{ReadCloser: content, file: file, hash: sha256.New()}, nil
}

type checkedFile struct {
	io.ReadCloser
	file *boardlogv1.File
	hash hash.Hash
}

func (f *checkedFile) Read(into []byte) (int, error) {
	n, err := f.ReadCloser.Read(into)
	f.hash.Write(into[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(f.hash.Sum(nil)) != f.file.GetSha256() {
		return 0, fmt.Errorf("file %s is damaged: it does not have its SHA-256; an operator can check with `boardlog verify`",
			f.file.GetFileId())
	}
	return n, err
}
