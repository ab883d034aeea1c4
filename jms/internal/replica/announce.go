package replica

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
)

// An announcer passes the location of the home from the instance to the replica's node. latest
// is the instance's current announcement, and announced is the last one that Config.Changed
// has been given.
type announcer struct {
	latest, announced announcement
	wake              chan struct{}
}

// An announcement says where the home runs. leader is the leader's name, and pass is the pass
// by which the leader knows this replica.
type announcement struct {
	wire.Leadership
	leader, pass string
}

func newAnnouncer() announcer {
	return announcer{latest: announcement{Leadership: wire.Leadership{NoLeaderReason: "the replica is starting"}}, wake: make(chan struct{}, 1)}
}

// reassess runs after a change in what the replica knows of itself or of its peers. It works
// out again how much room there is, where the home runs, and whether to found the replica set.
func (inst *instance) reassess() {
	inst.progress.Broadcast()
	if inst.ctx.Err() != nil {
		return
	}
	inst.room.Store(inst.majorityRoom())
	if r := inst.announcement(); r != inst.announcer.latest {
		inst.announcer.latest = r
		select {
		case inst.announcer.wake <- struct{}{}:
		default:
		}
	}
	if inst.unformed() {
		inst.founding, _ = inst.planFounding()
		if inst.founding != nil {
			inst.fail(errFounding)
		}
	}
}

// majorityRoom returns the most room that enough other voters have to make a majority together
// with this replica.
func (inst *instance) majorityRoom() int64 {
	voters := inst.known.voters()
	var rooms []int64
	for _, s := range voters {
		if p := inst.peerFor(s.ID); inst.present(p) {
			rooms = append(rooms, p.status.Room)
		}
	}
	others := majority(len(voters)) - 1
	if others == 0 || len(rooms) < others {
		return math.MaxInt64 // nothing can be confirmed, and not for want of room
	}
	slices.Sort(rooms)
	return rooms[len(rooms)-others]
}

func (inst *instance) announcement() announcement {
	r := announcement{Leadership: wire.Leadership{Home: inst.known.Home}}
	if inst.serving {
		r.Term, r.Here, r.leader = inst.term.Number, true, inst.self.Name
		return r
	}
	for _, p := range inst.peers {
		s := &p.status
		if inst.present(p) && s.Serving && s.Table.Set == inst.known.Set && s.Term >= max(r.Term, inst.hard.Term) {
			r.Term, r.Endpoint, r.leader, r.pass = s.Term, p.endpoint, s.Name, s.Pass
		}
	}
	_, named := inst.known.find(func(s seat) bool { return s.Name == inst.self.Name })
	switch {
	case inst.unformed():
		_, r.NoLeaderReason = inst.planFounding()
	case inst.hasHome:
		return announcement{Leadership: wire.Leadership{NoLeaderReason: "the directory of replica " + inst.self.Name + " has a home of its own, and the replica set has formed without it: save its messages, and then give the replica an empty directory"}}
	case !named:
		return announcement{Leadership: wire.Leadership{Home: r.Home, NoLeaderReason: "replica " + inst.self.Name + " has no place in the replica set: it has been removed, or has yet to be added"}}
	case r.Term == 0:
		r.NoLeaderReason = inst.whyNoLeader()
	}
	return r
}

func (inst *instance) whyNoLeader() string {
	voters := inst.known.voters()
	absent := inst.absentees(voters)
	switch present := len(voters) - len(absent); {
	case present < majority(len(voters)):
		absent = append(absent, inst.remedies(voters)...)
		return fmt.Sprintf("replica %s reaches only %d of the %d that vote, and a majority is %d: %s", inst.self.Name, present, len(voters), majority(len(voters)), strings.Join(absent, "; "))
	case inst.leads() && inst.term == nil && inst.hard.Commit < inst.lastIndex:
		return "replica " + inst.self.Name + " has been elected, and waits for a majority to catch up"
	case inst.leads():
		return "replica " + inst.self.Name + " is taking over or handing over"
	}
	return "the replicas are electing one"
}

// remedies suggests what an operator can do about a missing majority.
func (inst *instance) remedies(voters []seat) (remedies []string) {
	for _, name := range inst.unverifiedCallers() {
		// If the dial was rejected then it did reach the replica, and its own error says what
		// to change.
		if err := inst.links.Dial(inst.cfg.Replicas[name]).Err; !errors.Is(err, socket.ErrRejected) && !errors.Is(err, io.EOF) {
			remedies = append(remedies, "a node that calls itself "+name+" cannot be dialled back: if it has moved or is new, bring this replica's list up to date")
			break
		}
	}
	kept := slices.DeleteFunc(slices.Clone(voters), func(s seat) bool { return inst.whyVacant(s) == lostItsCopy })
	if len(kept) < majority(len(voters)) {
		remedies = append(remedies, "unless those get their directories back, recover the replica set from a replica that has a copy")
	}
	return remedies
}

// announceLoop calls Config.Changed for each new announcement. If several come at once, it
// passes on only the latest.
func (inst *instance) announceLoop() {
	var last announcement
	for {
		select {
		case <-inst.ctx.Done():
			inst.cfg.Changed(wire.Leadership{Home: last.Home, NoLeaderReason: "replica " + inst.cfg.Name + " is starting again, or stopping"}, "")
			return
		case <-inst.announcer.wake:
		}
		inst.mu.Lock()
		r := inst.announcer.latest
		inst.mu.Unlock()
		if r.Term != 0 && (r.Term != last.Term || r.leader != last.leader) {
			inst.cfg.Logger.Info("the replica set has a leader", "leader", r.leader, "term", r.Term, "home", r.Home)
		}
		inst.cfg.Changed(r.Leadership, r.pass)
		last = r

		inst.mu.Lock()
		inst.announcer.announced = r
		inst.progress.Broadcast()
		inst.mu.Unlock()
	}
}
