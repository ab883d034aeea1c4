package wire

import "slices"

// A Feature is something that a node may be able to do, and announces in its
// Greeting. The protocol grows by features, so that its Version can stay.
type Feature string

// The features.
const (
	// ChecksNeeds says that a node refuses an operation whose Needs it lacks.
	ChecksNeeds Feature = "needs"
	// Releases says that a node gives back, unasked, the messages that it has been sent and
	// has not started on. A home therefore needs no timeout for those messages.
	Releases Feature = "release"
	// GuardsDeclared says that a home keeps consumers from replacing or deleting
	// a declared subscription.
	GuardsDeclared Feature = "declared"
	// NamesSuspects says that a home sets Suspect and Alone in an Attempt.
	NamesSuspects Feature = "suspects"
	// KnowsTimeToLive, Deduplicates and OrdersGroups say that a home knows a Queue's
	// TimeToLive, DedupWindow and Ordered.
	KnowsTimeToLive Feature = "ttl"
	Deduplicates    Feature = "dedup"
	OrdersGroups    Feature = "groups"
	// Partitioned says that a node announces its Keyed destinations, and follows their
	// Partitions when it sends to the Keyed destinations of other nodes.
	Partitioned Feature = "partitions"
	// Relays says that a home takes a message for another node's temporary destination,
	// into that node's queue of replies.
	Relays Feature = "relay"
	// FollowsReplicaSets says that a node understands a Lead operation, and dials the leader
	// that it names. A node without this feature is greeted by the replica set's home if it
	// dials the leader, and is refused by the other replicas.
	FollowsReplicaSets Feature = "sets"
	// ModelsAMQP says that a home knows the settings of queues, exchanges and bindings for
	// which Resources.Needs returns this feature.
	ModelsAMQP Feature = "amqp"
	// ServesSessions says that a home knows the operations Describe, Create, Stop and
	// Leave, an attach's Terms, and a delete's conditions.
	ServesSessions Feature = "sessions"
	// BacksUp says that a node knows the operation Backup.
	BacksUp Feature = "backup"
	// Moves says that a node knows the operations MoveOut, MoveIn, Drain and Undrain, and
	// sends nothing new to a home that announces that it is draining.
	Moves Feature = "move"
	// Reloads says that a node knows the operation Reload.
	Reloads Feature = "reload"
	// Inspects says that a node knows the operations ListConsumers, ListMembers,
	// FindSubscription and PurgeSelected, and a browse's Inspection, and can browse any queue
	// that its Stats show.
	Inspects Feature = "inspect"
)

// Features returns the features that this version of Skein has.
func Features() []Feature {
	return []Feature{
		ChecksNeeds, Releases, GuardsDeclared, NamesSuspects, KnowsTimeToLive, Deduplicates, OrdersGroups, Partitioned, Relays, FollowsReplicaSets,
		ModelsAMQP, ServesSessions, BacksUp, Moves, Reloads, Inspects,
	}
}

// Has reports whether the node that sent g has a feature.
func (g *Greeting) Has(f Feature) bool { return slices.Contains(g.Features, f) }

// Check returns an Unsupported error if the node that sent g lacks one of needs.
func (g *Greeting) Check(needs []Feature) error {
	for _, f := range needs {
		if !g.Has(f) {
			return Unsupported.Errorf("node %s does not have the feature %.40q: upgrade that node", g.Node, f)
		}
	}
	return nil
}
