package wire

// Stats describes a node. jms.Stats explains the fields.
type Stats struct {
	Queues     []QueueStats     `msgpack:"queues,omitempty"`
	Peers      []PeerStats      `msgpack:"peers,omitempty"`
	Unrouted   uint64           `msgpack:"unrouted,omitempty"`
	Dropped    uint64           `msgpack:"dropped,omitempty"`
	Repeats    uint64           `msgpack:"repeats,omitempty"`
	Draining   bool             `msgpack:"draining,omitempty"`
	ReplicaSet *ReplicaSetStats `msgpack:"set,omitempty"`
	Disk       *DiskStats       `msgpack:"disk,omitempty"`
}

// QueueStats describes one queue.
type QueueStats struct {
	Name    string `msgpack:"name"`
	Durable bool   `msgpack:"durable,omitempty"`
	// For is the topic of a subscription, or the destination of an outbox lane.
	For string `msgpack:"for,omitempty"`
	// Home is the node that a lane's messages are bound to.
	Home string `msgpack:"home,omitempty"`
	// Declared is set for a subscription that an operator declared.
	Declared bool `msgpack:"declared,omitempty"`

	Messages       int64  `msgpack:"messages,omitempty"`
	Bytes          int64  `msgpack:"bytes,omitempty"`
	Delayed        int64  `msgpack:"delayed,omitempty"`
	Waiting        int64  `msgpack:"waiting,omitempty"`
	Unacknowledged int    `msgpack:"unacknowledged,omitempty"`
	Consumers      int    `msgpack:"consumers,omitempty"`
	Oldest         Millis `msgpack:"oldest,omitempty"`

	Counts Counts `msgpack:"counts"`
}

// Counts says what has become of a queue's messages since its node started.
type Counts struct {
	Enqueued     uint64 `msgpack:"enqueued,omitempty"`
	Acknowledged uint64 `msgpack:"acknowledged,omitempty"`
	Redelivered  uint64 `msgpack:"redelivered,omitempty"`
	DeadLettered uint64 `msgpack:"dead_lettered,omitempty"`
	Expired      uint64 `msgpack:"expired,omitempty"`
	Dropped      uint64 `msgpack:"dropped,omitempty"`
	Repeats      uint64 `msgpack:"repeats,omitempty"`
}

// PeerStats describes a link, or an endpoint that is being dialled.
type PeerStats struct {
	Node        string `msgpack:"node,omitempty"`
	Endpoint    string `msgpack:"endpoint,omitempty"`
	Address     string `msgpack:"address,omitempty"`
	User        string `msgpack:"user,omitempty"`
	Linked      bool   `msgpack:"linked,omitempty"`
	Error       string `msgpack:"error,omitempty"`
	Sent        uint64 `msgpack:"sent,omitempty"`
	Received    uint64 `msgpack:"received,omitempty"`
	Unconfirmed int    `msgpack:"unconfirmed,omitempty"`
	Replica     string `msgpack:"replica,omitempty"`
	ReplicaSet  string `msgpack:"set,omitempty"`
	Key         string `msgpack:"key,omitempty"`
}
