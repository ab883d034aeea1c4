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
	// memberGrace is how long the other peers have to answer, once a member of a replica
	// set has. A set is meant to work while some members are silent.
	memberGrace = 500 * time.Millisecond
	// dialPoll is the time between looks at the dials that have not ended.
	dialPoll = 5 * time.Millisecond
)

// A contact is what was found at one --peer.
type contact struct {
	endpoint string
	id       string
	// member is the node's name in its replica set, if it is in one. set is the id of
	// that set, once it has formed.
	member, set string
	err         error // why there is no link
}

func (c contact) isMember() bool { return c.member != "" }

// reach waits for a link to every endpoint. But once one proves to be a member of a
// replica set, it gives up on the endpoints that have failed or that are slow. It
// calls foundNode, if that is set, as soon as an endpoint proves to be no member.
func reach(ctx context.Context, node *jms.Node, endpoints []string, foundNode func(i int, c contact)) []contact {
	contacts := make([]contact, len(endpoints))
	patient, giveUp := context.WithCancelCause(ctx)
	var dialling, watching sync.WaitGroup
	var once sync.Once
	for i, endpoint := range endpoints {
		dialling.Go(func() {
			c := dial(patient, node, endpoint)
			if c.isMember() {
				once.Do(func() { watching.Go(func() { giveUp(outlastDials(patient, node, endpoints)) }) })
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

// outlastDials waits for memberGrace, or less once the only endpoints that are left
// have failed. It returns the cause with which to end their wait.
func outlastDials(ctx context.Context, node *jms.Node, endpoints []string) error {
	ctx, cancel := context.WithTimeout(ctx, memberGrace)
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
				return contact{endpoint: endpoint, id: id, member: p.Replica, set: p.ReplicaSet}
			}
		}
		// The link has just been lost.
	}
}

// awaitAll waits for a link to every peer, for a job that would be incomplete without
// one of them. Any member of a replica set stands for the peers that do not answer.
func (f *peerFlags) awaitAll(ctx context.Context, std *streams, node *jms.Node) error {
	contacts := reach(ctx, node, f.Peer, nil)
	hasSet := slices.ContainsFunc(contacts, contact.isMember)
	for _, c := range contacts {
		switch {
		case c.err == nil:
		case !hasSet:
			return c.err
		default:
			std.note("going on without %s, which is taken for a member of the replica set", c.endpoint)
		}
	}
	return nil
}
