package duplex

import (
	"bytes"
	"cmp"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedWrites is more than any handshake makes before it reads.
	maxQueuedWrites = 16
	// refusalTime is how long the peer of a failed handshake has to read why.
	refusalTime = 100 * time.Millisecond
)

// Handshake calls shake. Until shake returns, writes to c are queued, and do not wait for
// the peer to read. In the handshakes of ZMTP and TLS both sides write at the same time,
// which would deadlock on a connection that has no buffer, such as a net.Pipe.
//
// If Handshake succeeds, everything has been written. Otherwise c is of no more use.
func Handshake(c Conn, shake func() error) error {
	user, ok := find[*userConn](c)
	if !ok {
		return shake() // the kernel has a buffer, and so has inproc
	}
	flush := user.queueWrites()
	err := shake()
	if err != nil {
		giveUp := time.AfterFunc(refusalTime, func() { _ = user.SetWriteDeadline(time.Unix(1, 0)) })
		defer giveUp.Stop()
	}
	return cmp.Or(err, flush())
}

// A userConn is a connection of the user's, which may have no buffer.
type userConn struct {
	Adapted
	Conn

	queueing atomic.Bool
	mu       sync.Mutex // keeps a Write from overtaking the queue as it is flushed
	queue    chan []byte
}

func (c *userConn) NetConn() net.Conn { return c.Conn }

func (c *userConn) Write(p []byte) (int, error) {
	if c.queueing.Load() && c.enqueue(p) {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *userConn) enqueue(p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.queueing.Load() {
		return false
	}
	c.queue <- bytes.Clone(p)
	return true
}

// queueWrites makes Write hand its bytes to a goroutine. Calling flush ends that: flush
// waits for the goroutine, and returns the goroutine's first error.
func (c *userConn) queueWrites() (flush func() error) {
	c.queue = make(chan []byte, maxQueuedWrites)
	c.queueing.Store(true)
	done := make(chan error)
	go func() {
		var err error
		for p := range c.queue {
			if err == nil {
				_, err = c.Conn.Write(p)
			}
		}
		done <- err
	}()
	return func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer c.queueing.Store(false)
		close(c.queue)
		return <-done
	}
}
