// Package relay joins a source that pushes pieces of files to a function that reads each file as a stream.
package relay

import (
	"errors"
	"io"

	"github.com/boardlog/boardlog/internal/system/fault"
)

// Relay takes the pieces of one file after another. It is not safe for concurrent use. Call Abort when done.
type Relay struct {
	// Read is called once for each file, on another goroutine. It must read to the end, or fail.
	Read func(name string, content io.Reader) error

	name   string
	pieces *io.PipeWriter
	result chan error
}

var errAborted = errors.New("the file was cut off")

// Write passes on the next piece. A new name ends the previous file. It returns any error from Read.
func (r *Relay) Write(name string, piece []byte) error {
	if r.pieces == nil || name != r.name {
		if err := r.Finish(); err != nil {
			return err
		}
		r.start(name)
	}
	if _, err := r.pieces.Write(piece); err != nil {
		if failure := r.end(err); failure != nil {
			return failure
		}
		return err
	}
	return nil
}

func (r *Relay) start(name string) {
	content, pieces := io.Pipe()
	result := make(chan error, 1)
	r.name, r.pieces, r.result = name, pieces, result
	go func() {
		defer content.Close()
		result <- fault.Catch(func() error { return r.Read(name, content) })
	}()
}

// Finish ends the last file, and waits for Read.
func (r *Relay) Finish() error { return r.end(nil) }

// Abort makes the reading of an unfinished file fail, and waits for Read. After Finish, it does nothing.
func (r *Relay) Abort() { _ = r.end(errAborted) }

func (r *Relay) end(cause error) error {
	if r.pieces == nil {
		return nil
	}
	r.pieces.CloseWithError(cause)
	r.pieces = nil
	return <-r.result
}
