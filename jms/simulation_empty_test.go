package jms

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// emptyQueues waits for the workers and the outboxes, notes what each queue holds, and then
// receives all of it. It reports whether the replica set is empty.
func (s *simulation) emptyQueues() bool {
	auditor := s.newWorker(s.clients[0], "auditor")
	auditor.timeout = 30 * time.Second
	quiet := s.await(func() string {
		if s.workers.Load() > 0 {
			return "the workers to stop"
		}
		return s.findQueue(func(q QueueStats) bool { return q.Consumers > 0 || q.Delayed > 0 || q.For != "" && q.Messages > 0 })
	})
	if !quiet {
		return false
	}
	s.history.left = map[Destination][]string{}
	for _, queue := range append([]Destination{simJobs, simPayments, simLedger, simShipped}, s.history.lines...) {
		if !s.await(func() string { return auditor.list(queue) }) || !s.await(func() string { return auditor.empty(queue) }) {
			return false
		}
	}
	return s.await(func() string { return s.findQueue(func(q QueueStats) bool { return q.Messages > 0 }) })
}

// findQueue describes a queue of the replica set or of a client that matches, if there is one.
func (s *simulation) findQueue(matches func(QueueStats) bool) string {
	leader := s.leader()
	if leader == nil {
		return "a leader"
	}
	all := leader.process.node.Stats().Queues
	if len(all) < len(simQueues.Queues) {
		return "the leader to have the queues"
	}
	for _, client := range s.clients {
		all = append(all, client.node.Stats().Queues...)
	}
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return fmt.Sprintf("the queue %+v", all[i])
	}
	return ""
}

// list notes what a queue holds, or says why it cannot.
func (w *simWorker) list(queue Destination) string {
	var texts []string
	_, err := w.call(func(ctx context.Context) error {
		for m, err := range w.node.Browse(ctx, queue, "") {
			if err != nil {
				return err
			}
			text, err := m.Text()
			w.sim.must(err)
			texts = append(texts, text)
		}
		return nil
	})
	if err != nil {
		return fmt.Sprintf("a list of %s: %v", queue, err)
	}
	w.sim.story.tell("%s holds %v", queue, texts)
	w.sim.history.left[queue] = texts
	return ""
}

// empty takes and acknowledges all that a queue holds, or says why it cannot.
func (w *simWorker) empty(queue Destination) string {
	c := w.open(nil, queue, -1)
	if c == nil {
		return "a consumer of " + string(queue)
	}
	defer c.Close()
	for range 10_000 {
		switch err := w.take(c, c.TryReceive, w.ack); {
		case errors.Is(err, ErrEmpty):
			return ""
		case err != nil:
			return fmt.Sprintf("a message of %s: %v", queue, err)
		}
	}
	return "the end of " + string(queue)
}
