package importer

import (
	"context"
	"errors"
	"io"

	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

type uploadStream = boardlogv1connect.ImportServiceImportBoardStreamServerStream

// upload reads a file from a stream's messages, starting with the second message.
type upload struct {
	stream uploadStream
	unread []byte
	err    error
}

func (u *upload) Read(into []byte) (int, error) {
	for len(u.unread) == 0 {
		if u.err != nil {
			return 0, u.err
		}
		u.unread, u.err = u.next()
	}
	n := copy(into, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

func (u *upload) next() ([]byte, error) {
	piece, err := u.stream.Receive()
	switch {
	case errors.Is(err, io.EOF):
		return nil, io.EOF // Don't wrap io.EOF: callers compare it with ==.
	case err != nil:
		return nil, err
	case piece.GetBoardId() != "" || piece.GetWorkspaceId() != "" || piece.GetTimeZone() != "":
		return nil, refusal.New(refusal.Invalid, "only the first message of an import may say where the board goes")
	}
	return piece.GetData(), nil
}

// progressReader reports what is read, and stops once the caller has gone.
type progressReader struct {
	ctx    context.Context
	from   io.Reader
	report func(ctx context.Context, bytes int)
}

func (r progressReader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(into)
	r.report(r.ctx, n)
	return n, err
}
