package backup

import (
	"context"
	"io"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/stored"
)

// Write lets a test act between the batches of a backup.
func Write(ctx context.Context, service Service, to io.Writer, afterBatch func() error) error {
	send := func(piece *boardlogv1.BackupResponse) error {
		_, err := to.Write(piece.GetData())
		return err
	}
	return service.write(ctx, &streamWriter{send: send}, new(boardlogv1.BackupRequest), afterBatch)
}

// Each lets a test read what a Point would restore, which is far quicker than restoring it.
func (p *Point) Each(ctx context.Context, take func(*stored.BackupEntry) error) error {
	return p.each(ctx, take)
}
