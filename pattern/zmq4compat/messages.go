package zmq4compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/socket"
)

type sender interface {
	Send(ctx context.Context, frames ...[]byte) error
}

type trySender interface {
	TrySend(frames ...[]byte) error
}

type receiver interface {
	Recv(ctx context.Context) (socket.Msg, error)
	TryRecv() (socket.Msg, error)
	Readable() <-chan struct{}
}

// SendMulti is Send: in go-zeromq too they put the same bytes on the wire.
func (s *sock) SendMulti(msg zmq4.Msg) error { return s.Send(msg) }

func (s *sock) Send(msg zmq4.Msg) error {
	switch {
	case s.typ == zmq4.Pull:
		return errors.New("a PULL socket cannot send")
	case len(msg.Frames) == 0:
		return nil // zmq4.Proxy sends one of these for each error of Recv
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	}
	if topic, on, ok := subscription(msg.Frames); ok && subscribes(s.typ) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.subscribe(topic, on)
	}
	if s.typ == zmq4.Sub {
		return errors.New("a SUB socket sends only subscriptions: use an XSUB")
	}
	if s.typ == zmq4.Req && s.replyDue.Swap(true) {
		s.replacing.Store(true)
	}
	// Most sends need not wait, and so need no timer.
	select {
	case <-s.started:
		if try, ok := s.inner.(trySender); ok {
			err := try.TrySend(msg.Frames...)
			if !errors.Is(err, socket.ErrWouldBlock) && !errors.Is(err, socket.ErrUnknownPeer) {
				return s.explain(err)
			}
		}
	default:
		if publishes(s.typ) {
			return nil // nobody has subscribed
		}
	}
	err := s.sendWaiting(msg.Frames)
	if s.typ == zmq4.Router && s.settings.dropUnroutable && s.isUnroutable(err) {
		s.dropped.Add(1)
		if log := s.settings.base.Logger; log != nil {
			log.Debug("dropped a message for a peer that is not there", "identity", string(msg.Frames[0]))
		}
		return nil
	}
	return s.explain(err)
}

// isUnroutable reports whether a ROUTER's sendWaiting failed for want of the peer.
func (s *sock) isUnroutable(err error) bool {
	if errors.Is(err, context.DeadlineExceeded) {
		// The wait was for a first peer, or else for room at a peer that is there.
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.everJoined && s.ctx.Err() == nil
	}
	return errors.Is(err, socket.ErrUnknownPeer) || errors.Is(err, zmq4.ErrClosedConn)
}

func (s *sock) sendWaiting(frames [][]byte) error {
	ctx, cancel := context.WithTimeout(s.ctx, cmp.Or(s.settings.timeout, defaultTimeout))
	defer cancel()
	select {
	case <-s.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	everJoined, stranded := s.everJoined, s.addr == nil && len(s.links) == 0
	s.mu.Unlock()
	switch {
	case everJoined && stranded:
		return fmt.Errorf("%w: Dial again, or use WithAutomaticReconnect", zmq4.ErrClosedConn)
	case !everJoined && s.typ == zmq4.Router:
		if err := s.inner.WaitPeers(ctx, 1); err != nil {
			return err
		}
	}
	return s.inner.(sender).Send(ctx, frames...)
}

func (s *sock) Recv() (zmq4.Msg, error) {
	if s.typ == zmq4.Push || s.typ == zmq4.Pub {
		return zmq4.Msg{}, fmt.Errorf("a %s socket cannot receive", s.typ)
	}
	select {
	case <-s.started:
	case <-s.ctx.Done():
	}
	if err := s.ctx.Err(); err != nil {
		return zmq4.Msg{}, err
	}
	var msg socket.Msg
	var err error
	switch s.typ {
	case zmq4.XPub:
		select {
		case sent := <-s.upstream:
			return sent, nil
		case <-s.ctx.Done():
			err = s.ctx.Err()
		}
	case zmq4.Req, zmq4.Rep, zmq4.Router:
		msg, err = s.inner.(receiver).Recv(s.ctx)
		s.replyDue.Store(false)
	default:
		msg, err = s.recvOrLoss(s.inner.(receiver))
	}
	return zmq4.Msg{Frames: msg.Frames}, s.explain(err)
}

// recvOrLoss returns the next message, or else why a connection ended: that is
// how a go-zeromq program knows to stop, or to dial again.
func (s *sock) recvOrLoss(in receiver) (socket.Msg, error) {
	for {
		if msg, err := in.TryRecv(); !errors.Is(err, socket.ErrWouldBlock) {
			return msg, err
		}
		select {
		case <-in.Readable():
		case <-s.ctx.Done():
			return socket.Msg{}, s.ctx.Err()
		case cause := <-s.losses:
			// The peer's last messages may have come since the first look.
			msg, err := in.TryRecv()
			if err != nil {
				return msg, cause
			}
			s.noteLoss(cause)
			return msg, nil
		}
	}
}

// noteLoss leaves cause for Recv to report, unless many causes already wait.
func (s *sock) noteLoss(cause error) {
	select {
	case s.losses <- cause:
	default:
	}
}

// explain returns the bare error that go-zeromq gives in err's place, since its
// programs compare with ==.
func (s *sock) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return context.DeadlineExceeded
	case errors.Is(err, socket.ErrPeerLost), errors.Is(err, io.EOF):
		return io.EOF
	}
	return err
}
