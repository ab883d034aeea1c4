package transporttest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/transport"
)

// A fault is a broken transport, the check that must find it, and part of what that
// check must say.
type fault struct {
	name, check, want string
	transport         transport.Transport
}

var inproc transport.Inproc

// inMemoryFaults are over inproc. On a fake clock, a hang takes no time to show.
func inMemoryFaults() []fault {
	return []fault{
		{"Listen returns nothing", "Addr can be dialled", "no listener and no error",
			assembled{listen: func(transport.Endpoint) (net.Listener, error) { return nil, nil }}},
		{"Dial returns nothing", "Addr can be dialled", "no connection and no error",
			withDial(func(context.Context, transport.Endpoint) (net.Conn, error) { return nil, nil })},
		{"Addr is not the bound one", "Addr can be dialled", "by the String of its Addr, at own://*",
			withListeners(inproc, func(l net.Listener) net.Listener { return hooked{Listener: l, addr: name("*")} })},
		{"no deadlines", "Addr can be dialled", "a socket needs deadlines",
			withFlaw(func(c *flawed) { c.setDeadline = func(time.Time) error { return errors.ErrUnsupported } })},
		{"Write waits for a flush", "Addr can be dialled", "with no flush: still waiting after 30s",
			withFlaw(func(c *flawed) { c.write = bufio.NewWriter(c.Conn).Write })},
		{"Accept has an error of its own", "Close ends Accept", "wraps net.ErrClosed: its error was `stopped`",
			withListeners(inproc, func(l net.Listener) net.Listener {
				return hooked{Listener: l, accepted: func(net.Conn, error) (net.Conn, error) { return nil, errors.New("stopped") }}
			})},
		{"Close takes the connections along", "Close spares accepted connections", "must outlive their listener",
			withListeners(inproc, func(l net.Listener) net.Listener {
				var last net.Conn
				return hooked{Listener: l, closed: func() { _ = last.Close() }, accepted: func(c net.Conn, err error) (net.Conn, error) {
					last = c
					return c, err
				}}
			})},
		{"an endpoint binds once", "Close frees the endpoint", "so that a server can restart", bindsOnce()},
		{"the context closes the connection", "the context bounds only Dial", "must outlive the context",
			withDial(func(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
				c, err := inproc.Dial(ctx, e)
				context.AfterFunc(ctx, func() { _ = c.Close() })
				return c, err
			})},
		{"Dial ignores its context", "a cancelled Dial fails", "it returned no error",
			withDial(func(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
				return inproc.Dial(context.WithoutCancel(ctx), e)
			})},
		{"Dial outlasts its context", "a Dial to nowhere fails", "when its context ends: still waiting",
			withDial(func(ctx context.Context, _ transport.Endpoint) (net.Conn, error) {
				time.Sleep(2 * stepTimeout)
				return nil, ctx.Err()
			})},
		{"one connection at a time", "many connections stay apart", "a connection of their own: busy", dialsOnce()},
		{"a large Write changes a byte", "large data goes both ways at once", "differ from those written", changesAByte()},
		{"a large Write is cut short", "large data goes both ways at once", "returned 65536, and no error",
			withFlaw(func(c *flawed) {
				c.write = func(p []byte) (int, error) { return c.Conn.Write(p[:min(len(p), 64<<10)]) }
			})},
		{"the end of input is not io.EOF", "what was written before Close arrives", "must return io.EOF", hidesEOF()},
		{"Close is put off", "Close interrupts Read", "blocked Read fail: still waiting",
			withFlaw(func(c *flawed) { c.close = c.closeLate })},
		{"Close is put off", "Close interrupts Write", "Close must make a blocked Write fail: still waiting",
			withFlaw(func(c *flawed) { c.close = c.closeLate })},
		{"Close is put off", "the peer's Close interrupts Write", "once the peer has closed the connection: still waiting",
			withFlaw(func(c *flawed) { c.close = c.closeLate })},
		{"SetDeadline leaves out Read", "a deadline interrupts Read", "SetDeadline must interrupt a Read",
			withFlaw(func(c *flawed) { c.setDeadline = c.SetWriteDeadline })},
		{"SetDeadline leaves out Write", "a deadline interrupts Write", "SetDeadline must interrupt a Write",
			withFlaw(func(c *flawed) { c.setDeadline = c.SetReadDeadline })},
		{"a failed Write counts nothing", "a deadline interrupts Write", "it returned 0, and the peer received",
			withFlaw(func(c *flawed) {
				c.write = func(p []byte) (int, error) {
					if _, err := c.Conn.Write(p); err != nil {
						return 0, err
					}
					return len(p), nil
				}
			})},
		{"CloseWrite does nothing", "CloseWrite ends one direction", "must return io.EOF: still waiting",
			withFlaw(func(c *flawed) { c.closeWrite = func() error { return nil } })},
		{"CloseWrite closes", "CloseWrite ends one direction", "must leave the other direction open",
			withFlaw(func(c *flawed) { c.closeWrite = c.Conn.Close })},
		{"CloseWrite closes", "CloseWrite follows the data", "must lose nothing",
			withFlaw(func(c *flawed) {
				c.closeWrite = c.Conn.Close
				c.read = func(p []byte) (int, error) {
					time.Sleep(time.Microsecond) // so that something is on its way
					return c.Conn.Read(p)
				}
			})},
		{"a large Write changes a byte", "sockets make round trips", "differs from the one that was sent", changesAByte()},
		{"a second Dial fails", "a socket reconnects", "with a new Dial: still waiting", dialsOnce()},
		{"CloseWrite does nothing", "Shutdown delivers everything", "see the peer close: still waiting",
			withFlaw(func(c *flawed) { c.closeWrite = func() error { return nil } })},
	}
}

// descriptorFaults embed *net.TCPConn where they should not.
var descriptorFaults = []fault{
	{"the bytes are scrambled", "SyscallConn carries the same bytes", "must not have that method",
		withConns(transport.TCP{}, func(c net.Conn) net.Conn { return scrambled{c.(*net.TCPConn)} })},
	{"a deadline ends the connection", "SyscallConn obeys deadlines", "must interrupt a Read of SyscallConn",
		withConns(transport.TCP{}, func(c net.Conn) net.Conn { return closesAtDeadline{c.(*net.TCPConn)} })},
}

func TestTheSuiteFindsEachFault(t *testing.T) {
	for _, f := range inMemoryFaults() {
		t.Run(f.check+"/"+f.name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				t.Cleanup(func() { time.Sleep(time.Hour) }) // for what the fault has put off
				assert.Contains(t, verdictOf(t, f, "*"), f.want)
			})
		})
	}
	for _, f := range descriptorFaults {
		t.Run(f.check+"/"+f.name, func(t *testing.T) {
			if runtime.GOOS == "windows" {
				t.Skip("sockets use no descriptor here")
			}
			assert.Contains(t, verdictOf(t, f, "127.0.0.1:*"), f.want)
		})
	}
}

func TestEveryCheckHasAFaultToFind(t *testing.T) {
	faults := append(inMemoryFaults(), descriptorFaults...)
	for _, c := range checks {
		assert.True(t, slices.ContainsFunc(faults, func(f fault) bool { return f.check == c.name }), c.name)
	}
}

func TestRunFailsTheCallersTest(t *testing.T) {
	const child = "SKEIN_RUN_BROKEN_TRANSPORT"
	if os.Getenv(child) != "" {
		t.Run("endpoint", func(t *testing.T) { Run(t, inproc, "own") })
		t.Run("nil", func(t *testing.T) { Run(t, nil, "own://*") })
		Run(t, inMemoryFaults()[0].transport, "own://*")
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(cmd.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	require.ErrorAs(t, err, new(*exec.ExitError))
	assert.Contains(t, string(out), `the endpoint "own": no scheme`)
	assert.Contains(t, string(out), "the transport is nil")
	assert.Contains(t, string(out), "--- FAIL: "+t.Name()+"/Addr_can_be_dialled")
	assert.Contains(t, string(out), "Listen must bind own://*: the transport's Listen returned no listener")
	assert.NotContains(t, string(out), "panic")
}

// verdictOf runs a fault's check, and returns its first failure.
func verdictOf(t *testing.T, f fault, address string) string {
	i := slices.IndexFunc(checks, func(c check) bool { return c.name == f.check })
	require.NotEqual(t, -1, i)
	v := &verdict{T: t}
	var running sync.WaitGroup
	running.Go(func() {
		checks[i].run(&trial{v, f.transport, transport.Endpoint{Scheme: "own", Address: address}, stepTimeout})
	})
	running.Wait()
	v.ended = true
	return v.failure
}

// A verdict notes how a check ends, in place of failing the test.
type verdict struct {
	*testing.T
	failure string
	ended   bool
}

func (*verdict) Output() io.Writer { return io.Discard }
func (*verdict) Skip(...any)       { runtime.Goexit() }

func (v *verdict) Fatalf(format string, args ...any) {
	if v.ended {
		v.T.Fatalf(format, args...)
	}
	v.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func withDial(dial dialFunc) transport.Transport { return assembled{inproc.Listen, dial} }

func bindsOnce() transport.Transport {
	var bound atomic.Bool
	return assembled{dial: inproc.Dial, listen: func(e transport.Endpoint) (net.Listener, error) {
		if bound.Swap(true) {
			return nil, errors.New("in use")
		}
		return inproc.Listen(e)
	}}
}

func dialsOnce() transport.Transport {
	var dialled atomic.Bool
	return withDial(func(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("busy")
		}
		return inproc.Dial(ctx, e)
	})
}

// A flawed connection has methods that a fault can replace.
type flawed struct {
	duplex.Conn
	read, write       func([]byte) (int, error)
	close, closeWrite func() error
	setDeadline       func(time.Time) error
}

func (c *flawed) Read(p []byte) (int, error)    { return c.read(p) }
func (c *flawed) Write(p []byte) (int, error)   { return c.write(p) }
func (c *flawed) Close() error                  { return c.close() }
func (c *flawed) CloseWrite() error             { return c.closeWrite() }
func (c *flawed) SetDeadline(t time.Time) error { return c.setDeadline(t) }

// closeLate closes the connection only after a check has given up.
func (c *flawed) closeLate() error {
	time.AfterFunc(2*stepTimeout, func() { _ = c.Conn.Close() })
	return nil
}

func withFlaw(spoil func(*flawed)) transport.Transport {
	return withConns(inproc, func(conn net.Conn) net.Conn {
		sound := conn.(duplex.Conn)
		c := &flawed{sound, sound.Read, sound.Write, sound.Close, sound.CloseWrite, sound.SetDeadline}
		spoil(c)
		return c
	})
}

func changesAByte() transport.Transport {
	return withFlaw(func(c *flawed) {
		c.write = func(p []byte) (int, error) {
			if len(p) > 5000 {
				p = slices.Clone(p)
				p[len(p)-1]++
			}
			return c.Conn.Write(p)
		}
	})
}

func hidesEOF() transport.Transport {
	return withFlaw(func(c *flawed) {
		c.read = func(p []byte) (int, error) {
			n, err := c.Conn.Read(p)
			if err != nil {
				return n, errors.New("gone")
			}
			return n, nil
		}
	})
}

// A scrambled connection has other bytes on the wire than in Read and Write.
type scrambled struct{ *net.TCPConn }

func (c scrambled) Write(p []byte) (int, error) { return c.TCPConn.Write(invert(slices.Clone(p))) }

func (c scrambled) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	invert(p[:n])
	return n, err
}

func invert(p []byte) []byte {
	for i := range p {
		p[i] = ^p[i]
	}
	return p
}

type closesAtDeadline struct{ *net.TCPConn }

func (c closesAtDeadline) SetReadDeadline(time.Time) error { return c.Close() }
