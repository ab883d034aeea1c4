package jms

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/transport"
)

var (
	errSimRefused = errors.New("connection refused")
	errSimReset   = errors.New("connection reset")
)

// A simNet joins the machines of a simulation, and behaves as TCP does: a path that is
// cut holds its bytes back, and delivers them in order once it is mended.
type simNet struct {
	mu        sync.Mutex // guards every host, listener and connection too
	random    *rand.Rand
	listeners map[string]*simListener // by machine
	conns     []*simConn              // the ends that are open
	cuts      map[simPath]int         // how many faults cut each path
	lag       map[string]time.Duration
	off       map[string]bool // the machines with no power, which do not even refuse
	changed   chan struct{}   // closed and replaced at each change
}

type simPath struct{ from, to string }

func newSimNet(random *rand.Rand) *simNet {
	return &simNet{
		random: random, listeners: map[string]*simListener{}, cuts: map[simPath]int{},
		lag: map[string]time.Duration{}, off: map[string]bool{}, changed: make(chan struct{}),
	}
}

// change makes a change, and has every call that waits look again.
func (n *simNet) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	close(n.changed)
	n.changed = make(chan struct{})
	for _, c := range n.conns {
		c.setAlarm()
	}
}

// cut cuts paths until mend is called.
func (n *simNet) cut(paths []simPath) (mend func()) {
	add := func(count int) {
		n.change(func() {
			for _, p := range paths {
				n.cuts[p] += count
			}
		})
	}
	add(1)
	return func() { add(-1) }
}

// pathsFrom returns the path from each of some machines to each of some others.
func pathsFrom(some, others []string) (paths []simPath) {
	for _, from := range some {
		for _, to := range others {
			paths = append(paths, simPath{from, to})
		}
	}
	return paths
}

func pathsBetween(some, others []string) []simPath {
	return append(pathsFrom(some, others), pathsFrom(others, some)...)
}

// spoil does something to both ends of about two in three of a machine's connections.
func (n *simNet) spoil(machine string, do func(*simConn)) {
	n.change(func() {
		for _, c := range n.conns {
			if c.host.machine == machine && n.random.IntN(3) > 0 {
				do(c)
				do(c.peer)
			}
		}
	})
}

// resetSilent resets the connections that would otherwise have to time out.
func (n *simNet) resetSilent() {
	n.change(func() {
		for _, c := range n.conns {
			c.reset = c.reset || c.silent || c.peer.host.dead
		}
	})
}

// A simHost is the transport of one process. Its address is the name of its machine.
type simHost struct {
	net          *simNet
	machine      string
	paused, dead bool
}

func (n *simNet) boot(machine string) *simHost {
	n.change(func() { n.off[machine] = false })
	return &simHost{net: n, machine: machine}
}

// die takes a process off the network. Its peers learn of that unless the power failed.
func (h *simHost) die(powerFailed bool) {
	n := h.net
	n.change(func() {
		h.dead, h.paused = true, false
		n.off[h.machine] = n.off[h.machine] || powerFailed
		for _, c := range n.conns {
			if c.host == h && !powerFailed {
				c.peer.receive(nil)
			}
		}
	})
}

func (h *simHost) IsLocal(context.Context, transport.Endpoint) bool { return true }

func (h *simHost) Listen(transport.Endpoint) (net.Listener, error) {
	l := &simListener{host: h, backlog: make(chan *simConn, 128), closed: make(chan struct{})}
	h.net.change(func() {
		if !h.dead {
			h.net.listeners[h.machine] = l
		}
	})
	return l, nil
}

func (h *simHost) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	n, to := h.net, e.Address
	for {
		n.mu.Lock()
		if !h.dead && !h.paused && !n.off[to] && n.cuts[simPath{h.machine, to}]+n.cuts[simPath{to, h.machine}] == 0 {
			defer n.mu.Unlock()
			return h.connect(n.listeners[to])
		}
		changed := n.changed
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (h *simHost) connect(l *simListener) (net.Conn, error) {
	if l == nil || l.host.dead || len(l.backlog) == cap(l.backlog) {
		return nil, errSimRefused
	}
	near, far := &simConn{host: h, alarm: time.NewTimer(time.Hour)}, &simConn{host: l.host, alarm: time.NewTimer(time.Hour)}
	near.peer, far.peer = far, near
	h.net.conns = append(h.net.conns, near, far)
	l.backlog <- far
	return near, nil
}

type simAddr string

func (simAddr) Network() string  { return "sim" }
func (a simAddr) String() string { return string(a) }

type simListener struct {
	host    *simHost
	backlog chan *simConn
	closed  chan struct{}
	once    sync.Once
}

func (l *simListener) Addr() net.Addr { return simAddr(l.host.machine) }

func (l *simListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.backlog:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *simListener) Close() error {
	n := l.host.net
	n.change(func() {
		if n.listeners[l.host.machine] == l {
			delete(n.listeners, l.host.machine)
		}
	})
	l.once.Do(func() { close(l.closed) })
	for {
		select {
		case c := <-l.backlog:
			_ = c.Close() // nobody else has it
		default:
			return nil
		}
	}
}

// A simConn is one end of a connection. A write never waits.
type simConn struct {
	host     *simHost
	peer     *simConn
	inbox    []simPacket
	deadline time.Time
	alarm    *time.Timer // rings when a Read has something to return

	closed, reset bool
	silent        bool // nothing more will arrive, not even the news of that
}

// A simPacket with no data is the end of its byte stream.
type simPacket struct {
	due  time.Time
	data []byte
}

func (c *simConn) receive(data []byte) {
	n := c.host.net
	delay := 100*time.Microsecond + time.Duration(n.random.Int64N(int64(time.Millisecond+n.lag[c.host.machine]+n.lag[c.peer.host.machine])))
	c.inbox = append(c.inbox, simPacket{time.Now().Add(delay), data})
	if len(c.inbox) == 1 {
		c.setAlarm()
	}
}

func (c *simConn) failure() error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.host.dead, c.reset && !c.host.paused:
		return errSimReset
	}
	return nil
}

// hasPacket reports whether a packet is on its way, with nothing to hold it back.
func (c *simConn) hasPacket() bool {
	from, to := c.peer.host, c.host
	return len(c.inbox) > 0 && !c.silent && !from.paused && !to.paused && to.net.cuts[simPath{from.machine, to.machine}] == 0
}

func (c *simConn) setAlarm() {
	at := c.deadline
	if c.failure() != nil {
		at = time.Now()
	} else if c.hasPacket() && (at.IsZero() || c.inbox[0].due.Before(at)) {
		at = c.inbox[0].due
	}
	if at.IsZero() {
		c.alarm.Stop()
	} else {
		c.alarm.Reset(time.Until(at))
	}
}

func (c *simConn) Read(p []byte) (int, error) {
	mu := &c.host.net.mu
	mu.Lock()
	defer mu.Unlock()
	for {
		now := time.Now()
		switch err := c.failure(); {
		case err != nil:
			return 0, err
		case !c.deadline.IsZero() && !now.Before(c.deadline):
			return 0, os.ErrDeadlineExceeded
		case c.hasPacket() && !now.Before(c.inbox[0].due):
			return c.take(p)
		}
		c.setAlarm()
		mu.Unlock()
		<-c.alarm.C
		mu.Lock()
	}
}

func (c *simConn) take(p []byte) (int, error) {
	first := &c.inbox[0]
	if first.data == nil {
		return 0, io.EOF
	}
	n := copy(p, first.data)
	first.data = first.data[n:]
	if len(first.data) == 0 {
		c.inbox = slices.Delete(c.inbox, 0, 1)
	}
	return n, nil
}

func (c *simConn) Write(p []byte) (int, error) {
	n := c.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	switch err := c.failure(); {
	case err != nil:
		return 0, err
	case len(p) == 0, n.off[c.peer.host.machine]:
	case c.peer.host.dead:
		c.receive(nil) // its machine runs again, and knows no such connection
	default:
		c.peer.receive(slices.Clone(p))
	}
	return len(p), nil
}

func (c *simConn) CloseWrite() error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	if err := c.failure(); err != nil {
		return err
	}
	c.peer.receive(nil)
	return nil
}

func (c *simConn) Close() error {
	_ = c.CloseWrite() // an end that has failed tells its peer nothing
	n := c.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	c.closed = true
	c.setAlarm()
	n.conns = slices.DeleteFunc(n.conns, func(open *simConn) bool { return open == c })
	return nil
}

func (c *simConn) SetReadDeadline(t time.Time) error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	c.deadline = t
	c.setAlarm()
	return nil
}

func (c *simConn) SetDeadline(t time.Time) error  { return c.SetReadDeadline(t) }
func (*simConn) SetWriteDeadline(time.Time) error { return nil }
func (c *simConn) LocalAddr() net.Addr            { return simAddr(c.host.machine) }
func (c *simConn) RemoteAddr() net.Addr           { return simAddr(c.peer.host.machine) }
