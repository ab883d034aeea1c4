package amqp

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// maxPooled bounds the buffers that are kept for the next write.
const maxPooled = 1 << 20

// buffers are shared, so that an idle connection has none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// An output is the side of a connection that any goroutine may write to.
type output struct {
	mu     sync.Mutex
	stream io.Writer
	broken error // why nothing more may be written
	// busy says that something has been written since the last heartbeat was due.
	busy      bool
	heartbeat *time.Timer
}

// write writes the frames that compose appends, in one piece. No other write comes
// between the two. Compose is called even if nothing more can be written.
func (o *output) write(compose func([]byte) []byte) error {
	buffer := buffers.Get().(*[]byte)
	o.mu.Lock()
	defer o.mu.Unlock()
	frames := compose((*buffer)[:0])
	if o.broken == nil && len(frames) > 0 {
		_, o.broken = o.stream.Write(frames)
		o.busy = true
	}
	if cap(frames) <= maxPooled {
		*buffer = frames
		buffers.Put(buffer)
	}
	return o.broken
}

// send writes a method of the connection's own.
func (o *output) send(m protocol.Method) error {
	return o.write(func(frames []byte) []byte { return protocol.AppendMethod(frames, 0, m) })
}

// finish writes a last method, unless that is nil, and refuses all later writes.
func (o *output) finish(last protocol.Method) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last != nil && o.broken == nil {
		_, _ = o.stream.Write(protocol.AppendMethod(nil, 0, last)) // there is nobody left to tell
	}
	o.broken = net.ErrClosed
	if o.heartbeat != nil {
		o.heartbeat.Stop()
	}
}

// beatEvery has a heartbeat written after each interval in which nothing else was.
func (o *output) beatEvery(interval time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heartbeat = time.AfterFunc(interval, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.broken == nil && !o.busy {
			_, o.broken = o.stream.Write(protocol.AppendHeartbeat(nil))
		}
		o.busy = false
		if o.broken == nil {
			o.heartbeat.Reset(interval)
		}
	})
}
