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

// feed gives a row's messages until its time or count is up, then the marker.
type feed struct {
	src     payload.Source
	limit   uint64
	expired atomic.Bool
	timer   *time.Timer
}

// startFeed starts the row's time. The caller must stop the feed.
func startFeed(w workload.Workload) *feed {
	f := &feed{src: *payload.NewSource(w.Size), limit: uint64(w.Count)}
	f.timer = time.AfterFunc(w.Duration, func() { f.expired.Store(true) })
	return f
}

func (f *feed) stop() { f.timer.Stop() }

// next never begins with the marker, so there is always something to time.
func (f *feed) next() (msg []byte, end bool) {
	if n := f.src.Count(); (n == f.limit || f.expired.Load()) && n > 0 {
		return f.src.End(), true
	}
	return f.src.Next(), false
}

type sender interface {
	Send(ctx context.Context, frames ...[]byte) error
	SendMessage(ctx context.Context, m *codec.Message) error
}

// outlet sends a feed on a socket.
type outlet struct {
	*feed
	sock     sender
	envelope bool
	// An argument list, or a new message, would escape through the interface.
	frames  [1][]byte
	message codec.Message
}

func startOutlet(w workload.Workload, sock sender) *outlet {
	return &outlet{feed: startFeed(w), sock: sock, envelope: w.Envelope}
}

// send sends one message, and reports whether it was the marker.
func (o *outlet) send(ctx context.Context) (end bool, err error) {
	o.frames[0], end = o.next()
	if o.envelope {
		o.message = *wrap(o.frames[0])
		return end, o.sock.SendMessage(ctx, &o.message)
	}
	return end, o.sock.Send(ctx, o.frames[:]...)
}

func (o *outlet) sendAll(ctx context.Context) error {
	for {
		if end, err := o.send(ctx); end || err != nil {
			return err
		}
	}
}

type receiver interface {
	RecvInto(ctx context.Context, msg *socket.Msg) error
	RecvMessageInto(ctx context.Context, m *codec.Message) error
}

// inlet receives from a socket, and checks what arrives.
type inlet struct {
	checker
	sock     receiver
	envelope bool
	pulse    *pulse
	msg      socket.Msg
	message  codec.Message
	_        [64]byte // keeps subscribers off each other's cache lines
}

func newInlet(w workload.Workload, sock receiver, p *pulse) *inlet {
	return &inlet{checker: newChecker(w), sock: sock, envelope: w.Envelope, pulse: p}
}

// recv takes one message, and reports whether it was the marker.
func (in *inlet) recv(ctx context.Context) (end bool, err error) {
	in.pulse.beat()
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

// pulse tells a watchdog that messages still arrive.
type pulse struct{ seen atomic.Bool }

func (p *pulse) beat() {
	if !p.seen.Load() {
		p.seen.Store(true)
	}
}

// watch returns an error once a whole period passes with no beat, or nil when
// ctx ends. A lost marker or request would otherwise hang the row.
func (p *pulse) watch(ctx context.Context, period time.Duration) error {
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
