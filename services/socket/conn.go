package socket

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"sync"

	"github.com/boardlog/boardlog/internal/server/admission"
)

// leanUpgrade hands a connection over without net/http's buffers, which would be most of the
// memory of an idle socket.
type leanUpgrade struct {
	http.ResponseWriter
	out *gatherer
}

func (u leanUpgrade) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	const readBytes, writeBytes = 256, 16
	conn, buffers, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.out.conn = conn
	reader := buffers.Reader
	if reader.Buffered() == 0 {
		reader = bufio.NewReaderSize(conn, readBytes)
	}
	return conn, bufio.NewReadWriter(reader, bufio.NewWriterSize(u.out, writeBytes)), nil
}

var frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// gatherer joins the pieces of a message in a pooled buffer, and sends them with one system call.
type gatherer struct {
	conn net.Conn
	// progressed is called after each part of a large write has been sent.
	progressed func()

	mu       sync.Mutex
	gathered *bytes.Buffer
}

// gather calls write, collects the bytes that it writes to the connection, and then sends them. It must not be
// called concurrently.
func (g *gatherer) gather(write func() error) error {
	buffer, _ := frameBuffers.Get().(*bytes.Buffer)
	defer frameBuffers.Put(buffer)
	buffer.Reset()
	g.mu.Lock()
	g.gathered = buffer
	g.mu.Unlock()
	err := write()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gathered = nil
	if err == nil {
		_, err = g.conn.Write(buffer.Bytes())
	}
	return err
}

func (g *gatherer) Write(piece []byte) (written int, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gathered != nil {
		return g.gathered.Write(piece)
	}
	for {
		n, err := g.conn.Write(piece[written:min(written+admission.Stride, len(piece))])
		written += n
		if err != nil || written == len(piece) {
			return written, err
		}
		g.progressed()
	}
}
