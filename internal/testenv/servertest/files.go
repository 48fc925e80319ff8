package servertest

import (
	"io"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/services"
)

// WithFiles keeps uploaded files in a directory or at an S3 URL.
func WithFiles(location string) Option {
	return func(_ testing.TB, config *services.Config) { config.Files.URL = location }
}

// SDK returns the Go SDK's client for the same node and user.
func (c *Client) SDK() *client.Client {
	return Must(client.New(client.Config{URL: c.URL, Token: client.StaticToken(c.Token), HTTPClient: c.HTTP}))
}

// TryUpload uploads a text to a board.
func (c *Client) TryUpload(t testing.TB, boardID, name, content string) (*boardlogv1.File, error) {
	return c.SDK().UploadFile(t.Context(), boardID, client.Upload{Name: name, Content: strings.NewReader(content), Size: int64(len(content))})
}

// Upload is like TryUpload, but returns the file's id, and fails the test on an error.
func (c *Client) Upload(t testing.TB, boardID, name, content string) string {
	t.Helper()
	file, err := c.TryUpload(t, boardID, name, content)
	if err != nil {
		t.Fatalf("upload %s: %v", name, err)
	}
	return file.GetFileId()
}

// Attach uploads a text and attaches it to a card, under an id that is also its name. It returns the file's id.
func (c *Client) Attach(t testing.TB, boardID, cardID, attachmentID, content string) string {
	t.Helper()
	fileID := c.Upload(t, boardID, attachmentID, content)
	c.Do(t, boardID, `{"addAttachment":{"cardId":%q,"attachmentId":%q,"fileId":%q}}`, cardID, attachmentID, fileID)
	return fileID
}

// Download returns a file of a board.
func (c *Client) Download(t testing.TB, boardID, fileID string) (string, error) {
	content, err := c.SDK().DownloadFile(t.Context(), boardID, fileID, 0)
	if err != nil {
		return "", err
	}
	defer content.Close()
	whole, err := io.ReadAll(content)
	return string(whole), err
}

// MustServe fails the test unless a board has a file with some content.
func (c *Client) MustServe(t testing.TB, boardID, fileID, want string) {
	t.Helper()
	if got, err := c.Download(t, boardID, fileID); err != nil || got != want {
		t.Fatalf("board %s gives %d bytes of file %s, %.40q, and %v", boardID, len(got), fileID, got, err)
	}
}

// VerifyFiles runs Verify, and returns how many files it has checked and all differences.
func (c *Client) VerifyFiles(t testing.TB, repair bool) (files uint64, differences []*boardlogv1.Difference) {
	t.Helper()
	stream := Must(c.Admin.Verify(t.Context(), &boardlogv1.VerifyRequest{Repair: repair}))
	defer stream.Close()
	for {
		step, err := stream.Receive()
		if err != nil {
			t.Fatal(err)
		}
		if differences = append(differences, step.GetDifferences()...); step.GetDone() {
			return step.GetFiles(), differences
		}
	}
}
