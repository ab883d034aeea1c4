package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
)

// inprocBacklog is how many connections may wait for Accept. Further dials wait.
const inprocBacklog = 128

// Inproc is the transport of inproc://name, which joins goroutines of one process. To bind,
// the name may be *, which picks an unused name. All Inproc values share the process's one
// set of names.
type Inproc struct{}

// names holds every name that is bound or waited for. Its mutex also guards
// each rendezvous and inprocListener.
var names = struct {
	sync.Mutex
	inUse map[string]*rendezvous
}{inUse: map[string]*rendezvous{}}

// A rendezvous is where the users of one name meet. Waiting is per name, so
// that one testing/synctest bubble never wakes a goroutine of another.
type rendezvous struct {
	name     string
	users    int             // the listener, and each Dial under way
	listener *inprocListener // nil while unbound
	changed  sync.Cond
}

// join counts one more user of a name, and leave one fewer. Their callers hold the mutex of
// names.
func join(name string) *rendezvous {
	r := names.inUse[name]
	if r == nil {
		r = &rendezvous{name: name}
		r.changed.L = &names
		names.inUse[name] = r
	}
	r.users++
	return r
}

func (r *rendezvous) leave() {
	r.users--
	if r.users == 0 {
		delete(names.inUse, r.name)
	}
}

func checkName(name string, use purpose) error {
	switch {
	case name == "":
		return errors.New("no name: write inproc://name")
	case name == wildcard && use == connecting:
		return errors.New("the name * is only for binding: write the name that the peer bound")
	}
	return nil
}

// IsLocal implements [Local]. It is always true.
func (Inproc) IsLocal(context.Context, Endpoint) bool { return true }

// Listen implements [Transport].
func (Inproc) Listen(e Endpoint) (net.Listener, error) {
	if err := checkName(e.Address, binding); err != nil {
		return nil, err
	}
	if e.Address == wildcard {
		e.Address = rand.Text()
	}
	names.Lock()
	defer names.Unlock()
	r := join(e.Address)
	if r.listener != nil {
		r.leave()
		return nil, fmt.Errorf("%w in this process: close the socket that holds the name, or choose another", errAddressInUse)
	}
	r.listener = &inprocListener{at: r}
	r.changed.Broadcast()
	return r.listener, nil
}

// Dial implements [Transport]. It waits until the name is bound.
func (Inproc) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	if err := cmp.Or(checkName(e.Address, connecting), ctx.Err()); err != nil {
		return nil, err
	}
	names.Lock()
	defer names.Unlock()
	r := join(e.Address)
	defer r.leave()
	stop := context.AfterFunc(ctx, func() {
		names.Lock()
		defer names.Unlock()
		r.changed.Broadcast()
	})
	defer stop()

	for r.listener == nil || len(r.listener.backlog) == inprocBacklog {
		switch err := ctx.Err(); {
		case err == nil:
			r.changed.Wait()
		case r.listener == nil:
			return nil, fmt.Errorf("nothing is bound to this name in this process: %w", err)
		default:
			return nil, fmt.Errorf("the listener is not accepting: %w", err)
		}
	}
	near, far := newPipe(pipeAddr(e.Address))
	r.listener.backlog = append(r.listener.backlog, far)
	r.changed.Broadcast()
	return near, nil
}

// An inprocListener is open while it is its rendezvous's listener.
type inprocListener struct {
	at      *rendezvous
	backlog []*pipeConn
}

func (l *inprocListener) Accept() (net.Conn, error) {
	names.Lock()
	defer names.Unlock()
	for len(l.backlog) == 0 {
		if l.at.listener != l {
			return nil, net.ErrClosed
		}
		l.at.changed.Wait()
	}
	c := l.backlog[0]
	l.backlog = slices.Delete(l.backlog, 0, 1)
	l.at.changed.Broadcast()
	return c, nil
}

func (l *inprocListener) Close() error {
	names.Lock()
	defer names.Unlock()
	if l.at.listener != l {
		return net.ErrClosed
	}
	for _, c := range l.backlog {
		_ = c.Close() // fails only when called twice
	}
	l.backlog = nil
	l.at.listener = nil
	l.at.changed.Broadcast()
	l.at.leave()
	return nil
}

func (l *inprocListener) Addr() net.Addr { return pipeAddr(l.at.name) }
