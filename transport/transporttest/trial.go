package transporttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/transport"
)

// A reporter is a *testing.T, or a stand-in when a check is itself under test.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Skip(args ...any)
	Output() io.Writer
	Cleanup(func())
	Context() context.Context
}

// A trial is one run of one check. Only the check's own goroutine calls must, and the
// methods that use it.
type trial struct {
	reporter
	transport   transport.Transport
	bind        transport.Endpoint
	stepTimeout time.Duration
}

// must ends the check, and states the rule, if step fails or hangs. Every call into the
// transport is within a step, since any may hang.
func (t *trial) must(rule string, step func() error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- step() }()
	select {
	case err := <-result:
		if err != nil {
			t.Fatalf("%s: %v", rule, err)
		}
	case <-time.After(t.stepTimeout):
		t.Fatalf("%s: still waiting after %v", rule, t.stepTimeout)
	}
}

// closeAtEnd closes c when the check ends. The check may have closed it already.
func (t *trial) closeAtEnd(c io.Closer) {
	t.Cleanup(func() {
		t.must("Close must not block", func() error {
			_ = c.Close()
			return nil
		})
	})
}

// A listener knows the endpoint that reaches it.
type listener struct {
	net.Listener
	at transport.Endpoint
}

func (t *trial) listen() listener {
	t.Helper()
	return t.listenWith("Listen must bind " + t.bind.String())
}

// listenWith is listen with a rule to state if Listen fails.
func (t *trial) listenWith(rule string) (l listener) {
	t.Helper()
	t.must(rule, func() (err error) {
		l.Listener, err = duplex.CheckListen(t.transport.Listen(t.bind))
		return err
	})
	t.closeAtEnd(l)
	bound := t.bind.Scheme + "://" + l.Addr().String()
	t.must(fmt.Sprintf("the listener's Addr must make an endpoint that Connect takes, and %q is none", bound), func() (err error) {
		l.at, err = transport.ParseConnect(bound)
		return err
	})
	return l
}

// dial and accept adapt the connection as a socket does, so that the checks see what a
// socket would.
func (t *trial) dial(ctx context.Context, e transport.Endpoint) (duplex.Conn, error) {
	return adapt(duplex.CheckDial(t.transport.Dial(ctx, e)))
}

func (l listener) accept() (duplex.Conn, error) { return adapt(l.Accept()) }

func adapt(c net.Conn, err error) (duplex.Conn, error) {
	if err != nil {
		return nil, err
	}
	return duplex.Adapt(c), nil
}

// connect returns the ends of a connection to l that is ready for frames.
func (t *trial) connect(l listener) (dialled, accepted duplex.Conn) {
	t.Helper()
	return t.connectWith(l, streamRule, func() (duplex.Conn, error) { return t.dial(t.Context(), l.at) })
}

// connectWith is connect with a dial of the caller's, and a rule to state if the
// connection then carries nothing.
func (t *trial) connectWith(l listener, rule string, dial func() (duplex.Conn, error)) (dialled, accepted duplex.Conn) {
	t.Helper()
	// As between sockets, neither end waits for the other: a Dial may last until the
	// accepted connection is read, or an Accept until the dialled one is written.
	var answer func() error
	accepting := start(func() (err error) {
		if accepted, err = l.accept(); err == nil {
			answer = start(func() error { return greet(accepted) })
		}
		return err
	})
	t.must("Dial must reach the listener by the String of its Addr, at "+l.at.String(), func() (err error) {
		dialled, err = dial()
		return err
	})
	t.closeAtEnd(dialled)
	greeting := start(func() error { return greet(dialled) })
	t.must("Accept must return the connection that Dial has made", accepting)
	t.closeAtEnd(accepted)
	t.must(rule, func() error { return together(greeting, answer) })
	return dialled, accepted
}

// fromEachEndOf calls run twice, each time with a new connection to l. The first time a is
// the dialled end, and the second time a is the accepted end.
func (t *trial) fromEachEndOf(l listener, run func(t *trial, a, b duplex.Conn)) {
	dialled, accepted := t.connect(l)
	run(t, dialled, accepted)
	dialled, accepted = t.connect(l)
	run(t, accepted, dialled)
}

// fromEachEnd makes a check of fromEachEndOf.
func fromEachEnd(run func(t *trial, a, b duplex.Conn)) func(*trial) {
	return func(t *trial) { t.fromEachEndOf(t.listen(), run) }
}

// start runs f in the background, and returns a way to wait for its result.
func start(f func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return sync.OnceValue(func() error { return <-result })
}

// startBlocked is start for a call that should block, and gives it time to get that far.
func startBlocked(f func() error) (wait func() error) {
	defer pause()
	return start(f)
}

// pause lets other goroutines act where no event shows that they have. A sound transport
// passes however short it is.
func pause() { time.Sleep(10 * time.Millisecond) }

// together runs the steps at once. It returns at the first error, since the other steps
// may then never end.
func together(steps ...func() error) error {
	results := make(chan error, len(steps))
	for _, step := range steps {
		go func() { results <- step() }()
	}
	for range steps {
		if err := <-results; err != nil {
			return err
		}
	}
	return nil
}

// fails turns a step that should fail into one that should succeed.
func fails(step func() error) func() error {
	return func() error {
		if step() == nil {
			return errors.New("it returned no error")
		}
		return nil
	}
}

// failsWith is fails for a step whose error should match want.
func failsWith(want error, step func() error) func() error {
	return func() error {
		if err := step(); !errors.Is(err, want) {
			return fmt.Errorf("its error was %#q", fmt.Sprint(err))
		}
		return nil
	}
}
