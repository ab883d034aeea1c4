package replica

import (
	"fmt"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// whyAbsent returns why the named replica cannot be reached at p, which may be nil. The text
// continues a sentence that starts with the name. It is empty if the replica is there.
func (inst *instance) whyAbsent(p *peer, name string) string {
	switch {
	case p == nil:
		return "has this replica's own endpoint"
	case p.link == nil:
		if err := inst.links.Dial(p.endpoint).Err; err != nil {
			return wire.Printable(fmt.Sprintf("is unreachable (%s: %v)", p.endpoint, err))
		}
		return "is unreachable (" + p.endpoint + ")"
	case p.statusAt == 0:
		if own, seated := inst.known.seatOf(inst.self.ID); seated && own.Endpoint != inst.ownEndpoint() {
			return "does not accept this node as a replica: the replica set has " + own.Name + " at " + own.Endpoint + ", and its own list says " + inst.ownEndpoint()
		}
		return "does not accept this node as a replica: it may be unable to dial back, or not list " + inst.self.Name
	case !inst.present(p):
		return "has gone silent"
	case p.status.Name != name:
		return "is not at " + p.endpoint + ", where " + p.status.Name + " answers"
	case inst.copy != nil && p.status.Table.Set != "" && p.status.Table.Set != inst.setID():
		return "has a copy of another replica set"
	}
	return ""
}

const lostItsCopy = "has lost its copy, and its vote with it"

// whyVacant is whyAbsent for the replica that holds a seat, with the seat's own Raft id. A
// replica of the same name with another id has lost its copy, and does not count.
func (inst *instance) whyVacant(s seat) string {
	if s.ID == inst.self.ID {
		return ""
	}
	if p := inst.peerFor(s.ID); inst.present(p) {
		return inst.whyAbsent(p, s.Name)
	}
	endpoint := inst.endpointOf(s)
	if why := inst.whyAbsent(inst.peers[endpoint], s.Name); why != "" && endpoint != inst.ownEndpoint() {
		return why
	}
	return lostItsCopy
}

// absentees returns a line of explanation for each seat whose replica is not present.
func (inst *instance) absentees(seats []seat) (why []string) {
	for _, s := range seats {
		if vacant := inst.whyVacant(s); vacant != "" {
			why = append(why, s.Name+" "+vacant)
		}
	}
	return why
}
