package main

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// noteInterval is the least time between two notes of the same problem.
const noteInterval = 10 * time.Second

// A monitor tells the user about a socket's failed and lost connections, without flooding
// the terminal.
type monitor struct {
	note func(format string, args ...any)
	fail func(error)
	// dialled is the number of endpoints that the socket dials. If all of them refuse it,
	// it can never have a peer. dialled is zero for a socket that binds, since other peers
	// may yet come.
	dialled int

	mu       sync.Mutex
	open     int
	refusals map[string]bool // by endpoint
	problems map[problem]noteHistory
}

// A problem identifies the events that count as the same. It holds nothing that a peer can
// vary, so there are few problems.
type problem struct {
	kind     socket.EventKind
	endpoint string
	class    int
}

// A noteHistory says when a problem was last printed, and how many times it has occurred
// since.
type noteHistory struct {
	told   time.Time
	untold int
}

var errorClasses = []error{security.ErrWrongServerKey, socket.ErrLimit, socket.ErrProtocol, socket.ErrIncompatible, socket.ErrRejected, socket.ErrTimeout}

// newMonitor returns a monitor that calls fail if the socket is refused at every one of its
// endpoints.
func newMonitor(std *streams, endpoints endpointFlags, fail func(error)) *monitor {
	m := &monitor{note: std.note, fail: fail, refusals: map[string]bool{}, problems: map[problem]noteHistory{}}
	if len(endpoints.Bind) == 0 {
		m.dialled = len(endpoints.dialled())
	}
	return m
}

func (m *monitor) connections() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

func (m *monitor) observe(e socket.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e.Kind {
	case socket.Connected:
		m.open++
		delete(m.refusals, e.Peer.Endpoint)
		return
	case socket.Disconnected:
		m.open--
		if errors.Is(e.Err, io.EOF) {
			return
		}
	case socket.Refused:
		// A client that has tried the wrong server key may have others.
		final := errors.Is(e.Err, socket.ErrRejected) && !errors.Is(e.Err, security.ErrWrongServerKey)
		if m.dialled > 0 && (final || errors.Is(e.Err, socket.ErrIncompatible)) {
			m.refusals[e.Peer.Endpoint] = true
			if len(m.refusals) >= m.dialled && m.open == 0 {
				m.fail(errors.New(e.String()))
				return
			}
		}
	}
	if !errors.Is(e.Err, net.ErrClosed) {
		m.tell(e)
	}
}

func (m *monitor) tell(e socket.Event) {
	class := slices.IndexFunc(errorClasses, func(class error) bool { return errors.Is(e.Err, class) })
	key := problem{e.Kind, e.Peer.Endpoint, class}
	last, seen := m.problems[key]
	switch {
	case seen && time.Since(last.told) < noteInterval:
		m.problems[key] = noteHistory{last.told, last.untold + 1}
		return
	case last.untold > 0:
		m.note("%s (and %d more like it)", e, last.untold)
	case e.Kind == socket.DialFailed:
		m.note("%s (still trying)", e)
	default:
		m.note("%s", e)
	}
	m.problems[key] = noteHistory{told: time.Now()}
}
