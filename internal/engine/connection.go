package engine

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
)

// A connection turns a transport's bytes into blocks of whole messages, and back. It
// knows nothing of queues, roles or the socket's lock. One goroutine at a time may read
// it, and one may write.
type connection struct {
	duplex.Conn
	framed zws.Conn // Conn again, if it is a WebSocket connection, or else nil
	raw    *rawConn // nil unless Conn allows direct I/O

	// The handshake sets these fields, and the read buffer's cipher.
	legacy bool   // the other side speaks ZMTP 3.0
	hello  string // the other side's hello property, if it sent one

	readBuffer

	batch   *block // taken for writing, and perhaps written in part
	sealed  *block // the encrypted form of batch, which is written in its place
	written int    // how many bytes of batch, or of sealed, have been written
}

func newConnection(conn duplex.Conn, cfg *socket.Config) *connection {
	c := &connection{Conn: conn, readBuffer: readBuffer{scanner: scanner{cfg: cfg}}}
	c.raw = newRawConn(conn, &c.readBuffer)
	c.framed, _ = conn.(zws.Conn)
	return c
}

// direct reports whether a caller may read and write the connection itself.
func (c *connection) direct() bool { return c.raw != nil }

// pingable reports whether the other side answers pings.
func (c *connection) pingable() bool { return !c.legacy || c.framed != nil }

// fill waits for bytes, and reads them into the read buffer. The caller must then call parse.
func (c *connection) fill() (n int, err error) {
	if c.raw != nil {
		return c.raw.read()
	}
	n, err = c.readFrom(c.Conn)
	if errors.Is(err, zws.ErrTooLarge) {
		err = fmt.Errorf("%w: MaxMessageSize: %w", socket.ErrLimit, err)
	}
	return n, err
}

// writeSome writes up to limit more bytes of the batch, and reports whether the whole batch
// has now been written. Unless mayWait is set, it writes only what the kernel takes at once.
func (c *connection) writeSome(limit int, mayWait bool) (n int, done bool, err error) {
	wire := c.wire()
	rest := wire[c.written:]
	rest = rest[:min(len(rest), limit)]
	if mayWait {
		n, err = c.Write(rest)
	} else {
		n = c.raw.tryWrite(rest)
	}
	c.written += n
	return n, c.written == len(wire), err
}

// wire returns the bytes to write for the batch. A batch is encrypted only now, for three
// reasons: queued messages can still go to another peer, peers can share them, and the frames
// are numbered in the order in which they are written.
func (c *connection) wire() []byte {
	plain := c.batch.bytes()
	if c.cipher == nil {
		return plain
	}
	if c.sealed == nil {
		c.sealed = newBlock(mechanism.SealedSize(plain))
		c.sealed.buf = c.cipher.Seal(c.sealed.buf, plain)
	}
	return c.sealed.buf
}

// batchMessages returns how many messages are being written.
func (c *connection) batchMessages() int {
	if c.batch == nil {
		return 0
	}
	return c.batch.msgs
}

// finishBatch counts a batch that has been written.
func (c *connection) finishBatch(count *socket.Flow) {
	b := c.takeBatch()
	if b.msgs > 0 {
		count.Delivered += uint64(b.msgs)
		count.DeliveredBytes += uint64(b.len())
	}
	b.release()
}

// abortBatch counts the written part of a batch whose write failed. It returns the messages of
// which no byte was written, or nil.
func (c *connection) abortBatch(count *socket.Flow) (unwritten *block) {
	written := c.written
	b := c.takeBatch()
	if c.cipher != nil {
		written = mechanism.PlainCount(b.bytes(), written)
	}
	for b.msgs > 0 && written > 0 {
		size := zmtp.MessageSize(b.bytes())
		if written >= size {
			count.Delivered++
			count.DeliveredBytes += uint64(size)
		} else {
			count.Dropped.Partial++
		}
		written -= size
		b.off += size
		b.msgs--
	}
	if b.msgs == 0 {
		b.release()
		return nil
	}
	return b
}

func (c *connection) takeBatch() *block {
	b := c.batch
	c.sealed.release()
	c.batch, c.sealed, c.written = nil, nil, 0
	return b
}
