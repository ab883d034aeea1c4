package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/skeinmq/skein/internal/grace"
)

// gracePeriod is how long a command may take to flush after Ctrl-C.
const gracePeriod = 2 * time.Second

var errInterrupted = errors.New("interrupted")

// withGrace returns a context that ends gracePeriod after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return grace.Context(ctx, gracePeriod, errInterrupted)
}

// lossError counts the messages that a command took and did not pass on.
// Unlike other errors, it is printed after Ctrl-C too.
type lossError struct {
	count uint64
	fate  string // such as "not written"
	cause error
}

func (e *lossError) Error() string {
	return fmt.Sprintf("%s %s: %v", plural(e.count, "message"), e.fate, e.cause)
}

func (e *lossError) Unwrap() error { return e.cause }

// stopError is a failure to stop cleanly. It is reported as a failure even after Ctrl-C.
type stopError struct{ error }

func plural(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// interruptibleReader stops waiting for its source when ctx ends. No portable
// call ends a read of standard input, so that read is left to the process's
// exit, with a buffer of its own.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
	buf    [ioBufferSize]byte
}

func (r *interruptibleReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, errInterrupted
	}
	buf := r.buf[:min(len(p), len(r.buf))]
	n, err := interruptibly(r.ctx, func() (int, error) { return r.source.Read(buf) })
	if err != nil && errors.Is(err, r.ctx.Err()) {
		err = errInterrupted
	}
	return copy(p, buf[:n]), err
}

// An interruptibleWriter stops waiting for a reader that has stalled, when ctx ends. The write
// may then go on, so its caller must not use the bytes again.
type interruptibleWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptibleWriter) Write(p []byte) (int, error) {
	return interruptibly(w.ctx, func() (int, error) { return w.to.Write(p) })
}

// interruptibly waits for a call that no context ends. If ctx ends first, the call is left
// to the process's exit.
func interruptibly[T any](ctx context.Context, call func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// poll calls done at each interval until done returns true. It is for conditions that show
// only in a socket's Stats.
func poll(ctx context.Context, interval time.Duration, done func() bool) error {
	for !done() {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
