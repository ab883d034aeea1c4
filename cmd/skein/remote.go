package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms"
)

// A remote is a node, or a replica set, that is being administered.
type remote struct {
	*jms.Admin
	id       string
	caller   *jms.Node
	replicas []contact // those that answered, if this is a replica set
}

// remoteAt returns the remote for one node's contact, or for the contacts of one replica
// set. It addresses a replica set by the replica set's own id where that is known, since
// that id outlasts any one replica.
func remoteAt(node *jms.Node, contacts ...contact) remote {
	r := remote{id: contacts[0].id, caller: node}
	if contacts[0].isReplica() {
		r.replicas = contacts
	}
	for _, c := range r.replicas {
		r.id = cmp.Or(c.set, r.id)
	}
	r.Admin = node.Admin(r.id)
	return r
}

type remoteDialler func(ctx context.Context, node *jms.Node, endpoints []string) (remote, error)

// dialRemote reaches one node, or any replicas of one replica set.
func dialRemote(ctx context.Context, node *jms.Node, endpoints []string) (remote, error) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	// Stop waiting as soon as a node proves not to be a replica: it is either the only
	// peer, or a mistake.
	contacts, err := oneHome(reach(ctx, node, endpoints, func(int, contact) { enough() }))
	if err != nil {
		return remote{}, err
	}
	return remoteAt(node, contacts...), nil
}

// dialReplicas is dialRemote for listing a replica set that may be misconfigured. It takes
// the replica set that most of the endpoints are in, whose report then says what is wrong
// with the other endpoints.
func dialReplicas(ctx context.Context, node *jms.Node, endpoints []string) (remote, error) {
	contacts := reach(ctx, node, endpoints, nil)
	var most []contact
	for _, c := range contacts {
		sameSet := slices.DeleteFunc(slices.Clone(contacts), func(o contact) bool { return !o.isReplica() || o.set != "" && o.set != c.set })
		if len(sameSet) > len(most) {
			most = sameSet
		}
	}
	if len(most) > 0 {
		contacts = most
	}
	contacts, err := oneHome(contacts)
	if err != nil {
		return remote{}, err
	}
	return remoteAt(node, contacts...), nil
}

// oneHome returns the contacts that answered, if those are one node or replicas of one
// replica set.
func oneHome(contacts []contact) ([]contact, error) {
	linked := slices.DeleteFunc(slices.Clone(contacts), func(c contact) bool { return c.err != nil })
	if len(linked) == 0 {
		return nil, contacts[0].err
	}
	var formed contact
	for _, c := range linked {
		switch {
		case len(contacts) > 1 && !c.isReplica():
			return nil, fmt.Errorf("admin acts on one node or one replica set, and %s is not a replica: give one --peer", c.endpoint)
		case c.set == "":
		case formed.set == "":
			formed = c
		case c.set != formed.set:
			return nil, fmt.Errorf("admin acts on one replica set, and %s and %s are in different ones: give the replicas of one", formed.endpoint, c.endpoint)
		}
	}
	return linked, nil
}

// replicaSet returns the best report on the replica set that any of its replicas gives.
func (r remote) replicaSet(ctx context.Context) (jms.ReplicaSetStats, error) {
	if len(r.replicas) == 0 {
		return r.ReplicaSet(ctx) // the node says why it has none
	}
	best := slices.MaxFunc(askReplicas(ctx, r.caller, r.replicas), report.compare)
	return best.ReplicaSetStats, best.err
}

// A report is one replica's answer about its replica set.
type report struct {
	jms.ReplicaSetStats
	err error
}

// compare ranks reports: an answer above an error, then an answer with a leader, and then a
// later term.
func (v report) compare(other report) int {
	rank := func(v report) int {
		switch {
		case v.err != nil:
			return 0
		case v.Leader == "":
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(v), rank(other)), cmp.Compare(v.Term, other.Term))
}

// askReplicas asks some replicas at once for their reports. After the first answer, the
// rest have replicaGrace in which to answer.
func askReplicas(ctx context.Context, node *jms.Node, replicas []contact) []report {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	grace := time.AfterFunc(replicaGrace, func() { giveUp(errNoAnswer) })
	grace.Stop()
	defer grace.Stop()
	startGrace := sync.OnceFunc(func() { grace.Reset(replicaGrace) })
	reports := make([]report, len(replicas))
	var asking sync.WaitGroup
	for i, replica := range replicas {
		asking.Go(func() {
			set, err := node.Admin(replica.id).ReplicaSet(ctx)
			reports[i] = (report{set, explain(ctx, err)})
			if err == nil || errors.Is(err, jms.ErrDenied) {
				startGrace()
			}
		})
	}
	asking.Wait()
	return reports
}
