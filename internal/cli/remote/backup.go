package remote

import (
	"context"
	"errors"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
)

// Backup returns a backup file as the server makes it.
func (c *Client) Backup(ctx context.Context, request *boardlogv1.BackupRequest) (io.ReadCloser, error) {
	stream, err := c.backups.Backup(ctx, request)
	if err != nil {
		return nil, err
	}
	return &download{BackupServiceBackupClientStream: stream}, nil
}

type download struct {
	boardlogv1connect.BackupServiceBackupClientStream
	unread []byte
	err    error
}

func (d *download) Read(into []byte) (int, error) {
	for len(d.unread) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		var piece *boardlogv1.BackupResponse
		if piece, d.err = d.Receive(); errors.Is(d.err, io.EOF) {
			d.err = io.EOF // Readers compare it with ==.
		}
		d.unread = piece.GetData()
	}
	n := copy(into, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}
