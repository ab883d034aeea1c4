package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// serveDrain begins a drain if op asks for one, and answers with the drain's status.
func (c *adminConn) serveDrain(op, reply *wire.Op) error {
	s := c.server
	if op.Draining {
		if err := s.home.Drain(); err != nil {
			return err
		}
		s.drainer.start()
	}
	jobs, status, err := s.home.ReviewDrain()
	if err != nil {
		return err
	}
	s.drainer.complete(&status, jobs)
	reply.Drain = &status
	return nil
}

func (c *adminConn) serveUndrain(_, _ *wire.Op) error { return c.server.home.Undrain() }
