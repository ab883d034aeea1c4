package home

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/backlog"
	"github.com/skeinmq/skein/jms/internal/dedup"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// movedBatches takes the place of the sender's id in the key of a batch's progress. The key
// names no sender because another peer may resume an interrupted move, and ask about its batch.
const movedBatches = wire.Reserved + "move"

// prepareMoveIn checks a batch, which needs the same right as a send to the target queue.
func (p *Peer) prepareMoveIn(r *request) (err error) {
	mv := r.Move
	switch {
	case mv == nil || len(mv.Messages) != len(r.Payloads) || !wire.ValidID(r.Stream) && (r.Stream != "" || len(r.Payloads) > 0):
		return errors.New("a batch of a move needs an id, and a description of each message")
	case mv.Topic != "" && (len(mv.IDs) > 0 || mv.Binding != ""):
		return errors.New("a subscription has no ids and no bindings")
	case len(r.Payloads) > wire.MaxPayloads:
		return wire.Invalid.Errorf("a batch has at most %d messages", wire.MaxPayloads)
	}
	if r.Destination, err = wire.CleanListed(r.Destination); err != nil {
		return err
	}
	checkedAs := r.Destination
	if mv.Topic != "" {
		if checkedAs, err = wire.Clean(mv.Topic); err != nil {
			return err
		}
	}
	if err := p.allow(wire.MaySend, checkedAs); err != nil {
		return err
	}
	r.messages = make([]incoming, len(r.Payloads))
	origins := originChecker{peer: p, allowed: map[string]bool{}}
	for i := range r.messages {
		r.messages[i].envelope, r.messages[i].destination = r.Payloads[i], r.Destination
		r.messages[i].refusal = p.checkMoved(&r.messages[i], mv.SetsUser)
		if !origins.allows(mv.Messages[i].Origin, &r.messages[i].message) {
			mv.Messages[i].Origin = ""
		}
	}
	return nil
}

// checkMoved decodes m's envelope, and returns the reason to refuse m, if there is one. vouched
// says that the node from which m comes had set m's user.
func (p *Peer) checkMoved(m *incoming, vouched bool) error {
	if err := codec.UnmarshalInPlace(m.envelope, &m.message); err != nil {
		return err
	}
	// The mover did not write the message. So if the message may not keep its user, it gets no
	// user, and not the mover's.
	losesUser := p.KeepsMovedUser != nil && !p.KeepsMovedUser(vouched) && !wire.HasUser(&m.message, "")
	if losesUser {
		wire.SetUser(&m.message, "")
	}
	if losesUser || wire.HasArrayForMap(m.envelope, &m.message) {
		if err := m.encode(&m.message); err != nil {
			return err
		}
	}
	if p.Intercept == nil {
		return nil
	}
	own := m.message.Clone() // the hook may write to the body, or keep it
	if err := p.Intercept(nil, m.destination, own); err != nil {
		return wire.Rejected.Errorf("node %s rejected the message with the id %.80q: %v", p.home.id, m.message.ID, err)
	}
	m.message = *own
	return m.encode(own)
}

// moveIn stores a batch's messages in order, until one is refused. It answers with the number
// stored, and with the refusal.
//
// A batch is stored only once: a second request with the same id gets the first one's count. So
// a request with an id and no messages finds out what became of a batch, and also keeps any
// copy that is still on its way from being stored. A request with no id only checks the target.
func (h *Home) moveIn(r *request) error {
	txn, key := h.main.txn, h.batchKey(r.Destination, r.Stream)
	if r.Move.Forget != "" {
		txn.Delete(h.batchKey(r.Destination, r.Move.Forget), 0)
	}
	switch {
	case len(r.Move.IDs) > 0:
		return h.adoptIDs(r.Destination, r.Move.IDs)
	case r.Move.Binding != "":
		return h.checkHasBinding(r.Destination, r.Move.Binding)
	case r.Stream == "":
		_, err := h.moveInTarget(r)
		return err
	}
	h.main.requireSync()
	if value, found := txn.Get(key); found {
		var stored schema.Progress
		txn.Fail(stored.Decode(value))
		r.reply.Count = int64(stored.Last)
		return nil
	}
	count, refusal := h.storeMoved(r)
	key = h.batchKey(r.Destination, r.Stream) // storing the batch may have created its queue
	txn.Set(key, (&schema.Progress{Last: uint64(count), At: h.now}).Append(nil))
	r.reply.Count, r.reply.Move = int64(count), &wire.MoveOp{Refusal: wire.Invalid.Refusal(refusal)}
	return nil
}

// batchKey returns the key under which the count of a batch is stored. The key changes when the
// target queue loses its messages: by a purge, by a deletion, or by a restart if the queue is
// transient. The batch then counts as not stored, so that its source keeps what may be the only
// copy.
func (h *Home) batchKey(destination, batch string) []byte {
	var contents string
	if q := h.queueNamed(strings.TrimPrefix(destination, wire.QueuePrefix)); q != nil {
		contents = strconv.FormatUint(q.backlog.ID(), 10)
		if !q.durable() {
			contents += "@" + strconv.FormatInt(int64(h.opened), 10)
		}
	}
	return schema.StreamKeys.NameKey(movedBatches, batch, contents)
}

func (h *Home) storeMoved(r *request) (count int, refusal error) {
	if len(r.messages) == 0 {
		return 0, nil
	}
	to, err := h.moveInTarget(r)
	if err != nil {
		return 0, err
	}
	for i := range r.messages {
		m := &r.messages[i]
		if m.refusal != nil {
			return i, m.refusal
		}
		if to.durable() && to.storage.txn.Room().New < int64(len(m.envelope)) {
			return i, h.diskFull(r.Destination)
		}
		if err := to.checkRoomForMoved(to.limitsLength() && to.lacksRoom(amount{}, uint64(wire.BodySize(&m.message)))); err != nil {
			return i, err
		}
		record, due := to.recordOfMoved(r.Move.Messages[i], to.groupOf(&m.message))
		h.dateAfterOrigin(&record, &m.message)
		to.noteMovedID(m.message.ID)
		to.add(m, record, due)
	}
	return len(r.messages), nil
}

// transferMoved moves m to another queue of the same home, if that queue has room.
func (q *queue) transferMoved(m *backlog.Message, to *queue, moved wire.Moved) error {
	if !q.canTransfer(m, to.buffer) {
		return q.home.diskFull(wire.QueuePrefix + to.Name)
	}
	if err := to.checkRoomForMoved(to.lacksRoomFor(q.backlog, m)); err != nil {
		return err
	}
	r, due := to.recordOfMoved(moved, to.groupOfStored(q.backlog, m))
	r.Body, r.Size, r.HeadSize, r.Amendment = m.Body, m.Size, m.HeadSize, m.Amendment
	if to.dedup != nil {
		to.noteMovedID(q.backlog.Decode(m).ID)
	}
	q.transfer(m, to.buffer, r, due)
	return nil
}

func (h *Home) moveInTarget(r *request) (*queue, error) {
	if h.drain != nil {
		return nil, h.errDraining(wire.Draining)
	}
	return h.moveTarget(r.Destination, r.Move)
}

// moveTarget returns the queue that a move's messages go to.
func (h *Home) moveTarget(destination string, mv *wire.MoveOp) (*queue, error) {
	name, isQueue := strings.CutPrefix(destination, wire.QueuePrefix)
	if isQueue && mv.Topic == "" && h.queues[name] == nil && h.awaitsDeadLetters(name) {
		h.deadLetterQueue(name)
	}
	switch q := h.queueNamed(name); {
	case !isQueue || q == nil || mv.Topic != "" && mv.Topic != q.destination:
		return nil, h.notHome(destination)
	case mv.Topic == "" && q.destination != destination:
		return nil, wire.Invalid.Errorf("%s belongs to a subscription, and takes only what is published: move to a queue", destination)
	case q.Session != "":
		return nil, wire.Locked.Errorf("%s belongs to one client's connection, and would end with that", destination)
	case mv.Durable && !q.durable():
		return nil, wire.Invalid.Errorf("%s is transient at node %s, and would lose these durable messages when that stops", destination, h.id)
	default:
		return q, nil
	}
}

// awaitsDeadLetters reports whether some buffer names this queue as its dead-letter queue, so
// that the Home would create the queue for a dead letter.
func (h *Home) awaitsDeadLetters(name string) bool {
	for b := range h.buffers {
		if b.DeadLetters == name {
			return true
		}
	}
	return false
}

// checkRoomForMoved refuses a moved message if storing it would make q drop any message.
func (q *queue) checkRoomForMoved(tooLong bool) error {
	if tooLong || q.full() {
		return wire.Full.Errorf("queue:%s at node %s is full, with %d messages of %d bytes in all", q.Name, q.home.id, q.backlog.Len(), q.backlog.Bytes())
	}
	return nil
}

// recordOfMoved returns the record and the due time with which q stores a moved message. group
// is the message group that the message would join in q. moved may come from a peer, so its
// values are clamped.
func (q *queue) recordOfMoved(moved wire.Moved, group schema.Group) (_ schema.Record, due wire.Millis) {
	now := q.home.now
	if moved.Due > now {
		due = moved.Due
	}
	r := schema.Record{Arrived: max(now, due), Expires: max(0, moved.Expires), Redelivered: moved.Redelivered, Origin: moved.Origin, Group: group}
	if r.Expires == 0 && q.TimeToLive > 0 { // count from now: counted from the old arrival, it might be over
		r.Expires = r.Arrived + q.TimeToLive
	}
	if moved.Arrived > 0 {
		r.Arrived, r.Deliveries, r.OutOfPlace = min(r.Arrived, moved.Arrived), min(max(0, moved.Deliveries), math.MaxInt32), true
		if r.Origin != "" { // see isDeadLetter
			r.Group = ""
		}
	}
	return r, due
}

// noteMovedID adds an id to q's dedup window. A moved message is never treated as a repeat,
// since its source would then delete the only copy.
func (q *queue) noteMovedID(id string) {
	if w := q.dedup; w != nil && id != "" && !w.full() {
		if digest := dedup.DigestOf("", id); !w.has(digest) {
			w.add(digest)
		}
	}
}
