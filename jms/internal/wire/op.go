package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/codec"
)

// Version is the version of the link protocol.
const Version = 1

// The limits of one operation.
const (
	// MaxBytes bounds the total size of an operation's payloads, and so bounds a message or a
	// transaction.
	MaxBytes = 64 << 20
	// MaxPayloads bounds the number of an operation's payloads.
	MaxPayloads = 10_000
	// MaxTags bounds the deliveries that a consumer holds unacknowledged.
	MaxTags = 65_536
)

// A Kind names an operation.
type Kind string

// The operations that open and end a link.
const (
	Hello Kind = "hello"
	Bye   Kind = "bye"
)

// The operations that a node asks of a home.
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

// The operations that an administrator asks of a node.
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
	PurgeSelected Kind = "drop"

	FindSubscription Kind = "find subscription"

	ListReplicas   Kind = "replicas"
	AddReplica     Kind = "add replica"
	ReplaceReplica Kind = "replace replica"
	RemoveReplica  Kind = "remove replica"
)

// The operations that a home sends to a node.
const (
	Homes   Kind = "homes"
	Reply   Kind = "reply"
	Confirm Kind = "confirm"
	Refuse  Kind = "refuse"
	Room    Kind = "room"
	Deliver Kind = "deliver"
	Cancel  Kind = "cancel"
)

// Lead is how a replica tells a node where the home of its replica set is.
const Lead Kind = "lead"

// The operations that the replicas of a replica set send to each other.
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
	// Needs lists the features without which the operation must be refused. A receiver ignores
	// the fields that it does not know, so an operation that relies on a newer field must name
	// the field's feature here.
	Needs []Feature `msgpack:"needs,omitempty"`

	Greeting *Greeting `msgpack:"greeting,omitempty"`
	// Client is the client that a listener acts for. A home accepts the field only from its
	// own node, or from a replica of its replica set.
	Client *Client `msgpack:"client,omitempty"`
	Terms  *Terms  `msgpack:"terms,omitempty"`

	// Stream is the id of a send stream: a node's numbered run of sends to one home. The
	// sender chooses the id at random. Seq is the number of a send's first payload, and its
	// other payloads have the numbers that follow. A commit takes one number.
	Stream string `msgpack:"stream,omitempty"`
	Seq    uint64 `msgpack:"seq,omitempty"`
	// Acks are the deliveries that a commit acknowledges.
	Acks []Held `msgpack:"acks,omitempty"`
	// Post sends to the outbox. It is allowed only on a node's link to itself.
	Post bool `msgpack:"post,omitempty"`
	// Repeats lists the confirmed messages that were not stored. Either the destination's
	// dedup window had the message's id already, or the message was a Client's and the
	// destination refused it.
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
	// Draining, in a Homes operation, says that the sender takes no new sends. In a Drain it
	// tells the receiver to take none.
	Draining bool `msgpack:"draining,omitempty"`
	// Keyed has the sender's keyed destinations that are new or have changed. An entry with
	// neither Groups nor IDs says that its destination is no longer keyed.
	Keyed      []Keyed     `msgpack:"keyed,omitempty"`
	Partitions *Partitions `msgpack:"partitions,omitempty"`

	Resources   *Resources    `msgpack:"resources,omitempty"`
	Stats       *Stats        `msgpack:"stats,omitempty"`
	Description *Description  `msgpack:"description,omitempty"`
	ReplicaSet  *ReplicaSetOp `msgpack:"set,omitempty"`
	Backup      *BackupOp     `msgpack:"backup,omitempty"`
	Move        *MoveOp       `msgpack:"move,omitempty"`
	Drain       *DrainStatus  `msgpack:"drain,omitempty"`
	Reloaded    *ReloadResult `msgpack:"reloaded,omitempty"`
	Inspection  *Inspection   `msgpack:"inspection,omitempty"`
	// Node is the id of the home that an Abandon gives up on.
	Node string `msgpack:"node,omitempty"`
	// Count is how many messages were acted on, and Left is how many could not be.
	Count int64 `msgpack:"count,omitempty"`
	Left  int64 `msgpack:"left,omitempty"`
	// Destroyed is how many messages were deleted along with a resource. It is nil in a reply
	// from the first release.
	Destroyed *int64 `msgpack:"destroyed,omitempty"`
}

// A Greeting says who is at one end of a link.
type Greeting struct {
	Version int    `msgpack:"version"`
	Node    string `msgpack:"node"`
	// Epoch is chosen at random at each start. It tells a node from a second node that runs on
	// a copy of its directory.
	Epoch string `msgpack:"epoch"`
	// Durable says that the node keeps its id over a restart.
	Durable bool `msgpack:"durable,omitempty"`
	// Features are what the node can do beyond the first release of Version.
	Features []Feature `msgpack:"features,omitempty"`
	// SetsUser says that the node checks the UserProperty of every message that it sends or
	// stores, and lets no unchecked one through.
	SetsUser bool `msgpack:"sets_user,omitempty"`

	// Term is set by a replica set's home, and is higher under each new leader.
	Term uint64 `msgpack:"term,omitempty"`
	// To is the Part of a replica that the dialler wants. It is empty for the replica's own
	// node.
	To Part `msgpack:"to,omitempty"`
	// Pass shows the home of a replica set that the dialler is one of the set's replicas.
	Pass string `msgpack:"pass,omitempty"`
}

// A Repeat names a message of a send stream by its number and, in a commit, by the index of
// its payload.
type Repeat struct {
	Seq   uint64 `msgpack:"seq"`
	Index int    `msgpack:"index,omitempty"`
	// Refusal, if set, says that the message was refused, and is not a repeat.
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
	// Suspect says that the message may have crashed a consumer. Such a message should reach
	// the application only after a Start for it has had its reply, so that the home has
	// counted the delivery even if the consumer crashes again.
	Suspect bool `msgpack:"suspect,omitempty"`
	// Alone says that the message should not be handled at the same time as any other Suspect
	// message, so that a crash counts against the message that caused it.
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
