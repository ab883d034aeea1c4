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
	id      string
	caller  *jms.Node
	members []contact // those of the set that answered, if this is a set
}

// remoteAt takes one node's contact, or those of one set's members. A set is asked by
// its own id where that is known, since that outlasts any one member.
func remoteAt(node *jms.Node, contacts ...contact) remote {
	r := remote{id: contacts[0].id, caller: node}
	if contacts[0].isMember() {
		r.members = contacts
	}
	for _, c := range r.members {
		r.id = cmp.Or(c.set, r.id)
	}
	r.Admin = node.Admin(r.id)
	return r
}

type remoteDialler func(ctx context.Context, node *jms.Node, endpoints []string) (remote, error)

// dialRemote reaches one node, or any members of one set.
func dialRemote(ctx context.Context, node *jms.Node, endpoints []string) (remote, error) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	// A node that is no member is either the only peer or a mistake.
	contacts, err := oneHome(reach(ctx, node, endpoints, func(int, contact) { enough() }))
	if err != nil {
		return remote{}, err
	}
	return remoteAt(node, contacts...), nil
}

// dialMembers is dialRemote for a look at a set that may be in disorder. It takes the set
// that most of the endpoints are in, whose view then says what is wrong with the others.
func dialMembers(ctx context.Context, node *jms.Node, endpoints []string) (remote, error) {
	contacts := reach(ctx, node, endpoints, nil)
	var most []contact
	for _, c := range contacts {
		fellows := slices.DeleteFunc(slices.Clone(contacts), func(o contact) bool { return !o.isMember() || o.set != "" && o.set != c.set })
		if len(fellows) > len(most) {
			most = fellows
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

// oneHome returns the contacts that answered, if those are one node or members of one set.
func oneHome(contacts []contact) ([]contact, error) {
	linked := slices.DeleteFunc(slices.Clone(contacts), func(c contact) bool { return c.err != nil })
	if len(linked) == 0 {
		return nil, contacts[0].err
	}
	var formed contact
	for _, c := range linked {
		switch {
		case len(contacts) > 1 && !c.isMember():
			return nil, fmt.Errorf("admin acts on one node or one replica set, and %s is no member of a set: give one --peer", c.endpoint)
		case c.set == "":
		case formed.set == "":
			formed = c
		case c.set != formed.set:
			return nil, fmt.Errorf("admin acts on one replica set, and %s and %s are members of different ones: give the members of one", formed.endpoint, c.endpoint)
		}
	}
	return linked, nil
}

// replicas returns the best view of the set that a member gives.
func (r remote) replicas(ctx context.Context) (jms.ReplicaSetStats, error) {
	if len(r.members) == 0 {
		return r.ReplicaSet(ctx) // the node says why it has none
	}
	best := slices.MaxFunc(askViews(ctx, r.caller, r.members), view.compare)
	return best.ReplicaSetStats, best.err
}

// A view is one member's answer about its set.
type view struct {
	jms.ReplicaSetStats
	err error
}

// compare ranks views: an answer above none, then one with a leader, then a later term.
func (v view) compare(other view) int {
	rank := func(v view) int {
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

// askViews asks some members at once. After the first answer the rest have memberGrace.
func askViews(ctx context.Context, node *jms.Node, members []contact) []view {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	grace := time.AfterFunc(memberGrace, func() { giveUp(errNoAnswer) })
	grace.Stop()
	defer grace.Stop()
	startGrace := sync.OnceFunc(func() { grace.Reset(memberGrace) })
	views := make([]view, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			set, err := node.Admin(member.id).ReplicaSet(ctx)
			views[i] = (view{set, explain(ctx, err)})
			if err == nil || errors.Is(err, jms.ErrDenied) {
				startGrace()
			}
		})
	}
	asking.Wait()
	return views
}
