package jms

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Node sends, stores and delivers messages, inside the program that opens it. In JMS's terms, it
// is both a provider and a connection to that provider.
type Node struct {
	// A Node opens its parts, wires them together and closes them. Its methods delegate to
	// the parts, none of which knows the Node. layers.go describes them.
	*lifetime
	log     *slog.Logger
	access  *accessControl
	planner *partition.Planner
	home    *home.Home
	client  *client
	server  *adminServer
	demux   *demux
	links   *link.Manager

	// replica is set if the node is a replica, and term if it is the home of a replica set.
	replica *localReplica
	term    *leaderTerm

	started         atomic.Bool            // Open has made its dials
	linker          atomic.Pointer[linker] // set while discovery chooses the links
	reconfiguration reconfiguration
	readyChecks     singleflight.Group // lets the callers of Ready share one check
	closed          chan struct{}      // closed once shutdown has finished
	closeErr        error
}

// ID returns the random name by which other nodes know this one. The id is kept in the node's
// directory, so the node may change its address. A replica has a new id at each start; the lasting
// id of its replica set is [ReplicaSetStats.ID].
func (n *Node) ID() string { return n.home.ID() }

// Bind listens on one more endpoint, and returns that endpoint with any wildcard filled in.
func (n *Node) Bind(endpoint string) (string, error) { return n.links.Bind(endpoint) }

// Endpoints returns the endpoints that the node listens on.
func (n *Node) Endpoints() []string { return n.links.Endpoints() }

// Connect keeps a link to the node at endpoint, as Config.Peers does.
func (n *Node) Connect(endpoint string) error { return n.links.Connect(endpoint, link.Static) }

// Disconnect undoes a Connect.
func (n *Node) Disconnect(endpoint string) error { return n.links.Disconnect(endpoint, link.Static) }

// Done returns a channel that is closed when the node stops: on Close, or by
// itself if its store fails.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns why the node has stopped, or nil.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// Close stops the node, and syncs its store. Calls that are waiting fail. Messages that the node's
// consumers have not acknowledged are delivered again. If the node has a directory, its outbox
// resumes at the next start. The leader of a replica set first hands over to another replica. Close
// may be called again.
//
// Close waits for the callbacks of [OnCompletion], unless one of them takes over a second, as a
// callback that calls Close does. The remaining callbacks then run after the slow one has returned.
func (n *Node) Close() error {
	n.stop(net.ErrClosed)
	<-n.closed
	return n.closeErr
}

// shutdown runs once, when the node's lifetime ends, and closes the node's parts.
func (n *Node) shutdown() {
	defer close(n.closed)
	if err := n.Err(); !errors.Is(err, net.ErrClosed) && n.term == nil { // for a replica set's home, the replica logs the cause
		n.log.Error("stopping", "cause", err)
	}
	barrier := n.client.detachAll()
	if errors.Is(n.Err(), net.ErrClosed) {
		waitBriefly(barrier)
	}

	var err error
	if n.replica != nil {
		err = n.replica.close()
	}
	err = cmp.Or(err, n.links.Close())
	n.client.failSends()
	n.running.Wait()
	n.logLostPosts()
	n.closeErr = cmp.Or(n.home.Close(), err)
	n.client.waitForCallbacks()
}

// logLostPosts logs the posted messages that are lost with the node.
func (n *Node) logLostPosts() {
	for _, q := range n.home.Stats().Queues {
		if q.Messages > 0 && !q.Durable && wire.IsOutbox(q.Name) {
			n.log.Error("posted messages are lost: call Flush before Close, or give the node a directory", "destination", q.For, "count", q.Messages)
		}
	}
}

// WaitPeer waits until the node that Connect dials at endpoint is linked, and has announced the
// destinations that it is a home of. It returns that node's id.
func (n *Node) WaitPeer(ctx context.Context, endpoint string) (id string, err error) {
	return n.client.waitPeer(ctx, endpoint)
}

// Authorize checks a as the node would check a request from a link. It is for programs that let
// clients in by other ways. Its error is an [ErrDenied].
func (n *Node) Authorize(a Access) error { return n.access.authorize(a) }

// NewListenerSession is for Skein's STOMP and AMQP listeners, and is no part of the API: its
// parameter is an internal type, and it may change in any release. It returns a session that acts
// for one remote client. An application wants [Node.NewSession].
func (n *Node) NewListenerSession(cfg session.Config) session.Session {
	return n.client.newListenerSession(cfg)
}
