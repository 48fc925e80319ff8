package services

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/boardlog/boardlog/internal/system/broadcast"
)

// LimitConnections returns a listener that leaves some of the process's file descriptors to the
// embedded log and to MongoDB's driver. At its limit, new connections wait until others have closed.
func LimitConnections(listener *net.TCPListener, logger *slog.Logger) net.Listener {
	return &limitedListener{
		TCPListener: listener, logger: logger, warnings: rate.Sometimes{Interval: time.Minute},
		closed: make(chan struct{}),
	}
}

// connectionLimit returns how many of a process's descriptors its connections may take.
func connectionLimit(descriptors int64) int64 {
	const forStores = 256
	return descriptors - min(forStores+descriptors/32, descriptors*2/3)
}

type limitedListener struct {
	*net.TCPListener
	logger   *slog.Logger
	warnings rate.Sometimes
	open     atomic.Int64
	freed    broadcast.Notifier
	closed   chan struct{}
	closing  sync.Once
}

// Accept reads the process's limit each time, since an operator may change it meanwhile.
func (l *limitedListener) Accept() (net.Conn, error) {
	for freed := l.freed.Next(); l.open.Load() >= connectionLimit(descriptorLimit()); freed = l.freed.Next() {
		l.warnings.Do(func() {
			l.logger.Warn("new connections must wait, because the rest of the open-file limit is kept for the stores; "+
				"raise `ulimit -n`", "connections", l.open.Load())
		})
		select {
		case <-freed:
		case <-time.After(time.Second):
		case <-l.closed:
			return nil, net.ErrClosed
		}
	}
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	l.open.Add(1)
	return &countedConn{TCPConn: conn, listener: l}, nil
}

func (l *limitedListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.TCPListener.Close()
}

// countedConn keeps the methods of a TCP connection, which net/http and vectored writes look for.
type countedConn struct {
	*net.TCPConn
	listener *limitedListener
	closed   atomic.Bool
}

func (c *countedConn) Close() error {
	err := c.TCPConn.Close()
	if !c.closed.Swap(true) {
		c.listener.open.Add(-1)
		c.listener.freed.Notify()
	}
	return err
}
