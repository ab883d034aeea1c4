package amqp

import (
	"io"
	"math"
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
	mu       sync.Mutex
	writer   io.Writer
	failure  error // of a write
	finished bool
	// busy says that something has been written since the last heartbeat was due.
	busy      bool
	heartbeat *time.Timer
}

// write calls compose, and writes the frames that compose appends in one piece. No other write
// comes between the call and the writing. Compose is called even if nothing more can be
// written.
func (o *output) write(compose func([]byte) []byte) error {
	buffer := buffers.Get().(*[]byte)
	o.mu.Lock()
	defer o.mu.Unlock()
	frames := compose((*buffer)[:0])
	if o.broken() == nil && len(frames) > 0 {
		_, o.failure = o.writer.Write(frames)
		o.busy = true
	}
	if cap(frames) <= maxPooled {
		*buffer = frames
		buffers.Put(buffer)
	}
	return o.broken()
}

// send writes a method on channel 0.
func (o *output) send(m protocol.Method) error {
	return o.write(func(frames []byte) []byte { return protocol.AppendMethod(frames, 0, m) })
}

// finish writes a last method, unless last is nil, and refuses all later writes.
func (o *output) finish(last protocol.Method) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last != nil && o.failure == nil {
		_, o.failure = o.writer.Write(protocol.AppendMethod(nil, 0, last))
	}
	o.finished = true
	if o.heartbeat != nil {
		o.heartbeat.Stop()
	}
}

// failed returns the error of a write, if there has been one.
func (o *output) failed() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failure
}

// broken returns why nothing more may be written, or nil. The caller holds mu.
func (o *output) broken() error {
	if o.failure == nil && o.finished {
		return net.ErrClosed
	}
	return o.failure
}

// beat writes a heartbeat, unless something has been written since the last call or is
// being written now. It returns why nothing more may be written.
func (o *output) beat() error {
	if !o.mu.TryLock() {
		return nil
	}
	defer o.mu.Unlock()
	if o.broken() == nil && !o.busy {
		_, o.failure = o.writer.Write(protocol.AppendHeartbeat(nil))
	}
	o.busy = false
	return o.broken()
}

// beatEvery calls beat at an interval, until the output is broken.
func (o *output) beatEvery(interval time.Duration) {
	o.heartbeat = time.AfterFunc(math.MaxInt64, func() {
		if o.beat() == nil {
			o.heartbeat.Reset(interval)
		}
	})
	o.heartbeat.Reset(interval)
}
