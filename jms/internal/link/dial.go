package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	shortestRedial  = 10 * time.Millisecond
	longestRedial   = 2 * time.Second
	greetingTimeout = 10 * time.Second
	// partGreetingTimeout is the shorter timeout of a dial to a wire.Part of a replica,
	// because a failover may be waiting for that dial.
	partGreetingTimeout = 3 * time.Second
)

// A Dial is the state of an endpoint that was given to Connect.
type Dial struct {
	// Endpoint is spelled as in the first Connect.
	Endpoint string
	// Node is the id of the node that last answered at the endpoint.
	Node string
	// Err is why the last attempt failed, if it did.
	Err error
	// Pending says that the first attempt has not ended, either at this endpoint or at the
	// leader that the node there has named.
	Pending bool
	// Leadership is the latest that the node has reported, if the node is a replica.
	Leadership *wire.Leadership
}

// A Reason says why an endpoint is dialled. The Manager dials an endpoint for as long as the
// endpoint has at least one Reason.
type Reason uint8

// The reasons: the program named the endpoint, or discovery found it.
const (
	Static Reason = 1 << iota
	Found
)

// A dial is one endpoint that the Manager keeps dialling. The Manager's mu guards the embedded
// Dial, reasons and leader.
type dial struct {
	Dial
	reasons Reason
	ctx     context.Context
	stop    context.CancelCauseFunc
	// hello is the greeting that each attempt opens with.
	hello wire.Greeting
	// leader is nil unless the node at Endpoint is a replica. It is then the dial to the home
	// of that replica set.
	leader *leaderDial
}

func (d *dial) state() Dial {
	state := d.Dial
	state.Pending = d.Pending || d.leader != nil && d.leader.Pending
	return state
}

// An attempt is one connection of a dial. Each attempt has a DEALER of its own, because a
// shared DEALER would carry what one connection left unwritten over to the next.
type attempt struct {
	ctx          context.Context
	end          context.CancelCauseFunc
	dealer       dealer
	registration *trust.Registration // only the DEALER's events use it
}

// Connect keeps a link to the node at endpoint, until Disconnect. While this node leads a
// replica set, the set's home keeps such a link too.
func (m *Manager) Connect(endpoint string, why Reason) error {
	endpoint = strings.TrimSpace(endpoint)
	m.dialling.Lock()
	defer m.dialling.Unlock()
	if err := m.connect(endpoint, why); err != nil {
		return err
	}
	if home := m.part(wire.HomePart); home != nil {
		_ = home.Connect(endpoint, why) // the home may be closing
	}
	return nil
}

func (m *Manager) connect(endpoint string, why Reason) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.dials[scheme.Canonical(endpoint)]; d != nil && !m.closed {
		d.reasons |= why
		return nil
	}
	hello := m.greeting
	if m.cfg.Part == wire.ReplicaPart {
		hello.To = wire.ReplicaPart
	}
	d, err := m.startDial(m.ctx, endpoint, hello)
	if err == nil {
		d.reasons, m.dials[scheme.Canonical(endpoint)] = why, d
	}
	return err
}

// startDial dials until ctx ends, or the dial is stopped. It is called with mu held.
func (m *Manager) startDial(ctx context.Context, endpoint string, hello wire.Greeting) (*dial, error) {
	if m.closed {
		return nil, net.ErrClosed
	}
	d := &dial{Dial: Dial{Endpoint: endpoint, Pending: true}, hello: hello}
	d.ctx, d.stop = context.WithCancelCause(ctx)
	first := m.newAttempt(d.ctx)
	if err := first.dealer.Connect(endpoint); err != nil {
		d.stop(err)
		return nil, errors.Join(err, first.dealer.Close())
	}
	m.running.Go(func() { m.redial(d.ctx, d, first) })
	return d, nil
}

// Disconnect undoes a Connect.
func (m *Manager) Disconnect(endpoint string, why Reason) error {
	endpoint = strings.TrimSpace(endpoint)
	m.dialling.Lock()
	defer m.dialling.Unlock()
	if home := m.part(wire.HomePart); home != nil {
		_ = home.Disconnect(endpoint, why) // the home has the same dials, and so the same error
	}
	if err := m.disconnect(endpoint, why); err != nil {
		return err
	}
	m.followAll() // a leader at that endpoint must now be reached by the other replicas' reports
	return nil
}

func (m *Manager) disconnect(endpoint string, why Reason) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.dials[scheme.Canonical(endpoint)]
	if d == nil || d.reasons&why == 0 {
		return fmt.Errorf("disconnect %q: not connected to it", endpoint)
	}
	d.reasons &^= why
	if d.reasons == 0 {
		d.stop(errGoodbye)
		delete(m.dials, scheme.Canonical(endpoint))
	}
	return nil
}

// Dial returns the state of one endpoint, which is zero if it is not dialled.
func (m *Manager) Dial(endpoint string) Dial {
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := m.dials[scheme.Canonical(endpoint)]; d != nil {
		return d.state()
	}
	return Dial{}
}

// Dials returns the endpoints being dialled, in order.
func (m *Manager) Dials() []Dial {
	m.mu.Lock()
	defer m.mu.Unlock()
	dials := make([]Dial, 0, len(m.dials))
	for _, d := range m.dials {
		dials = append(dials, d.state())
	}
	slices.SortFunc(dials, func(a, b Dial) int { return cmp.Compare(a.Endpoint, b.Endpoint) })
	return dials
}

// redial makes one attempt after another, with a growing pause between them, until ctx ends.
func (m *Manager) redial(ctx context.Context, d *dial, a *attempt) {
	shortest, longest := cmp.Or(m.cfg.Client.RedialMin, shortestRedial), cmp.Or(m.cfg.Client.RedialMax, longestRedial)
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		node, err := m.runAttempt(a, d)
		a.end(err)
		_ = a.dealer.Close() // the layers above send again what it held
		if errors.Is(err, errLinked) {
			err = nil
		}
		m.recordAttempt(d, node, err)
		m.awaitUnlinked(ctx, node)
		if time.Since(began) > longest {
			pause = shortest
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		}
		a = m.newAttempt(ctx)
		if err := a.dealer.Connect(d.Endpoint); err != nil {
			a.end(err)
		}
	}
}

// awaitUnlinked waits while there is a link to node, whichever side dialled that link.
func (m *Manager) awaitUnlinked(ctx context.Context, node string) {
	m.mu.Lock()
	l := m.links[node]
	m.mu.Unlock()
	if l != nil {
		select {
		case <-ctx.Done():
		case <-l.done:
		}
	}
}

// recordAttempt notes the outcome of an attempt in d, and logs a failure that differs from the
// last one.
func (m *Manager) recordAttempt(d *dial, node string, err error) {
	m.mu.Lock()
	isNewError := err != nil && (d.Err == nil || d.Err.Error() != err.Error()) && m.dials[scheme.Canonical(d.Endpoint)] == d && !m.closed
	if node != "" && node != d.Node {
		d.Leadership = nil
	}
	d.Node, d.Err, d.Pending = cmp.Or(node, d.Node), err, false
	l := m.links[node]
	m.mu.Unlock()
	if l != nil && !l.Dialled { // the node may have reported its leader before this dial knew the node's id
		m.follow(l)
	}
	if isNewError && !errors.Is(err, errGoodbye) {
		m.cfg.Logger.Warn("no link", "endpoint", d.Endpoint, "cause", err)
	}
	m.cfg.Tried()
}

// runAttempt greets the node at d, and then reads the link until the link ends. It returns the
// node's id, unless the node was refused.
func (m *Manager) runAttempt(a *attempt, d *dial) (node string, _ error) {
	write := transmit(a.dealer.Send)
	timeout := greetingTimeout
	if d.hello.To != "" {
		timeout = partGreetingTimeout
	}
	silence := time.AfterFunc(timeout, func() { a.end(errors.New("no greeting came: is a node listening there?")) })
	defer silence.Stop()
	if err := write(a.ctx, []wire.Op{{Kind: wire.Hello, Greeting: &d.hello}}); err != nil {
		return "", cmp.Or(context.Cause(a.ctx), err)
	}
	msg, err := a.dealer.Recv(a.ctx)
	if err != nil {
		return "", cmp.Or(context.Cause(a.ctx), err)
	}
	silence.Stop()
	if a.ctx.Err() != nil { // a reload may have ended the trust in this server
		return "", context.Cause(a.ctx)
	}

	hello, err := wire.Decode(msg.Frames)
	switch {
	case err != nil:
		return "", err
	case hello.Error != nil:
		return "", hello.Error
	case hello.Greeting == nil || !wire.ValidID(hello.Greeting.Node):
		return "", errNoHello
	case hello.Kind == wire.Bye:
		return hello.Greeting.Node, errLinked
	}
	l := &Link{Greeting: *hello.Greeting, Key: msg.Peer.Key, KeyText: keyText(msg.Peer.Key), Address: msg.Peer.Address, Endpoint: d.Endpoint, Dialled: true, Trusted: d.hello.Pass != "", write: write}
	if err := m.admit(a.ctx, l); errors.Is(err, errLinked) {
		return l.Node, err
	} else if err != nil {
		return "", err
	}
	m.recordAttempt(d, l.Node, nil)
	l.end(read(a.dealer, l))
	<-l.done
	return l.Node, context.Cause(l.ctx)
}

// read hands the operations that the DEALER receives to l, a batch at a time.
func read(from dealer, l *Link) error {
	var batch []wire.Op
	for {
		msg, err := from.Recv(l.ctx)
		if err != nil {
			return err
		}
		for size := 0; err == nil; msg, err = from.TryRecv() {
			op, err := wire.Decode(msg.Frames)
			if err != nil {
				return err
			}
			batch, size = append(batch, op), size+len(msg.Frames[0])+op.Size()
			if len(batch) == readBatch || size >= readBytes {
				break
			}
		}
		l.receive(batch)
		clear(batch)
		batch = batch[:0]
	}
}
