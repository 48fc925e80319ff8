package socket

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/services/replay"
)

const (
	jsonProtocol   = "boardlog.v1.json"
	binaryProtocol = "boardlog.v1.proto"
	// watchField is the number of SocketResponse.watch.
	watchField = 2
	// gatheredBytes is the largest message that is copied into one buffer before it is sent. Copying a larger
	// message would cost more than a second system call.
	gatheredBytes = 32 << 10
)

// wire reads and writes the messages of one WebSocket, in the format that it agreed on.
type wire struct {
	conn           *websocket.Conn
	out            *gatherer
	format         websocket.MessageType
	sendTimeout    time.Duration
	receiveTimeout time.Duration

	writing sync.Mutex
	// stuck disconnects a client that has stopped reading. Reusing one timer is cheaper than creating a context for
	// each message.
	stuck *time.Timer
}

// accept upgrades a request whose origin has been checked. If it fails, it has answered.
func (s *Server) accept(w http.ResponseWriter, r *http.Request) (*wire, error) {
	out := new(gatherer)
	conn, err := websocket.Accept(leanUpgrade{w, out}, r, &websocket.AcceptOptions{
		Subprotocols: []string{binaryProtocol, jsonProtocol}, InsecureSkipVerify: true,
	})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1) // incoming.Read has its own limit, and tells the client about it.
	wire := &wire{
		conn: conn, out: out, format: websocket.MessageText, sendTimeout: s.SendTimeout,
		receiveTimeout: s.ReceiveTimeout,
	}
	if conn.Subprotocol() == binaryProtocol {
		wire.format = websocket.MessageBinary
	}
	wire.stuck = time.AfterFunc(s.SendTimeout, func() { _ = conn.CloseNow() })
	wire.stuck.Stop()
	out.progressed = func() { wire.stuck.Reset(s.SendTimeout) }
	return wire, nil
}

func (w *wire) write(response *boardlogv1.SocketResponse) error {
	marshal := protojson.Marshal
	if w.format == websocket.MessageBinary {
		marshal = proto.Marshal
	}
	message, err := marshal(response)
	if err != nil {
		return err
	}
	return w.send(message)
}

// writeFrame writes a SocketResponse that wraps a frame, reusing the frame's already encoded events.
func (w *wire) writeFrame(frame *replay.Frame) (err error) {
	buffer, _ := frameBuffers.Get().(*bytes.Buffer)
	defer frameBuffers.Put(buffer)
	buffer.Reset()
	if w.format == websocket.MessageBinary {
		header := protowire.AppendTag(buffer.AvailableBuffer(), watchField, protowire.BytesType)
		buffer.Write(protowire.AppendVarint(header, uint64(frame.BinarySize())))
		err = frame.WriteBinary(buffer)
	} else {
		buffer.WriteString(`{"watch":`)
		err = frame.WriteJSON(buffer)
		buffer.WriteByte('}')
	}
	if err != nil {
		return err
	}
	return w.send(buffer.Bytes())
}

func (w *wire) send(message []byte) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	w.stuck.Reset(w.sendTimeout)
	defer w.stuck.Stop()
	write := func() error { return w.conn.Write(context.Background(), w.format, message) }
	var err error
	if len(message) <= gatheredBytes {
		err = w.out.gather(write)
	} else {
		err = write()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errHungUp, err)
	}
	return nil
}

// close says why, as far as the client is still listening, and closes the socket.
func (w *wire) close(refused *refusal.Error) {
	failure := refused.ToFailure()
	_ = w.write(&boardlogv1.SocketResponse{Kind: &boardlogv1.SocketResponse_Closing{Closing: failure}})
	_ = w.conn.Close(closeStatus(refused), failure.GetCode())
}
