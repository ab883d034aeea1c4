package home

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A DrainTask is what a DrainJob asks for.
type DrainTask int

// The tasks, in the order in which they are done.
const (
	// MoveMessages moves a queue's messages to the queue of the same name at another home.
	MoveMessages DrainTask = iota
	// CopyIDs gives another home the ids of a dedup window.
	CopyIDs
	// VerifyDeclared checks that another home has one of this node's bindings, or one of its
	// empty durable subscriptions.
	VerifyDeclared
)

// A DrainJob is something that a draining node must ask of other homes.
type DrainJob struct {
	Destination string
	Task        DrainTask
	// Target describes the queue at the other home. The caller sets Target.Home to any one of
	// Homes.
	Target wire.MoveOp
	Homes  []string
	// Keyed says that all the messages must go to the first of Homes that can take them.
	// Senders are blocked until that is done, so keyed jobs come first.
	Keyed bool
	// AwaitsCount says that the only home in Homes has been sent a batch, and has yet to say
	// how many of those messages it stored.
	AwaitsCount bool
	// What names the thing that a VerifyDeclared job looks for, for use in a warning.
	What string
}

// A drainReview works out, within one turn, what a draining Home has left to do.
type drainReview struct {
	home *Home
	// others are the linked homes that can take over messages, with the best successor first.
	others []*Peer
	jobs   []DrainJob
	status wire.DrainStatus
	// keepsPartitions says that some messages of message groups, or some ids, have yet to
	// leave. The partitions cannot be handed over until they have.
	keepsPartitions bool
}

// ReviewDrain returns the jobs that a draining Home has left, and the status of the drain. In
// the status, a destination that has a job has no reason yet: the caller adds one if the job
// fails. ReviewDrain also hands over the partitions, once their messages have left. It returns
// an error if the Home is not draining.
func (h *Home) ReviewDrain() ([]DrainJob, wire.DrainStatus, error) {
	r, refusal := drainReview{home: h}, errNotDraining(h.id)
	err := h.turn(func() {
		if h.drain != nil {
			refusal = nil
			r.run()
		}
	})
	return r.jobs, r.status, cmp.Or(err, refusal)
}

func (r *drainReview) run() {
	h, s := r.home, &r.status
	r.findOthers()
	for q := range h.queuesAndSubscriptions {
		r.reviewQueue(q)
	}
	for q := range h.outbox.busy {
		r.wait(wire.QueuePrefix+q.Name, q.backlog.Len(), "posted messages wait for a home of "+q.destination)
	}
	r.reviewIDs()
	if !r.keepsPartitions {
		r.handOverPartitions()
	}
	s.Done = len(s.Pending) == 0 && (h.drain.done || h.now >= h.drain.quietSince+drainQuiet)
	if s.Done && !h.drain.done {
		h.drain.done = true
		h.main.requireSync() // for the last acknowledgements
		h.cfg.Logger.Info("drained: this node holds no messages, and can be switched off")
	}
	s.Moved = h.drain.moved
	r.warn()

	slices.SortFunc(s.Pending, func(a, b wire.DrainPending) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Destination, b.Destination))
	})
	s.Pending = s.Pending[:min(len(s.Pending), wire.MaxDrainEntries)]
	slices.SortFunc(r.jobs, func(a, b DrainJob) int {
		return cmp.Or(trueFirst(a.Keyed, b.Keyed), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Destination, b.Destination))
	})
}

// findOthers fills in r.others. It puts first the homes that are successors already, since
// related destinations share their partitions and so should go to the same home.
func (r *drainReview) findOthers() {
	for _, p := range r.home.peers {
		if !p.Trusted && p.Has(wire.Moves) && !p.hosted.Empty() && !p.hosted.Draining() {
			r.others = append(r.others, p)
		}
	}
	isSuccessor := r.home.drain.isSuccessor
	slices.SortFunc(r.others, func(a, b *Peer) int {
		return cmp.Or(trueFirst(isSuccessor[a.Node], isSuccessor[b.Node]), trueFirst(a.Durable, b.Durable), cmp.Compare(a.Node, b.Node))
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (r *drainReview) homesOf(destination string) (homes []string) {
	for _, p := range r.others {
		if p.hosted.Feeds(destination) || r.home.isImplicit(destination) { // any home creates an implicit queue when it needs one
			homes = append(homes, p.Node)
		}
	}
	return homes
}

func (h *Home) isImplicit(destination string) bool {
	name, isQueue := strings.CutPrefix(destination, wire.QueuePrefix)
	return isQueue && h.queues[name] != nil && h.queues[name].implicit
}

func (r *drainReview) wait(destination string, messages uint64, reason string) {
	if messages > 0 {
		r.status.Left += int64(messages)
		r.status.Pending = append(r.status.Pending, wire.DrainPending{Destination: destination, Messages: int64(messages), Reason: reason})
	}
}

func (r *drainReview) reviewQueue(q *queue) {
	if q.backlog.Len() == 0 || isReserved(q.destination) { // a temporary destination's messages are of no use elsewhere
		return
	}
	job := DrainJob{Destination: wire.QueuePrefix + q.Name, Homes: r.eligibleHomes(q), Keyed: q.isKeyed()}
	job.Target = wire.MoveOp{To: job.Destination, Drain: true, Durable: q.durable()}
	s := r.home.subscriptions[q.Name]
	if s != nil {
		job.Target.Topic = s.destination
	}
	if b := q.batch; b != nil && (b.outlastsMove() || b.To == job.Destination && slices.Contains(job.Homes, b.Home)) {
		job.Homes, job.AwaitsCount = []string{b.Home}, true
	} else if successor := q.successor(); successor != "" {
		job.Homes = []string{successor}
	}
	r.keepsPartitions = r.keepsPartitions || job.Keyed && len(job.Homes) > 0

	var reason string
	switch {
	case q.Session != "" || s != nil && !s.terms.Durable:
		reason = "only its own consumer can take these"
	case len(job.Homes) == 0:
		reason = r.whyNoEligibleHome(q)
	default:
		r.jobs = append(r.jobs, job)
	}
	r.wait(job.Destination, q.backlog.Len(), reason)
}

// eligibleHomes returns the other homes that may be given q's messages. The messages of a keyed
// queue go only to a home that also keeps their message groups in order, or also remembers
// their ids.
func (r *drainReview) eligibleHomes(q *queue) []string {
	homes := r.homesOf(q.destination)
	if !q.isKeyed() {
		return homes
	}
	sources := q.keyedSources()
	return slices.DeleteFunc(homes, func(home string) bool {
		return !slices.ContainsFunc(sources, func(source string) bool {
			theirs, _ := r.home.peers[home].hosted.Keys.Get(source)
			return (theirs.Groups || !q.Ordered) && (theirs.IDs || q.dedup == nil)
		})
	})
}

func (r *drainReview) whyNoEligibleHome(q *queue) string {
	if homes := r.homesOf(q.destination); len(homes) > 0 {
		return fmt.Sprintf("node %s has %s without its order or dedup window: give it those there, or consume these", homes[0], q.destination)
	}
	for _, p := range r.home.peers {
		switch {
		case p.Trusted || !p.hosted.Feeds(q.destination):
		case p.hosted.Draining():
			return fmt.Sprintf("node %s, which has %s, is draining too: undrain it, or consume these", p.Node, q.destination)
		case !p.Has(wire.Moves):
			return fmt.Sprintf("node %s, which has %s, is of the first release: upgrade it, or consume these", p.Node, q.destination)
		}
	}
	return fmt.Sprintf("no other linked home has %s: start or link one that has, declare it at one, or consume these", q.destination)
}

// handOverPartitions replaces this node by a successor in each list of partitions. The drain is
// not done until another home has each new list. Senders learn the list from either home.
func (r *drainReview) handOverPartitions() {
	h := r.home
	for destination := range h.keyed.causes {
		homes := r.keyedHomesOf(destination)
		if len(homes) == 0 {
			continue
		}
		list := h.replaceInPartitions(destination, homes)
		taken := false
		for _, p := range homes {
			if theirs, _ := p.hosted.Keys.Get(destination); list.Outranks(&theirs.Partitions) {
				p.tell(list.Proposal(destination))
			} else {
				taken = true
			}
		}
		if !taken {
			reason := fmt.Sprintf("no other home has taken its new partitions: this node needs the right to send to it at node %s", homes[0].Node)
			r.status.Pending = append(r.status.Pending, wire.DrainPending{Destination: destination, Reason: reason})
		}
	}
}

// keyedHomesOf returns the other homes that could take over a destination's partitions.
func (r *drainReview) keyedHomesOf(destination string) []*Peer {
	return slices.DeleteFunc(slices.Clone(r.others), func(p *Peer) bool {
		_, keyed := p.hosted.Keys.Get(destination)
		return !keyed
	})
}

// replaceInPartitions replaces this node by a successor in a destination's list of partitions,
// and returns the new list.
func (h *Home) replaceInPartitions(destination string, homes []*Peer) wire.Partitions {
	list := h.keyed.partitions[destination]
	for _, p := range homes { // do not undo a newer change that has not reached this home
		if theirs, _ := p.hosted.Keys.Get(destination); theirs.Partitions.Outranks(&list) {
			list = theirs.Partitions
		}
	}
	if slices.Contains(list.Homes, h.id) {
		successor := h.drain.partitionsSuccessor(destination, homes)
		list = wire.Partitions{Homes: slices.Clone(list.Homes), Version: max(list.Version+1, uint64(h.now)), Since: h.now}
		for i, home := range list.Homes {
			if home == h.id {
				list.Homes[i] = successor
			}
		}
	}
	h.setPartitions(destination, list)
	return list
}
