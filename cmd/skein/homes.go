package main

import (
	"cmp"
	"errors"
	"slices"

	"github.com/skeinmq/skein/jms"
)

// atEachHome runs job at the stopped node, or at each linked node and replica set. It passes
// over those where job finds nothing, unless all are such.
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

// linkedHomes returns the ids of the linked nodes, with a replica set's in place of its members'.
func linkedHomes(node *jms.Node) (ids []string) {
	var setless string // a member that does not know its set's id yet
	hasSet := false
	for _, p := range node.Stats().Peers {
		switch {
		case p.Node == "":
		case p.Replica != "" && p.ReplicaSet == "":
			setless = p.Node
		case p.Linked:
			ids, hasSet = append(ids, cmp.Or(p.ReplicaSet, p.Node)), hasSet || p.ReplicaSet != ""
		}
	}
	if setless != "" && !hasSet {
		ids = append(ids, setless)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
