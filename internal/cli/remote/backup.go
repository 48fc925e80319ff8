package remote

import (
	"context"
	"errors"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
)

// Backup starts a backup, and returns a reader that streams the file while the server produces it.
func (c *Client) Backup(ctx context.Context, request *boardlogv1.BackupRequest) (*Download, error) {
	stream, err := c.backups.Backup(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Download{BackupServiceBackupClientStream: stream}, nil
}

// Download is a backup file that is being received from the server.
type Download struct {
	boardlogv1connect.BackupServiceBackupClientStream
	// Losses lists the data losses that the server has reported so far, and has allowed in this backup.
	Losses []string

	unread []byte
	err    error
}

func (d *Download) Read(into []byte) (int, error) {
	for len(d.unread) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		var piece *boardlogv1.BackupResponse
		piece, d.err = d.Receive()
		if errors.Is(d.err, io.EOF) {
			d.err = io.EOF // Callers of Read compare with ==, so io.EOF must not be wrapped.
		}
		d.unread = piece.GetData()
		if loss := piece.GetAcceptedLoss(); loss != "" {
			d.Losses = append(d.Losses, loss)
		}
	}
	n := copy(into, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}
