package jms

import (
	"net"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A listenerSession acts for one remote client of a STOMP or AMQP listener. It implements
// [session.Session], which documents its exported methods. A route or a consumer whose
// listenerSession is nil belongs to the node's own application.
type listenerSession struct {
	client *client
	remote *wire.Client

	// The client's lock guards the rest.
	closed bool

	routes     map[*route]struct{}
	lastRoute  chosenRoute
	blockers   map[*route]error
	unblocking broadcast

	consumers map[*Consumer]struct{} // all that are attached, including the cancelled
	getters   map[string]*Consumer   // by queue
	// unsettled has the deliveries by the numbers that the listener knows.
	unsettled  map[uint64]*Delivery
	lastNumber uint64

	temporaries map[string]struct{}
	ownsQueues  bool
}

func (cl *client) newListenerSession(cfg session.Config) session.Session {
	return &listenerSession{
		client: cl,
		remote: &wire.Client{User: cfg.User, Address: cfg.Address, AMQP: cfg.AMQP, Session: cl.id + "/" + strconv.FormatUint(cl.lastSession.Add(1), 36)},
		routes: map[*route]struct{}{}, blockers: map[*route]error{}, consumers: map[*Consumer]struct{}{},
		getters: map[string]*Consumer{}, unsettled: map[uint64]*Delivery{}, temporaries: map[string]struct{}{},
	}
}

func (s *listenerSession) speaksAMQP() bool { return s != nil && s.remote.AMQP }

// identityFor returns the remote client's identity for operations on c's link, or nil. Only the
// node's own home is given the identity. Any other home authorizes the operations as the node's.
func (s *listenerSession) identityFor(c *conn) *wire.Client {
	if s == nil || !c.link.Trusted {
		return nil
	}
	return s.remote
}

func (s *listenerSession) locked(f func() error) error {
	return s.client.locked(func() error {
		if s.closed {
			return net.ErrClosed
		}
		return f()
	})
}

func (s *listenerSession) Allow(action wire.Action, destination string) error {
	if _, name := wire.Split(destination); !strings.HasPrefix(name, wire.Reserved) {
		return s.client.access.authorize(Access{Action: Action(action), Destination: Destination(destination), User: s.remote.User, Address: s.remote.Address})
	}
	if _, temporary := wire.ParseTemporary(destination); temporary && action == wire.MaySend {
		return nil
	}
	return s.locked(func() error {
		if _, own := s.temporaries[destination]; !own {
			return wire.Denied.Errorf("%s: names that start with %s are the node's own, or another client's", destination, wire.Reserved)
		}
		return nil
	})
}

// clean returns a destination in canonical form, with an error unless the remote client may act on
// it.
func (s *listenerSession) clean(action wire.Action, destination string) (string, error) {
	destination, err := wire.Clean(destination)
	if err != nil {
		return "", err
	}
	return destination, s.Allow(action, destination)
}

func (s *listenerSession) Close() {
	cl := s.client
	var calls []*call
	_ = s.locked(func() error { // if the node has stopped, it has undone all this already
		s.closed = true
		s.abandonSends()
		clear(s.unsettled)
		for c := range s.consumers {
			calls = append(calls, c.detach()...)
			c.stateChanged()
		}
		for destination := range s.temporaries {
			calls = append(calls, cl.self.ask(wire.Op{Kind: wire.Delete, Destination: destination}))
		}
		if s.ownsQueues {
			calls = append(calls, s.leave())
		}
		return nil
	})
	waitBriefly(calls...)
}

// leave asks the node's own home to delete the session's queues. If that home is a replica set, the
// request is repeated for as long as the replica set takes to have a leader.
func (s *listenerSession) leave() *call {
	left := &call{done: make(chan struct{})}
	s.client.running.Go(func() {
		_, err := s.call(s.client.ctx, wire.Op{Kind: wire.Leave})
		left.end(err)
	})
	return left
}
