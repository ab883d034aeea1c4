package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skeinmq/skein/jms"
)

// atEachHome runs job at the stopped node, or else at each linked node and replica set. It
// ignores [jms.ErrNotFound] from job, unless job returns that at every home.
func (f *targetFlags) atEachHome(node *jms.Node, job func(*jms.Admin) error) error {
	homes := []string{node.ID()}
	if f.Dir == "" {
		homes = linkedHomes(node)
	}
	missing, found := errors.New("the link to every --peer has been lost"), false
	for _, id := range homes {
		switch err := job(node.Admin(id)); {
		case errors.Is(err, jms.ErrNotFound):
			missing = err
		case err != nil:
			return err
		default:
			found = true
		}
	}
	if !found {
		return missing
	}
	return nil
}

// linkedHomes returns the ids of the linked nodes, with the id of a replica set in place of
// the ids of its replicas.
func linkedHomes(node *jms.Node) (ids []string) {
	var unformed string // a replica that does not know its replica set's id yet
	hasReplicaSet := false
	for _, p := range node.Stats().Peers {
		switch {
		case p.Node == "":
		case p.Replica != "" && p.ReplicaSet == "":
			unformed = p.Node
		case p.Linked:
			ids, hasReplicaSet = append(ids, cmp.Or(p.ReplicaSet, p.Node)), hasReplicaSet || p.ReplicaSet != ""
		}
	}
	if unformed != "" && !hasReplicaSet {
		ids = append(ids, unformed)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
