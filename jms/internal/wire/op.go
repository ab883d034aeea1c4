package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/codec"
)

// Version is that of the link protocol.
const Version = 1

// The limits of one operation.
const (
	// MaxBytes bounds its payloads together, and so a message or a transaction.
	MaxBytes = 64 << 20
	// MaxPayloads bounds their number.
	MaxPayloads = 10_000
	// MaxTags bounds the deliveries that a consumer holds unacknowledged.
	MaxTags = 65_536
)

// A Kind names an operation.
type Kind string

// What opens and ends a link.
const (
	Hello Kind = "hello"
	Bye   Kind = "bye"
)

// What a node asks of a home.
const (
	Send        Kind = "send"
	Commit      Kind = "commit"
	Forget      Kind = "forget"
	Attach      Kind = "attach"
	Detach      Kind = "detach"
	Credit      Kind = "credit"
	Poll        Kind = "poll"
	Release     Kind = "release"
	Start       Kind = "start"
	Ack         Kind = "ack"
	Reject      Kind = "reject"
	Recover     Kind = "recover"
	Return      Kind = "return"
	Bury        Kind = "bury"
	Extend      Kind = "extend"
	Browse      Kind = "browse"
	Unsubscribe Kind = "unsubscribe"
	Declare     Kind = "declare"
	Delete      Kind = "delete"
	Unbind      Kind = "unbind"
	Partition   Kind = "partition"
	Describe    Kind = "describe"
	Create      Kind = "create"
	Stop        Kind = "stop"
	Leave       Kind = "leave"
)

// What an administrator asks of a node.
const (
	Report      Kind = "stats"
	List        Kind = "list"
	Purge       Kind = "purge"
	Redrive     Kind = "redrive"
	Abandon     Kind = "abandon"
	Repartition Kind = "repartition"

	Backup        Kind = "backup"
	MoveOut       Kind = "move out"
	MoveIn        Kind = "move in"
	Drain         Kind = "drain"
	Undrain       Kind = "undrain"
	Reload        Kind = "reload"
	ListConsumers Kind = "consumers"
	ListMembers   Kind = "members"
	Drop          Kind = "drop"

	FindSubscription Kind = "find subscription"

	ListReplicas   Kind = "replicas"
	AddReplica     Kind = "add replica"
	ReplaceReplica Kind = "replace replica"
	RemoveReplica  Kind = "remove replica"
)

// What a home tells a node.
const (
	Homes   Kind = "homes"
	Reply   Kind = "reply"
	Confirm Kind = "confirm"
	Refuse  Kind = "refuse"
	Room    Kind = "room"
	Deliver Kind = "deliver"
	Cancel  Kind = "cancel"
)

// Lead is how a member of a replica set tells a node where the set's home is.
const Lead Kind = "lead"

// What the members of a replica set say to each other.
const (
	Pass     Kind = "pass"
	Echo     Kind = "echo"
	Status   Kind = "status"
	Raft     Kind = "raft"
	Snapshot Kind = "snapshot"
	Copied   Kind = "copied"
	Retire   Kind = "retire"
)

// An Op is one operation. Each kind uses a few of the fields.
type Op struct {
	Kind Kind `msgpack:"-"`
	// Payloads are envelopes, each in a frame of its own.
	Payloads [][]byte `msgpack:"-"`

	// ID, unless it is zero, asks for a Reply with the same ID.
	ID    uint64 `msgpack:"id,omitempty"`
	Error *Error `msgpack:"error,omitempty"`
	// Needs lists the features without which the operation must be refused. A
	// receiver ignores the fields that it does not know, so an operation that
	// relies on a newer one must name its feature here.
	Needs []Feature `msgpack:"needs,omitempty"`

	Greeting *Greeting `msgpack:"greeting,omitempty"`
	// Client is whom a listener acts for. A home heeds it only from its own node, or
	// from a member of its replica set.
	Client *Client `msgpack:"client,omitempty"`
	Terms  *Terms  `msgpack:"terms,omitempty"`

	// Stream is chosen at random by its sender. Seq numbers the first payload
	// of a send, and the others count on from it. A commit has one number.
	Stream string `msgpack:"stream,omitempty"`
	Seq    uint64 `msgpack:"seq,omitempty"`
	// Acks are the deliveries that a commit acknowledges.
	Acks []Held `msgpack:"acks,omitempty"`
	// Post sends to the outbox. Only a node's link to itself may.
	Post bool `msgpack:"post,omitempty"`
	// Repeats are the confirmed messages that were not stored: their destinations had
	// their ids already or, for a Client, refused them.
	Repeats []Repeat `msgpack:"repeats,omitempty"`

	Consumer uint64 `msgpack:"consumer,omitempty"`
	// Round counts a consumer's releases. A delivery of an earlier round is void.
	Round    uint64    `msgpack:"round,omitempty"`
	Credit   int       `msgpack:"credit,omitempty"`
	Tags     []uint64  `msgpack:"tags,omitempty"`
	Attempts []Attempt `msgpack:"attempts,omitempty"`
	Delay    Millis    `msgpack:"delay,omitempty"`
	Reason   string    `msgpack:"reason,omitempty"`

	Destination  string        `msgpack:"destination,omitempty"`
	Selector     string        `msgpack:"selector,omitempty"`
	Subscription *Subscription `msgpack:"subscription,omitempty"`
	// Since is when a subscription began at a home.
	Since Millis `msgpack:"since,omitempty"`

	// Cursor is where a listing goes on, if More is set.
	Cursor uint64 `msgpack:"cursor,omitempty"`
	More   bool   `msgpack:"more,omitempty"`

	Add    []string `msgpack:"add,omitempty"`
	Remove []string `msgpack:"remove,omitempty"`
	// Draining says in a Homes that the sender takes no new sends, and in a Drain that the
	// receiver is to take none.
	Draining bool `msgpack:"draining,omitempty"`
	// Keyed has the sender's keyed destinations that are new or have changed. One with
	// neither Groups nor IDs is keyed no more.
	Keyed      []Keyed     `msgpack:"keyed,omitempty"`
	Partitions *Partitions `msgpack:"partitions,omitempty"`

	Resources   *Resources   `msgpack:"resources,omitempty"`
	Stats       *Stats       `msgpack:"stats,omitempty"`
	Description *Description `msgpack:"description,omitempty"`
	Set         *SetOp       `msgpack:"set,omitempty"`
	Backup      *BackupOp    `msgpack:"backup,omitempty"`
	Move        *MoveOp      `msgpack:"move,omitempty"`
	Drain       *DrainStatus `msgpack:"drain,omitempty"`
	Reloaded    *Reloaded    `msgpack:"reloaded,omitempty"`
	Inspection  *Inspection  `msgpack:"inspection,omitempty"`
	// Node is the home that an abandon gives up.
	Node string `msgpack:"node,omitempty"`
	// Count is how many messages were acted on, and Left how many could not be.
	Count int64 `msgpack:"count,omitempty"`
	Left  int64 `msgpack:"left,omitempty"`
	// Destroyed is how many messages a deletion took with it. The first release does not say.
	Destroyed *int64 `msgpack:"destroyed,omitempty"`
}

// A Greeting says who is at one end of a link.
type Greeting struct {
	Version int    `msgpack:"version"`
	Node    string `msgpack:"node"`
	// Epoch is random at each start, which tells a node from a copy of it.
	Epoch string `msgpack:"epoch"`
	// Durable says that the node keeps its id over a restart.
	Durable bool `msgpack:"durable,omitempty"`
	// Features are what the node can do beyond the first release of Version.
	Features []Feature `msgpack:"features,omitempty"`
	// SetsUser says that the node lets no message that it sends or stores keep a
	// UserProperty that it has not checked.
	SetsUser bool `msgpack:"sets_user,omitempty"`

	// Term is set by a replica set's home, and is higher under each new leader.
	Term uint64 `msgpack:"term,omitempty"`
	// To is the part of a member that a dialler wants, unless that is the member's own node.
	To Part `msgpack:"to,omitempty"`
	// Pass shows a set's home that the dialler is one of its members.
	Pass string `msgpack:"pass,omitempty"`
}

// A Repeat names a message of a stream: by its number and, in a commit, the index
// of its payload.
type Repeat struct {
	Seq   uint64 `msgpack:"seq"`
	Index int    `msgpack:"index,omitempty"`
	// Refusal, if set, says that the message is no repeat, and was refused.
	Refusal *Error `msgpack:"refusal,omitempty"`
}

// Held names some of one consumer's deliveries.
type Held struct {
	Consumer uint64   `msgpack:"consumer"`
	Tags     []uint64 `msgpack:"tags"`
}

// An Attempt describes one delivery of the payload at the same index.
type Attempt struct {
	Tag         uint64 `msgpack:"tag"`
	Count       int    `msgpack:"count"`
	Redelivered bool   `msgpack:"redelivered,omitempty"`
	// Suspect says that the message may have crashed a consumer. It should reach
	// the application only once a Start has had its reply, so that the count
	// outlasts another crash.
	Suspect bool `msgpack:"suspect,omitempty"`
	// Alone says that it should not be handled at the same time as any other
	// suspect, so that a crash counts against the one that caused it.
	Alone bool `msgpack:"alone,omitempty"`
}

// controlRoom is enough for the control frame of most operations.
const controlRoom = 128

// Encode returns the frames of one message: those of route, and then op's.
func Encode(op *Op, route ...[]byte) ([][]byte, error) {
	control, err := codec.AppendObject(make([]byte, 0, controlRoom), &codec.Message{Type: string(op.Kind)}, op)
	return slices.Concat(route, [][]byte{control}, op.Payloads), err
}

// Decode reads the frames of one message. The payloads are not copied, nor
// looked into.
func Decode(frames [][]byte) (Op, error) {
	if len(frames) == 0 {
		return Op{}, errors.New("a message has no frames")
	}
	var m codec.Message
	if err := codec.UnmarshalInPlace(frames[0], &m); err != nil {
		return Op{}, fmt.Errorf("not an operation of the link protocol: %w", err)
	}
	op, err := codec.DecodeObject[Op](&m)
	if err != nil {
		return Op{}, fmt.Errorf("operation %.40q: %w", m.Type, err)
	}
	op.Kind, op.Payloads = Kind(m.Type), frames[1:]
	return op, nil
}

// Size returns the bytes in op's payloads.
func (op *Op) Size() (size int) {
	for _, p := range op.Payloads {
		size += len(p)
	}
	const entry = 256 // about what one resource or one line of statistics takes
	if r := op.Resources; r != nil && op.Kind == Reply {
		size += entry * (len(r.Queues) + len(r.Topics) + len(r.Subscriptions) + len(r.Exchanges) + len(r.Bindings))
	}
	if s := op.Stats; s != nil {
		size += entry * (len(s.Queues) + len(s.Peers))
	}
	if op.Inspection != nil {
		size += op.Inspection.size()
	}
	return size
}

// An Action is what a peer may be allowed to do with a destination.
type Action string

// The actions.
const (
	MaySend       Action = "send"
	MayConsume    Action = "consume"
	MayHost       Action = "host"
	MayDeclare    Action = "declare"
	MayAdminister Action = "administer"
)
