package jms

import (
	"context"
	"log/slog"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/socket"
)

// Config sets up a Node. The zero Config gives a node that keeps everything in memory and has no
// links.
type Config struct {
	// Dir holds the node's store, and is created if need be. With no Dir, nothing outlasts the
	// node, and the node has a new id at each start.
	Dir string

	// Bind is an endpoint to listen on, such as "tcp://127.0.0.1:7400".
	Bind string
	// Peers are the endpoints of nodes to keep a link to. A link works both
	// ways, so only one of two nodes need name the other. It does no harm if both
	// do, or if a node names itself.
	Peers []string

	// Replica and Replicas make the node a replica in a replica set: three or five nodes that act
	// as one home, and keep working while a majority of them runs. Replicas has the endpoint of
	// each replica by name, and Replica is this node's name. The same values serve for the first
	// start, a restart, and a start with an empty Dir. Bind defaults to this replica's endpoint.
	//
	// Whatever a replica declares, posts or administers belongs to the replica set. Other nodes
	// name every replica in their Peers.
	Replica  string
	Replicas map[string]string

	// Resources are declared before the first link opens. A replica declares them as soon as its
	// replica set has a leader.
	Resources Resources

	// Server sets up the socket that listens, and Client the sockets that dial: their security,
	// TLS, transports, heartbeats and redialling. The node chooses its own identity, overflow and
	// message size.
	Server, Client socket.Config
	// Insecure lets the node listen beyond this machine although Server
	// authenticates nobody. A transport in Server.Transports counts as reaching
	// beyond this machine, unless it is a transport.Local that says otherwise.
	Insecure bool
	// Authorize decides what linked nodes may do at this node. It refuses by returning an error,
	// whose text the peer sees. Without Authorize, peers may send, consume and host, and nothing
	// else. It is called for many links at once, and holds up other work while it runs.
	Authorize func(Access) error
	// Intercept sees each message that comes to this node as its home, after Authorize and before
	// the message is routed. It may change m, including its Destination, or reject m with an error,
	// which the sender gets as an [ErrIntercepted]. It is called in the same way as Authorize, and
	// also for this node's own sends. It may see a message twice if the message had to be sent
	// again, and it must not wait for the node. For a client of this node's STOMP or AMQP listener,
	// from has that client's user and address.
	Intercept func(from Access, m *codec.Message) error

	// SetUserID makes the node set the [UserID] property of each message that it stores, to the
	// user under whose name the sender's link was authenticated. If there is no such user, the node
	// removes the property. The node's own sends have the user that [OnBehalfOf] names, or none.
	SetUserID bool
	// Gateways are the users whose nodes may send on behalf of others, as a node with a STOMP
	// listener does. Such a node needs SetUserID too.
	Gateways []string

	// OutboxMessages and OutboxBytes bound what Post holds for each destination.
	// The defaults are those of a queue.
	OutboxMessages, OutboxBytes int64

	// Tracer, if set, is called for what the application sends, receives and settles. A node with
	// no Tracer still passes a trace's context on, as it does any other property.
	Tracer Tracer

	// OnReload, if set, answers [Admin.Reload]. It usually reads the program's settings again, and
	// returns what n's [Node.Reconfigure] does. Calls do not overlap, and ctx ends when the node
	// stops. Close waits for a call that is running.
	OnReload func(ctx context.Context, n *Node) (ReloadResult, error)

	// Logger, if set, logs links, message handlers that fail, and up to one refusal a second. Its
	// slog.Handler must not call the node.
	Logger *slog.Logger
}
