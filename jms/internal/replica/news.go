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

// news is where the home runs, on its way to the member's node.
type news struct {
	latest, announced report
	wake              chan struct{}
}

type report struct {
	wire.Leadership
	leader, pass string
}

func newNews() news {
	return news{latest: report{Leadership: wire.Leadership{Trouble: "the member is starting"}}, wake: make(chan struct{}, 1)}
}

// review draws the conclusions from all that the member knows of itself and its peers: how
// much room there is, where the home runs, and whether to found the set.
func (m *member) review() {
	m.progress.Broadcast()
	if m.ctx.Err() != nil {
		return
	}
	m.room.Store(m.majorityRoom())
	if r := m.report(); r != m.news.latest {
		m.news.latest = r
		select {
		case m.news.wake <- struct{}{}:
		default:
		}
	}
	if m.unformed() {
		m.founding, _ = m.planFounding()
		if m.founding != nil {
			m.fail(errFounding)
		}
	}
}

// majorityRoom returns the room that enough voters have to make a majority with this one.
func (m *member) majorityRoom() int64 {
	voters := m.known.voters()
	var rooms []int64
	for _, s := range voters {
		if p := m.peerFor(s.ID); m.present(p) {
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

func (m *member) report() report {
	r := report{Leadership: wire.Leadership{Home: m.known.Home}}
	if m.serving {
		r.Term, r.Here, r.leader = m.term.Number, true, m.self.Name
		return r
	}
	for _, p := range m.peers {
		s := &p.status
		if m.present(p) && s.Serving && s.Table.Set == m.known.Set && s.Term >= max(r.Term, m.hard.Term) {
			r.Term, r.Endpoint, r.leader, r.pass = s.Term, p.endpoint, s.Name, s.Pass
		}
	}
	_, named := m.known.find(func(s seat) bool { return s.Name == m.self.Name })
	switch {
	case m.unformed():
		_, r.Trouble = m.planFounding()
	case m.hasHome:
		return report{Leadership: wire.Leadership{Trouble: "the directory of member " + m.self.Name + " has a home of its own, and the set has formed without it: save its messages, and then give the member an empty directory"}}
	case !named:
		return report{Leadership: wire.Leadership{Home: r.Home, Trouble: "member " + m.self.Name + " has no place in the set: it has been removed, or has yet to be added"}}
	case r.Term == 0:
		r.Trouble = m.whyNoLeader()
	}
	return r
}

func (m *member) whyNoLeader() string {
	voters := m.known.voters()
	absent := m.absentees(voters)
	switch present := len(voters) - len(absent); {
	case present < majority(len(voters)):
		absent = append(absent, m.remedies(voters)...)
		return fmt.Sprintf("member %s reaches only %d of the %d that vote, and a majority is %d: %s", m.self.Name, present, len(voters), majority(len(voters)), strings.Join(absent, "; "))
	case m.leads() && m.term == nil && m.hard.Commit < m.lastIndex:
		return "member " + m.self.Name + " has been elected, and waits for a majority to catch up"
	case m.leads():
		return "member " + m.self.Name + " is taking over or handing over"
	}
	return "the members are choosing one"
}

// remedies suggests what an operator can do about a missing majority.
func (m *member) remedies(voters []seat) (remedies []string) {
	for _, name := range m.strangers() {
		// A dial that is rejected has found its member, and the error says what to change.
		if err := m.links.Dial(m.cfg.Members[name]).Err; !errors.Is(err, socket.ErrRejected) && !errors.Is(err, io.EOF) {
			remedies = append(remedies, "a node that calls itself "+name+" cannot be dialled back: if it has moved or is new, bring this member's list up to date")
			break
		}
	}
	kept := slices.DeleteFunc(slices.Clone(voters), func(s seat) bool { return m.whyVacant(s) == lostItsCopy })
	if len(kept) < majority(len(voters)) {
		remedies = append(remedies, "unless those get their directories back, recover the set from a member that has a copy")
	}
	return remedies
}

// announceLoop tells the node of each change, or of the latest of several.
func (m *member) announceLoop() {
	var last report
	for {
		select {
		case <-m.ctx.Done():
			m.cfg.Changed(wire.Leadership{Home: last.Home, Trouble: "member " + m.cfg.Name + " is starting again, or stopping"}, "")
			return
		case <-m.news.wake:
		}
		m.mu.Lock()
		r := m.news.latest
		m.mu.Unlock()
		if r.Term != 0 && (r.Term != last.Term || r.leader != last.leader) {
			m.cfg.Logger.Info("the replica set has a leader", "leader", r.leader, "term", r.Term, "home", r.Home)
		}
		m.cfg.Changed(r.Leadership, r.pass)
		last = r

		m.mu.Lock()
		m.news.announced = r
		m.progress.Broadcast()
		m.mu.Unlock()
	}
}
