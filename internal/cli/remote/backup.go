package remote

import (
	"context"
	"errors"
	"io"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// backupSilence is how long a continuous backup waits for the server's next message. A working server sends one
// every few seconds.
const backupSilence = time.Minute

// Backup starts a backup, and returns a reader that streams the file while the server produces it.
func (c *Client) Backup(ctx context.Context, request *boardlogv1.BackupRequest) (*Download, error) {
	stream, err := c.backups.Backup(ctx, request)
	if err != nil {
		return nil, err
	}
	d := &Download{Closer: stream}
	d.receive = func() ([]byte, error) {
		part, err := stream.Receive()
		if loss := part.GetAcceptedLoss(); loss != "" {
			d.Losses = append(d.Losses, loss)
		}
		return part.GetData(), err
	}
	return d, nil
}

// BackupChanges returns a reader of what has changed since a checkpoint. It calls onLoss with each accepted loss.
func (c *Client) BackupChanges(ctx context.Context, request *boardlogv1.BackupChangesRequest, onLoss func(string)) (io.ReadCloser, error) {
	return downloadUnlessSilent(ctx, func(ctx context.Context) (*Download, error) {
		stream, err := c.backups.BackupChanges(ctx, request)
		return &Download{Closer: stream, receive: func() ([]byte, error) {
			response, err := stream.Receive()
			if loss := response.GetPart().GetAcceptedLoss(); loss != "" {
				onLoss(loss)
			}
			return response.GetPart().GetData(), err
		}}, err
	})
}

// BackupUpload returns a reader of an uploaded file, whichever board has it.
func (c *Client) BackupUpload(ctx context.Context, fileID string) (io.ReadCloser, error) {
	return downloadUnlessSilent(ctx, func(ctx context.Context) (*Download, error) {
		stream, err := c.backups.BackupUpload(ctx, &boardlogv1.BackupUploadRequest{FileId: fileID})
		return &Download{Closer: stream, receive: func() ([]byte, error) {
			response, err := stream.Receive()
			return response.GetData(), err
		}}, err
	})
}

// ConfirmBackup tells the server how far a continuous backup has got.
func (c *Client) ConfirmBackup(ctx context.Context, request *boardlogv1.ConfirmBackupRequest) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := c.backups.ConfirmBackup(ctx, request)
	return err
}

// downloadUnlessSilent starts a download that fails if the server stays silent, as a machine that has lost power does.
func downloadUnlessSilent(ctx context.Context, start func(context.Context) (*Download, error)) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	silent := time.AfterFunc(backupSilence, cancel)
	defer silent.Stop()
	inner, err := start(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	return &Download{Closer: cancelling{inner, cancel}, receive: func() ([]byte, error) {
		silent.Reset(backupSilence)
		defer silent.Stop()
		return inner.receive()
	}}, nil
}

// cancelling is a Closer that also ends a context.
type cancelling struct {
	stream io.Closer
	cancel context.CancelFunc
}

func (c cancelling) Close() error {
	defer c.cancel()
	return c.stream.Close()
}

// Download is a file that is being received from the server.
type Download struct {
	io.Closer
	// Losses lists the data losses that the server has reported so far, and has allowed in this backup.
	Losses []string

	receive func() ([]byte, error)
	unread  []byte
	err     error
}

func (d *Download) Read(into []byte) (int, error) {
	for len(d.unread) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		d.unread, d.err = d.receive()
		if errors.Is(d.err, io.EOF) {
			d.err = io.EOF // Callers of Read compare with ==, so io.EOF must not be wrapped.
		}
	}
	n := copy(into, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}
