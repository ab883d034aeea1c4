package wire

import "unicode/utf8"

// These bound the ids by which one operation chooses messages.
const (
	MaxIDs     = 10_000
	maxIDBytes = 4 << 20
)

// CheckIDs refuses ids that cannot choose messages.
func CheckIDs(ids []string) error {
	if len(ids) > MaxIDs {
		return Invalid.Errorf("there are %d ids, and the limit is %d", len(ids), MaxIDs)
	}
	size := 0
	for _, id := range ids {
		if id == "" || !utf8.ValidString(id) {
			return Invalid.Errorf("the id %.80q is empty, or is not UTF-8", id)
		}
		size += len(id)
	}
	if size > maxIDBytes {
		return Invalid.Errorf("the ids have %d bytes in all, and the limit is %d", size, maxIDBytes)
	}
	return nil
}

// Inspection has the fields of the operations that look into a node's queues and its gossip
// group.
type Inspection struct {
	// Attacher is what an attach says of its consumer. It is only for listings.
	Attacher *Attacher `msgpack:"attacher,omitempty"`

	// A message is chosen if it matches the operation's Selector and, unless IDs is empty, has
	// one of these ids. In the reply to a PurgeSelected, IDs has the ids that were found.
	IDs []string `msgpack:"ids,omitempty"`
	// Only, unless it is empty, has the states of the messages that a browse is to show.
	Only []State `msgpack:"only,omitempty"`
	// Part and Due complete the Cursor of a Browse or a PurgeSelected.
	Part int    `msgpack:"part,omitempty"`
	Due  Millis `msgpack:"due,omitempty"`
	// Statuses describes the payloads of the reply to a browse.
	Statuses []MessageStatus `msgpack:"statuses,omitempty"`

	Consumers []Consumer `msgpack:"consumers,omitempty"`

	// After is the name of the last member of the gossip group on the previous page.
	After   string         `msgpack:"after,omitempty"`
	Members []GossipMember `msgpack:"members,omitempty"`
}

// size returns about how many bytes a reply's lists take.
func (i *Inspection) size() (size int) {
	const entry = 128
	for _, c := range i.Consumers {
		size += entry*(2+len(c.Held)) + len(c.Selector)
	}
	for _, m := range i.Members {
		size += m.Size()
	}
	return size + entry*(len(i.IDs)+len(i.Statuses))
}

// An Attacher is a consumer as its own node describes it.
type Attacher struct {
	Prefetch int `msgpack:"prefetch,omitempty"`
	// Protocol, User and Address are set if the consumer is a listener's client.
	Protocol string `msgpack:"protocol,omitempty"`
	User     string `msgpack:"user,omitempty"`
	Address  string `msgpack:"address,omitempty"`
}

// A State says what keeps a message in its queue. jms.MessageState explains the values.
type State string

// The states.
const (
	StateReady         State = "ready"
	StateHeld          State = "held"
	StateDelayed       State = "delayed"
	StateRetrying      State = "retrying"
	StateWaiting       State = "waiting"
	StateMoving        State = "moving"
	StateExpired       State = "expired"
	StateDeadLettering State = "dead-lettering"
)

// States returns all the states.
func States() []State {
	return []State{StateReady, StateHeld, StateDelayed, StateRetrying, StateWaiting, StateMoving, StateExpired, StateDeadLettering}
}

// A MessageStatus describes a stored message. jms.MessageInfo explains the fields.
type MessageStatus struct {
	State     State     `msgpack:"state"`
	Arrived   Millis    `msgpack:"arrived,omitempty"`
	Due       Millis    `msgpack:"due,omitempty"`
	Holder    *Identity `msgpack:"holder,omitempty"`
	HeldSince Millis    `msgpack:"held_since,omitempty"`
	Started   bool      `msgpack:"started,omitempty"`
	MovingTo  string    `msgpack:"moving_to,omitempty"`
}

// An Identity says who a consumer is. jms.ConsumerIdentity explains the fields.
type Identity struct {
	Number   uint64 `msgpack:"number"`
	Node     string `msgpack:"node"`
	Protocol string `msgpack:"protocol"`
	User     string `msgpack:"user,omitempty"`
	Address  string `msgpack:"address,omitempty"`
	Via      string `msgpack:"via,omitempty"`
}

// A Consumer describes a consumer at its home. jms.ConsumerInfo explains the fields.
type Consumer struct {
	Identity Identity `msgpack:"identity"`
	Queue    string   `msgpack:"queue"`
	// From is the queue, or the topic of the subscription.
	From     string `msgpack:"from"`
	Selector string `msgpack:"selector,omitempty"`
	Since    Millis `msgpack:"since,omitempty"`
	Prefetch int    `msgpack:"prefetch,omitempty"`
	Credit   int    `msgpack:"credit,omitempty"`
	Passive  bool   `msgpack:"passive,omitempty"`
	Standby  bool   `msgpack:"standby,omitempty"`

	Started   int           `msgpack:"started,omitempty"`
	Fetched   int           `msgpack:"fetched,omitempty"`
	HeldSince Millis        `msgpack:"held_since,omitempty"`
	Held      []HeldMessage `msgpack:"held,omitempty"`
}

// A HeldMessage is a message that a consumer holds. jms.HeldMessage explains the fields.
type HeldMessage struct {
	ID         string `msgpack:"id"`
	Since      Millis `msgpack:"since"`
	Deadline   Millis `msgpack:"deadline,omitempty"`
	Started    bool   `msgpack:"started,omitempty"`
	Deliveries int    `msgpack:"deliveries,omitempty"`
}

// A GossipMember is a member of a gossip group. jms.GossipMember explains the fields.
type GossipMember struct {
	Name        string   `msgpack:"name"`
	Address     string   `msgpack:"address"`
	FailedSince Millis   `msgpack:"failed_since,omitempty"`
	Status      string   `msgpack:"status,omitempty"`
	Node        string   `msgpack:"node,omitempty"`
	ReplicaSet  string   `msgpack:"set,omitempty"`
	Endpoints   []string `msgpack:"endpoints,omitempty"`
	Homes       []string `msgpack:"homes,omitempty"`
	Self        bool     `msgpack:"self,omitempty"`
	Linked      bool     `msgpack:"linked,omitempty"`
}

// Size returns about how many bytes m takes in an operation.
func (m *GossipMember) Size() int {
	size := 1024 + len(m.Status)
	for _, list := range [][]string{m.Endpoints, m.Homes} {
		for _, text := range list {
			size += len(text) + 2
		}
	}
	return size
}
