package driver

// This file is all that the harness does for each message. It reads no clock,
// allocates nothing of its own and writes to no shared memory: a timer and a
// watchdog flip flags, which the loops only load.

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/bench/internal/payload"
	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/socket"
)

// A generator gives a row's messages until its time or count is up, then the marker.
type generator struct {
	src     payload.Source
	limit   uint64
	expired atomic.Bool
	timer   *time.Timer
}

// startGenerator starts the row's time. The caller must stop the generator.
func startGenerator(w workload.Workload) *generator {
	f := &generator{src: *payload.NewSource(w.Size), limit: uint64(w.Count)}
	f.timer = time.AfterFunc(w.Duration, func() { f.expired.Store(true) })
	return f
}

func (f *generator) stop() { f.timer.Stop() }

// next never begins with the marker, so there is always something to time.
func (f *generator) next() (msg []byte, end bool) {
	if n := f.src.Count(); (n == f.limit || f.expired.Load()) && n > 0 {
		return f.src.End(), true
	}
	return f.src.Next(), false
}

type sender interface {
	Send(ctx context.Context, frames ...[]byte) error
	SendMessage(ctx context.Context, m *codec.Message) error
}

// A producer sends the messages of a generator on a socket.
type producer struct {
	*generator
	sock     sender
	envelope bool
	// An argument list, or a new message, would escape through the interface.
	frames  [1][]byte
	message codec.Message
}

func startProducer(w workload.Workload, sock sender) *producer {
	return &producer{generator: startGenerator(w), sock: sock, envelope: w.Envelope}
}

// send sends one message, and reports whether it was the marker.
func (p *producer) send(ctx context.Context) (end bool, err error) {
	p.frames[0], end = p.next()
	if p.envelope {
		p.message = *wrap(p.frames[0])
		return end, p.sock.SendMessage(ctx, &p.message)
	}
	return end, p.sock.Send(ctx, p.frames[:]...)
}

func (p *producer) sendAll(ctx context.Context) error {
	for {
		if end, err := p.send(ctx); end || err != nil {
			return err
		}
	}
}

type receiver interface {
	RecvInto(ctx context.Context, msg *socket.Msg) error
	RecvMessageInto(ctx context.Context, m *codec.Message) error
}

// A consumer receives from a socket, and checks what arrives.
type consumer struct {
	checker
	sock     receiver
	envelope bool
	watchdog *watchdog
	msg      socket.Msg
	message  codec.Message
	_        [64]byte // keeps subscribers off each other's cache lines
}

func newConsumer(w workload.Workload, sock receiver, p *watchdog) *consumer {
	return &consumer{checker: newChecker(w), sock: sock, envelope: w.Envelope, watchdog: p}
}

// recv takes one message, and reports whether it was the marker.
func (in *consumer) recv(ctx context.Context) (end bool, err error) {
	in.watchdog.sawMessage()
	if in.envelope {
		if err := in.sock.RecvMessageInto(ctx, &in.message); err != nil {
			return false, err
		}
		return in.checkEnvelope(&in.message)
	}
	if err := in.sock.RecvInto(ctx, &in.msg); err != nil {
		return false, err
	}
	return in.checkFrames(in.msg.Frames)
}

// checker finds the payload in a message, and verifies it.
type checker struct{ payload.Checker }

func newChecker(w workload.Workload) checker { return checker{*payload.NewChecker(w.Size)} }

func (c *checker) checkFrames(frames [][]byte) (end bool, err error) {
	if len(frames) != 1 {
		return false, fmt.Errorf("message %d is corrupt: it has %d frames, not 1", c.Count(), len(frames))
	}
	return c.Check(frames[0])
}

func (c *checker) checkEnvelope(m *codec.Message) (end bool, err error) {
	body, err := m.Bytes()
	if err != nil {
		return false, fmt.Errorf("message %d is corrupt: %w", c.Count(), err)
	}
	return c.Check(body)
}

// wrap makes a new envelope for each message, as a program would.
func wrap(body []byte) *codec.Message {
	m := codec.Bytes(body)
	m.Destination = "topic:bench"
	return m
}

// A watchdog fails a row in which messages have stopped arriving.
type watchdog struct{ seen atomic.Bool }

func (p *watchdog) sawMessage() {
	if !p.seen.Load() {
		p.seen.Store(true)
	}
}

// watch returns an error once a whole period passes with no message, or nil when
// ctx ends. A lost marker or request would otherwise hang the row.
func (p *watchdog) watch(ctx context.Context, period time.Duration) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(period):
			if !p.seen.Swap(false) {
				return fmt.Errorf("nothing arrived for %v: a message or the connection was lost", period)
			}
		}
	}
}
