package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms"
)

type listCommand struct {
	What choice  `arg:"" optional:"" default:"resources" enum:"resources,queues,subscriptions,bindings,peers,outbox,replicas,consumers,members,disk" help:"resources (the default): all that is declared. queues: their figures. consumers: who they are, and what they hold. members: those of the gossip group. replicas: the roles and lag of a replica set's replicas. disk: its space and sync time. subscriptions, bindings, peers or outbox."`
	Of   *string `arg:"" optional:"" help:"For consumers: only those of queue:NAME, topic:PATTERN or subscription:NAME."`
	subscriptionFlags

	of queueName
}

// Validate refuses a command line that cannot work.
func (c *listCommand) Validate() (err error) {
	switch {
	case c.Of == nil && c.subscriptionFlags == subscriptionFlags{}:
	case c.What != "consumers":
		return errors.New(`only "list consumers" takes a destination`)
	case c.Of == nil:
		return errors.New("give the subscription as subscription:NAME, or with its topic:PATTERN")
	default:
		c.of, err = c.parseName(*c.Of)
	}
	return err
}

// Run prints the listing.
func (c *listCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	var listing fmt.Stringer // as JSON too
	dial := dialRemote
	if c.What == "replicas" || c.What == "members" {
		dial = dialReplicas
	}
	err := admin.doAt(ctx, std, dial, func(ctx context.Context, r remote) (err error) {
		listing, err = c.fetch(ctx, r)
		return err
	})
	if err != nil {
		return err
	}
	return admin.listing(std, listing)
}

func (c *listCommand) fetch(ctx context.Context, r remote) (fmt.Stringer, error) {
	switch c.What {
	case "resources":
		resources, err := r.Resources(ctx)
		return listResources(resources), err
	case "bindings":
		resources, err := r.Resources(ctx)
		return listBindings(resources.Bindings), err
	case "subscriptions":
		resources, err := r.Resources(ctx)
		return subscriptionList(listResources(resources).Subscriptions), err
	case "replicas":
		set, err := r.replicaSet(ctx)
		return replicaList(set), err
	case "consumers":
		return c.fetchConsumers(ctx, r)
	case "members":
		return fetchGossipMembers(ctx, r)
	case "disk":
		return fetchDisk(ctx, r)
	case "peers":
		stats, err := r.Stats(ctx)
		return listPeers(stats, r.caller.ID()), err
	case "outbox":
		stats, err := r.Stats(ctx)
		return listOutbox(stats), err
	default:
		stats, err := r.Stats(ctx)
		return listQueues(stats), err
	}
}

type queueEntry struct {
	jms.QueueStats
	OldestAge float64       `json:"oldest_age_seconds"`
	Kind      jms.QueueKind `json:"kind"`
}

type queueList []queueEntry

func listQueues(stats jms.Stats) queueList {
	list := queueList{}
	for _, q := range stats.Queues {
		list = append(list, queueEntry{q, age(q.Oldest), q.Kind()})
	}
	return list
}

func (l queueList) String() string {
	headings := []string{"QUEUE", ">MESSAGES", ">BYTES", ">DELAYED", ">UNACKED", ">CONSUMERS", ">OLDEST", ">ENQUEUED", ">ACKED", ">REDELIVERED", ">DEAD", ">EXPIRED", ">DROPPED",
		">REPEATS", ">WAITING"}
	if slices.ContainsFunc(l, func(q queueEntry) bool { return q.Kind != jms.KindQueue }) {
		headings = append(headings, "FOR")
	}
	t := newTable(headings...)
	for _, q := range l {
		cells := []any{q.Name, q.Messages, q.Bytes, q.Delayed, q.Unacknowledged, q.Consumers, ageCell(q.Oldest),
			q.Enqueued, q.Acknowledged, q.Redelivered, q.DeadLettered, q.Expired, q.Dropped, q.Repeats, q.Waiting, q.purpose()}
		t.add(cells[:len(headings)]...)
	}
	return t.String()
}

// purpose says what a queue that the node made is for.
func (q *queueEntry) purpose() string {
	switch q.Kind {
	case jms.KindQueue:
		return ""
	case jms.KindOutbox:
		return fmt.Sprintf("outbox for %s", q.For)
	case jms.KindLane:
		return fmt.Sprintf("outbox for %s, bound to node %s", q.For, q.Home)
	case jms.KindDurable, jms.KindShared, jms.KindPrivate:
		return fmt.Sprintf("%s to %s", q.Kind, q.For)
	default:
		return string(q.Kind)
	}
}

type outboxEntry struct {
	queueEntry
	HomeLinked bool `json:"home_linked"`
}

type outboxList []outboxEntry

// listOutbox returns the parts of the outbox in which messages wait.
func listOutbox(stats jms.Stats) outboxList {
	linked := map[string]bool{}
	for _, p := range stats.Peers {
		linked[p.Node] = linked[p.Node] || p.Linked
	}
	list := outboxList{}
	for _, q := range listQueues(stats) {
		if q.Messages > 0 && (q.Home != "" || q.Kind == jms.KindOutbox) {
			list = append(list, outboxEntry{q, linked[q.Home]})
		}
	}
	return list
}

func (l outboxList) String() string {
	t := newTable("DESTINATION", "HOME", ">MESSAGES", ">BYTES", ">OLDEST", "WAITS FOR")
	for _, q := range l {
		awaited := "any home"
		switch {
		case q.HomeLinked:
			awaited = "its home's answer"
		case q.Home != "":
			awaited = "its home, which is not linked"
		}
		t.add(q.For, q.Home, q.Messages, q.Bytes, ageCell(q.Oldest), awaited)
	}
	return t.String()
}

type peerList []jms.PeerStats

// listPeers returns the node's peers, without the link by which caller asked.
func listPeers(stats jms.Stats, caller string) peerList {
	return slices.DeleteFunc(append(peerList{}, stats.Peers...), func(p jms.PeerStats) bool { return p.Node == caller })
}

func (l peerList) String() string {
	// A key gets a column only if it says more than the user does.
	columns := []string{"NODE", "ADDRESS", "USER", ">SENT", ">RECEIVED", ">UNCONFIRMED", "STATE", "KEY"}
	if !slices.ContainsFunc(l, func(p jms.PeerStats) bool { return p.Key != "" && p.Key != p.User }) {
		columns = columns[:len(columns)-1]
	}
	t := newTable(columns...)
	for _, p := range l {
		cells := []any{p.Node, cmp.Or(p.Endpoint, p.Address), p.User, p.Sent, p.Received, p.Unconfirmed, linkState(p), p.Key}
		t.add(cells[:len(columns)]...)
	}
	return t.String()
}

func linkState(p jms.PeerStats) string {
	if p.Linked {
		return "linked"
	}
	return "down: " + cmp.Or(p.Error, "dialling")
}
