package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// pieceBytes is the size of the buffer through which a file is read and sent.
const pieceBytes = 1 << 20

// Destination is where an imported board goes. Empty fields mean the server's defaults.
type Destination struct{ BoardID, WorkspaceID, TimeZone string }

// ImportTrello makes a board from Trello's export. options holds the request's other fields.
func (c *Client) ImportTrello(
	ctx context.Context, file io.Reader, to Destination, options *boardlogv1.ImportTrelloRequest,
) (*boardlogv1.ImportTrelloResponse, error) {
	content, err := readWhole(file)
	if err != nil {
		return nil, err
	}
	request := proto.CloneOf(options)
	request.File, request.BoardId, request.WorkspaceId, request.TimeZone = content, to.BoardID, to.WorkspaceID, to.TimeZone
	return c.Import.ImportTrello(ctx, request)
}

// ReadTrello lists something in Trello's export, such as its people, without calling the server.
func ReadTrello[T any](file io.Reader, list func(text []byte) ([]T, error)) ([]T, error) {
	content, err := readWhole(file)
	if err != nil {
		return nil, err
	}
	text, err := importfile.Trello.Open(content)
	if err != nil {
		return nil, err
	}
	return list(text)
}

// ImportBoard creates a board from boardlog's own export. It sends the file as a compressed stream. If the
// server is too old for that, it sends the file uncompressed in one message.
func (c *Client) ImportBoard(ctx context.Context, file io.Reader, to Destination) (*boardlogv1.ImportBoardResponse, error) {
	// Check with an empty stream whether the server supports streamed imports. The file cannot be used for this
	// check, because it may be a pipe, which can be read only once.
	_, err := c.streamImport(ctx, func(importStream) error { return nil })
	if connect.CodeOf(err) == connect.CodeUnimplemented {
		return c.importInOneMessage(ctx, file, to)
	}
	if err != nil {
		return nil, err
	}
	return c.streamImport(ctx, func(stream importStream) error { return sendFile(stream, file, to) })
}

type importStream = boardlogv1connect.ImportServiceImportBoardStreamClientStream

func (c *Client) streamImport(ctx context.Context, send func(importStream) error) (*boardlogv1.ImportBoardResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Import.ImportBoardStream(ctx)
	if err != nil {
		return nil, err
	}
	// io.EOF from send means that the server has already responded. CloseAndReceive below returns that response.
	if err := send(stream); err != nil && !errors.Is(err, io.EOF) {
		cancel()
		// Close the stream too. If it is only cancelled, the request keeps waiting for the rest of its body.
		_, _ = stream.CloseAndReceive()
		return nil, err
	}
	response, err := stream.CloseAndReceive()
	return response.GetResult(), err
}

func sendFile(stream importStream, file io.Reader, to Destination) error {
	buffered := bufio.NewReader(file)
	found, err := importfile.CompressionOf(buffered)
	if err != nil {
		return err
	}
	err = stream.Send(&boardlogv1.ImportBoardStreamRequest{BoardId: to.BoardID, WorkspaceId: to.WorkspaceID, TimeZone: to.TimeZone})
	if err != nil {
		return err
	}
	added := importfile.Plain
	if found == importfile.Plain {
		added = importfile.Zstd
	}
	compressor, err := added.Writer(pieceWriter{stream})
	if err != nil {
		return err
	}
	// The compressor sends each 128 KiB block as soon as it is full, so the server keeps receiving data even if
	// the input is a slow pipe.
	piece := make([]byte, pieceBytes)
	if _, err := io.CopyBuffer(struct{ io.Writer }{compressor}, struct{ io.Reader }{buffered}, piece); err != nil {
		return err
	}
	return compressor.Close()
}

// pieceWriter sends each write as a message.
type pieceWriter struct{ stream importStream }

func (w pieceWriter) Write(data []byte) (int, error) {
	if err := w.stream.Send(&boardlogv1.ImportBoardStreamRequest{Data: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (c *Client) importInOneMessage(ctx context.Context, file io.Reader, to Destination) (*boardlogv1.ImportBoardResponse, error) {
	text, err := importfile.Decompress(file)
	if err != nil {
		return nil, err
	}
	content, err := readWhole(text)
	if err != nil {
		return nil, fmt.Errorf("the server is too old to take a streamed import: %w", err)
	}
	return c.Import.ImportBoard(ctx, &boardlogv1.ImportBoardRequest{
		File: content, BoardId: to.BoardID, WorkspaceId: to.WorkspaceID, TimeZone: to.TimeZone,
	})
}

func readWhole(file io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(file, int64(limits.ImportBytes.Max)+1))
	if len(content) > limits.ImportBytes.Max {
		return nil, limits.ImportBytes.Passed()
	}
	return content, err
}
