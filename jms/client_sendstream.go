package jms

import (
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// diskRetry is how often a message that waits for a full disk is sent again.
const diskRetry = 250 * time.Millisecond

// A sendStream is the numbered sequence of messages that one route sends to one home. The home
// takes them only in order, and remembers how far it has got. So after a lost link, the messages
// are sent again under the same numbers and none is stored twice. After a refusal, it is certain
// that the home took neither the refused message nor any later one.
type sendStream struct {
	id    string
	route *route
	home  string
	conn  *conn // nil while there is no link

	confirmed uint64
	inFlight  []*Receipt // numbered from confirmed+1
	bytes     int
	window    int
	full      bool   // it waits to be told that there is room
	fullIn    uint64 // the route's last round in which the send stream had no room
	giveUp    *time.Timer
}

// ready reports whether s has room for another message.
func (s *sendStream) ready() bool {
	return !s.full && len(s.inFlight) < s.window && s.bytes < windowBytes && !s.conn.link.Congested()
}

func (s *sendStream) abandoned() bool {
	return !slices.ContainsFunc(s.inFlight, func(r *Receipt) bool { return !r.abandoned })
}

func (s *sendStream) add(r *Receipt) {
	r.sendStream = s
	s.inFlight, s.bytes = append(s.inFlight, r), s.bytes+r.size
	s.transmit(len(s.inFlight) - 1)
}

// transmit puts the i-th message in flight on the link.
func (s *sendStream) transmit(i int) {
	r := s.inFlight[i]
	op := wire.Op{Kind: wire.Send, Stream: s.id, Seq: s.confirmed + 1 + uint64(i), Post: s.route.post, Payloads: slices.Clip(r.payloads)}
	op.Client = s.route.listener.identityFor(s.conn)
	if s.route.commit != "" {
		op.Kind, op.Acks = wire.Commit, r.acks
	}
	s.conn.link.Send(op)
}

// resend sends every message in flight again, on a new link to the same home.
func (s *sendStream) resend(c *conn) {
	if s.giveUp != nil {
		s.giveUp.Stop()
	}
	s.conn, s.full = c, false
	for i := range s.inFlight {
		s.transmit(i)
	}
}

// handleAnswer handles a Room, a Confirm or a Refuse from the home.
func (s *sendStream) handleAnswer(op *wire.Op) {
	switch {
	case op.Kind == wire.Room:
		s.full, s.route.refusal = false, nil
	case op.Kind == wire.Confirm:
		s.route.listener.setBlocked(s.route, nil)
		s.confirm(op.Seq, op.Repeats)
		s.window = min(2*s.window, windowMessages)
	case op.Error != nil && op.Seq > s.confirmed && op.Seq-s.confirmed <= uint64(len(s.inFlight)):
		s.confirm(op.Seq-1, op.Repeats)
		s.refuse(op.Error)
	}
	s.route.flush()
	if s.route.commit != "" {
		s.route.retire()
	}
}

// confirm gives their outcomes to the messages with numbers up to upTo.
func (s *sendStream) confirm(upTo uint64, repeats []wire.Repeat) {
	for _, repeat := range repeats {
		if i := repeat.Seq - s.confirmed - 1; i < uint64(len(s.inFlight)) && repeat.Seq <= upTo { // an earlier number wraps round
			s.inFlight[i].note(repeat)
		}
	}
	for ; s.confirmed < upTo && len(s.inFlight) > 0; s.confirmed++ {
		r := s.inFlight[0]
		s.inFlight[0] = nil
		s.inFlight, s.bytes = s.inFlight[1:], s.bytes-r.size
		r.finish(r.refusal)
	}
}

// refuse fails the first message in flight, unless that message is worth another try, and gives the
// rest back to the route.
func (s *sendStream) refuse(refusal *wire.Error) {
	route, flight := s.route, s.inFlight
	// Shrink the window: if the next messages are refused too, each refusal should not cost a whole
	// window of sends.
	s.inFlight, s.bytes, s.window = nil, 0, 1
	var blocker error
	switch {
	case errors.Is(refusal, ErrFull):
		s.full, route.refusal, blocker = true, refusal, refusal
	case errors.Is(refusal, ErrDiskFull) && route.listener.speaksAMQP():
		s.full, route.refusal, blocker = true, refusal, refusal
		time.AfterFunc(diskRetry, s.tryAgain)
	case route.triesElsewhere(s.conn, flight[0].key, refusal.Code):
	default:
		flight[0].finish(refusal)
		flight = flight[1:]
	}
	route.listener.setBlocked(route, blocker)
	var again []*Receipt
	for _, r := range flight {
		r.sendStream = nil
		if r.abandoned {
			r.finish(refusal)
		} else {
			again, route.bytes = append(again, r), route.bytes+r.size
		}
	}
	route.waiting = append(again, route.waiting...)
	route.forgetRefusal() // if all were abandoned
}

// tryAgain ends a wait for a full disk, since a home does not report when its disk has room again.
func (s *sendStream) tryAgain() {
	_ = s.route.client.locked(func() error { // a node that has stopped has nothing to send
		s.full, s.route.refusal = false, nil
		s.route.flush()
		return nil
	})
}

// fail ends s, and fails every message in flight.
func (s *sendStream) fail(err error) {
	for _, r := range s.inFlight {
		r.finish(err)
	}
	s.inFlight = nil
	s.close()
	s.route.forgetRefusal()
}

// close ends a send stream that has nothing in flight.
func (s *sendStream) close() {
	streams := s.route.client.sender.sendStreams
	if streams[s.id] == nil {
		return
	}
	if s.giveUp != nil {
		s.giveUp.Stop()
	}
	if s.conn != nil {
		s.conn.link.Send(wire.Op{Kind: wire.Forget, Stream: s.id})
	}
	delete(streams, s.id)
	delete(s.route.sendStreams, s.home)
}
