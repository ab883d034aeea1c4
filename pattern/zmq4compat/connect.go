package zmq4compat

import (
	"errors"
	"fmt"
	"net"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A link is an endpoint that Skein has been told to connect to. It turns that
// endpoint's events into the outcome that Dial waits for.
type link struct {
	resolved chan struct{} // closed once err is the outcome
	err      error
	up       bool
	failures int
	redial   bool // the endpoint has been connected before, so a failure does not end the dialling
}

func newLink(redial bool) *link { return &link{resolved: make(chan struct{}), redial: redial} }

func (s *sock) Listen(endpoint string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.start(true); err != nil {
		return fmt.Errorf("listen %q: %w", endpoint, err)
	}
	bound, err := s.inner.Bind(complete(endpoint, "*"))
	if err == nil {
		s.addr = address(bound)
	}
	return err
}

// Addr returns the address of the last Listen, or nil.
func (s *sock) Addr() net.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addr
}

// Dial returns once the handshake has ended, the peer has refused, or the
// retries have run out.
func (s *sock) Dial(endpoint string) error {
	l, err := s.connect(complete(endpoint, "0.0.0.0"))
	if err == nil {
		select {
		case <-l.resolved:
			err = l.err
		case <-s.ctx.Done():
			err = s.ctx.Err()
		}
	}
	if err != nil {
		return fmt.Errorf("dial %q: %w", endpoint, err)
	}
	return nil
}

func (s *sock) connect(endpoint string) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.start(false); err != nil {
		return nil, err
	}
	// Events name an endpoint in its canonical form. Connect refuses a malformed one.
	if e, err := transport.ParseConnect(endpoint); err == nil {
		endpoint = e.String()
	}
	if l := s.links[endpoint]; l != nil {
		return l, nil
	}
	if s.typ == zmq4.Pair && len(s.inner.Stats().Peers) > 0 {
		return nil, errors.New("this PAIR socket has its one peer already")
	}
	if err := s.inner.Connect(endpoint); err != nil {
		return nil, err
	}
	s.links[endpoint] = newLink(false)
	return s.links[endpoint], nil
}

func (s *sock) onEvent(e socket.Event) {
	s.follow(e)
	if user := s.settings.base.OnEvent; user != nil {
		user(e)
	}
}

func (s *sock) follow(e socket.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Kind == socket.Disconnected {
		// This is done last, so that a Send after Recv's error finds the endpoint gone.
		defer s.noteLoss(e.Err)
	}
	s.everJoined = s.everJoined || e.Kind == socket.Connected

	endpoint := e.Peer.Endpoint
	l := s.links[endpoint]
	switch {
	case l == nil:
	case e.Kind == socket.Disconnected:
		if l.up {
			s.renew(endpoint, s.settings.reconnect || s.replacing.Swap(false))
		}
	case l.up:
	case e.Kind == socket.Connected:
		l.up = true
		close(l.resolved)
	case e.Kind == socket.DialFailed && (s.settings.maxRetries == -1 || l.failures < s.settings.maxRetries):
		l.failures++
	default:
		l.err = e.Err
		close(l.resolved)
		s.renew(endpoint, l.redial && !errors.Is(e.Err, socket.ErrRejected))
	}
}

// renew lets Skein go on dialling an endpoint that is down, or stops it.
func (s *sock) renew(endpoint string, redial bool) {
	if redial {
		s.links[endpoint] = newLink(true)
		return
	}
	delete(s.links, endpoint)
	_ = s.inner.Disconnect(endpoint) // it fails only if the dialling has stopped already
}
