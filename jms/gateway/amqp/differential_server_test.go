package amqp_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// A diffServer is RabbitMQ or the node, as its clients see it. It has no goroutines: it
// reads only while it waits for an answer.
type diffServer struct {
	address string
	conns   map[int]*diffConn
	// queues has the queues that may exist, by their names.
	queues map[string]*diffQueue
	// generated has the names that the server has made up, by what stands for them.
	generated map[string]string
	// streams has what has come since the last operation. Only within a stream does AMQP
	// promise an order.
	streams map[string][]string
	// hidesConsumers is for quorum queues. RabbitMQ counts whoever holds a message of one.
	hidesConsumers bool
	fault          func(protocol.Method) protocol.Method
	err            error // the first failure of a connection that the server did not announce
}

// A diffQueue is watched by passive declarations, on the connection that declared it.
type diffQueue struct {
	conn    int
	channel uint16
	ready   uint32
	refusal protocol.Code
}

// firstProbe is the lowest number of a channel that watches a queue.
const firstProbe = 100

func newDiffServer(t *testing.T, address string) *diffServer {
	s := &diffServer{
		address: address, conns: map[int]*diffConn{}, queues: map[string]*diffQueue{},
		generated: map[string]string{}, streams: map[string][]string{},
	}
	t.Cleanup(s.disconnect)
	return s
}

func (s *diffServer) disconnect() {
	for _, c := range s.conns {
		c.close()
	}
}

// conn returns a connection, which it opens if need be.
func (s *diffServer) conn(number int) *diffConn {
	if c := s.conns[number]; c == nil || !c.open && s.err == nil {
		s.conns[number] = dialDiff(s, number)
	}
	return s.conns[number]
}

func (s *diffServer) send(op diffOp) {
	m := op.method
	if s.fault != nil {
		m = s.fault(m)
	}
	c := s.conn(op.conn)
	if _, closes := m.(*protocol.ConnectionClose); closes {
		c.close()
		return
	}
	answer := c.request(op.channel, m, op.properties, op.body)
	if answer != nil {
		s.record(op.conn, op.channel, "answer", describeMethod(answer))
	}
	if declared, ok := answer.(*protocol.QueueDeclareOk); ok {
		s.watch(op.conn, declared.Queue)
	} else if declare, ok := m.(*protocol.QueueDeclare); ok && declare.NoWait {
		s.watch(op.conn, strippedName(declare.Queue))
	}
}

func strippedName(name string) string { return strings.NewReplacer("\r", "", "\n", "").Replace(name) }

func (s *diffServer) watch(conn int, queue string) {
	if s.queues[queue] != nil || strings.HasPrefix(queue, "amq.rabbitmq.") {
		return
	}
	var taken []uint16
	for _, q := range s.queues {
		taken = append(taken, q.channel)
	}
	q := &diffQueue{conn: conn, channel: firstProbe}
	for slices.Contains(taken, q.channel) {
		q.channel++
	}
	s.queues[queue] = q
}

// observe returns all that has come since an operation was sent, and the queues' counts.
// It follows the way of a message: through its channel, the queues, and every channel.
func (s *diffServer) observe(op diffOp) []string {
	if c := s.conns[op.conn]; c.channel(op.channel).open {
		c.ping(op.channel)
		c.await()
	}
	for name, q := range s.queues {
		c := s.conn(q.conn)
		if !c.channel(q.channel).open {
			c.request(q.channel, &protocol.ChannelOpen{}, nil, nil)
		}
		c.ask(q.channel, &protocol.QueueDeclare{Queue: name, Passive: true})
	}
	s.awaitAll()
	var counts []string
	for name, q := range s.queues {
		switch m := s.conns[q.conn].channel(q.channel).answer.(type) {
		case *protocol.QueueDeclareOk:
			q.ready, q.refusal = m.MessageCount, 0
			counts = append(counts, fmt.Sprintf("queue %.40q: %d ready, %d consumers", name, q.ready, m.ConsumerCount))
		case *protocol.ChannelClose:
			q.refusal = protocol.Code(m.ReplyCode)
			if q.refusal != protocol.NotFound {
				counts = append(counts, fmt.Sprintf("queue %.40q: %v", name, q.refusal))
			}
		}
	}
	for _, c := range s.conns {
		for number, ch := range c.channels {
			if ch.open && ch.consumer != "" {
				c.ping(number)
			}
		}
	}
	s.awaitAll()
	slices.Sort(counts)
	return append(s.events(), counts...)
}

func (s *diffServer) awaitAll() {
	for _, c := range s.conns {
		c.await()
	}
}

// busy reports whether the server is known to have more to do: to confirm a message, to
// delete the queue of a connection that has ended, or to say that a queue has gone.
func (s *diffServer) busy() bool {
	for _, q := range s.queues {
		if q.refusal == protocol.ResourceLocked {
			return true
		}
	}
	for _, c := range s.conns {
		for _, ch := range c.channels {
			q := s.queues[ch.queue]
			if ch.open && (len(ch.unconfirmed) > 0 || ch.consumer != "" && q != nil && q.refusal == protocol.NotFound) {
				return true
			}
		}
	}
	return false
}

func (s *diffServer) record(conn int, channel uint16, stream, event string) {
	key := fmt.Sprintf("%d/%d %s", conn, channel, stream)
	s.streams[key] = append(s.streams[key], event)
}

func (s *diffServer) events() (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(s.streams)) {
		for _, event := range s.streams[key] {
			lines = append(lines, key+": "+event)
		}
	}
	return lines
}

// forget discards what has been compared.
func (s *diffServer) forget() {
	clear(s.streams)
	maps.DeleteFunc(s.queues, func(_ string, q *diffQueue) bool { return q.refusal == protocol.NotFound })
}

func (s *diffServer) fail(err error) {
	s.err = cmp.Or(s.err, fmt.Errorf("the server at %s: %w", s.address, err))
}

// addStandIn gives a name that the server has made up a stand-in, which is the same at both
// servers. It has the same length, so it can be swapped in the bytes of any frame.
func (s *diffServer) addStandIn(name string) (standIn string) {
	const prefix, digits = "amq.gen-", 22
	if _, known := s.generated[name]; known || !strings.HasPrefix(name, prefix) || len(name) != len(prefix)+digits {
		return name
	}
	standIn = fmt.Sprintf("%s%0*d", prefix, digits, len(s.generated)+1)
	s.generated[standIn] = name
	return standIn
}

func (s *diffServer) withOwnNames(frames []byte) []byte {
	for standIn, name := range s.generated {
		frames = bytes.ReplaceAll(frames, []byte(standIn), []byte(name))
	}
	return frames
}

func (s *diffServer) withStandIns(payload []byte) []byte {
	for standIn, name := range s.generated {
		payload = bytes.ReplaceAll(payload, []byte(name), []byte(standIn))
	}
	return payload
}
