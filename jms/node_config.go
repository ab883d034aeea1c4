package jms

import (
	"context"
	"log/slog"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/socket"
)

// Config sets up a Node. The zero Config gives one that keeps everything in
// memory and has no links.
type Config struct {
	// Dir holds the node's store, and is created if need be. With none, nothing
	// outlasts the node, and it has a new id at each start.
	Dir string

	// Bind is an endpoint to listen on, such as "tcp://127.0.0.1:7400".
	Bind string
	// Peers are the endpoints of nodes to keep a link to. A link works both
	// ways, so only one of two nodes need name the other. It does no harm if both
	// do, or if a node names itself.
	Peers []string

	// Replica and Replicas make the node a member of a replica set: three or five nodes
	// that are one home together, and go on while a majority of them runs. Replicas has
	// the endpoint of each member by its name, and Replica is this one's name. The same
	// values serve the first start, a restart, and a start with an empty Dir. Bind is the
	// member's own endpoint by default.
	//
	// What a member declares, posts and administers is the set's. Other nodes name every
	// member in their Peers.
	Replica  string
	Replicas map[string]string

	// Resources are declared before the first link opens or, by a member, as soon as its
	// set has a leader.
	Resources Resources

	// Server sets up the socket that listens, and Client those that dial: their
	// security, TLS, transports, heartbeats and redialling. The node chooses its
	// own identity, overflow and message size.
	Server, Client socket.Config
	// Insecure lets the node listen beyond this machine although Server
	// authenticates nobody. A transport in Server.Transports counts as reaching
	// beyond this machine, unless it is a transport.Local that says otherwise.
	Insecure bool
	// Authorize decides what linked nodes may do here, and refuses with an
	// error, whose text they see. Without it they may send, consume and host,
	// and nothing else. It is called for many links at once, and holds up others
	// while it runs.
	Authorize func(Access) error
	// Intercept sees each message that comes to this node as its home, after
	// Authorize and before it is routed. It may change m, its Destination too,
	// or reject it with an error, which the sender gets as an [ErrIntercepted].
	// It is called as Authorize is, and for this node's own sends too. It may
	// see a message again if that had to be sent again, and must not wait for
	// the node. For a client of this node's STOMP or AMQP listener, from has that
	// client's user and address.
	Intercept func(from Access, m *codec.Message) error

	// SetUserID has the node set the [UserID] property of each message that it stores to
	// the user whom the sender's link was authenticated as. With no such user it removes
	// the property. The node's own sends have the user that [OnBehalfOf] names, or none.
	SetUserID bool
	// Gateways are the users whose nodes may send on behalf of others, as one with a
	// STOMP listener does. Such a node needs SetUserID too.
	Gateways []string

	// OutboxMessages and OutboxBytes bound what Post holds for each destination.
	// The defaults are those of a queue.
	OutboxMessages, OutboxBytes int64

	// Tracer, if set, is told of what the application sends, receives and settles. A
	// node without one passes a trace's context on, as it does any property.
	Tracer Tracer

	// OnReload, if set, answers [Admin.Reload]. As a rule it reads the program's settings
	// again, and returns what n's [Node.Reconfigure] does. Calls do not overlap, and ctx ends
	// when the node stops. Close waits for it.
	OnReload func(ctx context.Context, n *Node) (ReloadResult, error)

	// Logger, if set, is told of links, of handlers that fail, and of up to one
	// refusal a second. Its handler must not call the node.
	Logger *slog.Logger
}
