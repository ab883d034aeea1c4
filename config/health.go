package config

import (
	"context"
	"errors"
	"net"
)

var (
	errStarting = errors.New("the node is starting")
	errStopping = errors.New("the node is stopping")
)

// Healthy is like [jms.Node.Healthy], and also fails if another part has stopped by itself.
func (s *Service) Healthy() error {
	if err := s.Err(); err != nil && !s.isClosing() {
		return err
	}
	if !s.hasStarted() {
		return nil
	}
	return s.node.Healthy()
}

// Ready is like [jms.Node.Ready], and also fails from the moment that any part starts to stop.
func (s *Service) Ready(ctx context.Context) error {
	switch {
	case s.isClosing():
		return errStopping
	case s.Err() != nil:
		return s.Err()
	case !s.hasStarted():
		return errStarting
	}
	return s.node.Ready(ctx)
}

// isClosing reports whether Close has been called. It does not use errors.Is, because the
// error of a part that has failed may wrap net.ErrClosed.
func (s *Service) isClosing() bool {
	return s.Err() == net.ErrClosed //nolint:errorlint // as above
}

func (s *Service) hasStarted() bool {
	select {
	case <-s.started:
		return true
	default:
		return false
	}
}
