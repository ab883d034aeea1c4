package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/transport"
)

const (
	// replicaGrace is how long the other peers have to answer, once one replica has
	// answered. A replica set is meant to work while some replicas are silent.
	replicaGrace = 500 * time.Millisecond
	// dialPoll is how often to check the dials that have not ended.
	dialPoll = 5 * time.Millisecond
)

// A contact is what was found at one --peer.
type contact struct {
	endpoint string
	id       string
	// replica is the node's name in its replica set, if it is in one. set is the id of that
	// replica set, once it has formed.
	replica, set string
	err          error // why there is no link
}

func (c contact) isReplica() bool { return c.replica != "" }

// reach waits for a link to every endpoint. But once one endpoint proves to be a replica,
// reach gives up on the endpoints that have failed or that are slow. It calls foundNode, if
// that is set, as soon as an endpoint proves not to be a replica.
func reach(ctx context.Context, node *jms.Node, endpoints []string, foundNode func(i int, c contact)) []contact {
	contacts := make([]contact, len(endpoints))
	waiting, giveUp := context.WithCancelCause(ctx)
	var dialling, watching sync.WaitGroup
	var once sync.Once
	for i, endpoint := range endpoints {
		dialling.Go(func() {
			c := dial(waiting, node, endpoint)
			if c.isReplica() {
				once.Do(func() { watching.Go(func() { giveUp(waitForOtherDials(waiting, node, endpoints)) }) })
			} else if c.err == nil && foundNode != nil {
				foundNode(i, c)
			}
			contacts[i] = c
		})
	}
	dialling.Wait()
	giveUp(nil)
	watching.Wait()
	return contacts
}

var errNoAnswer = errors.New("no answer")

// waitForOtherDials waits for replicaGrace, or less if every dial has succeeded or failed
// before then. It returns the cause with which to cancel the remaining dials.
func waitForOtherDials(ctx context.Context, node *jms.Node, endpoints []string) error {
	ctx, cancel := context.WithTimeout(ctx, replicaGrace)
	defer cancel()
	_ = poll(ctx, dialPoll, func() bool { // the grace may run out
		peers := node.Stats().Peers
		return !slices.ContainsFunc(endpoints, func(endpoint string) bool { return isPending(ctx, node, peers, endpoint) })
	})
	return errNoAnswer
}

// isPending reports whether the dial of an endpoint has neither failed nor led to a link.
func isPending(ctx context.Context, node *jms.Node, peers []jms.PeerStats, endpoint string) bool {
	canonical, _ := transport.ParseConnect(endpoint) // the node has taken it
	if slices.ContainsFunc(peers, func(p jms.PeerStats) bool { return p.Endpoint == canonical.String() && p.Error != "" }) {
		return false
	}
	moment, cancel := context.WithTimeout(ctx, dialPoll)
	defer cancel()
	_, err := node.WaitPeer(moment, endpoint)
	return err != nil
}

func dial(ctx context.Context, node *jms.Node, endpoint string) contact {
	for {
		id, err := node.WaitPeer(ctx, endpoint)
		if err != nil {
			return contact{endpoint: endpoint, err: explain(ctx, err)}
		}
		for _, p := range node.Stats().Peers {
			if p.Node == id && p.Linked {
				return contact{endpoint: endpoint, id: id, replica: p.Replica, set: p.ReplicaSet}
			}
		}
		// The link has just been lost.
	}
}

// awaitAll waits for a link to every peer, for a job that would be incomplete without one
// of them. If any peer is a replica, the peers that do not answer are assumed to be
// replicas of the same replica set.
func (f *peerFlags) awaitAll(ctx context.Context, std *streams, node *jms.Node) error {
	contacts := reach(ctx, node, f.Peer, nil)
	hasReplicaSet := slices.ContainsFunc(contacts, contact.isReplica)
	for _, c := range contacts {
		switch {
		case c.err == nil:
		case !hasReplicaSet:
			return c.err
		default:
			std.note("going on without %s, which is assumed to be in the same replica set", c.endpoint)
		}
	}
	return nil
}
