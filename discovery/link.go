package discovery

import (
	"errors"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/jms"
)

const (
	// sendPaces is how long, in multiples of Config.Pace, a node needs a destination's homes after
	// it has sent to that destination.
	sendPaces = 30
	// idlePaces is how long, in the same unit, a working link is kept after it was last needed.
	idlePaces = 30
)

// A linker advertises a node, and chooses its links. One goroutine runs it.
type linker struct {
	*Group
	node  *jms.Node
	links linking.Linker
	// endpoints is Config.Endpoints as advertised.
	endpoints []string
	// dials has the linker's dials, by endpoint. If the node dials any other endpoint, the user
	// asked for that.
	dials map[string]*dial
	// partners has, by member, the nodes that this one has needed or been linked to. An
	// entry lasts while its member is online, or is remembered as failed.
	partners map[string]linking.DownPeer
	// refused holds the members' endpoints that the node would not dial.
	refused map[string]bool
	// loggedProblems has the problems that have been logged and were still there in the last pass.
	loggedProblems map[string]bool
	tooLarge       bool
}

type dial struct {
	node          string
	began, needed time.Time
}

func newLinker(g *Group) (*linker, error) {
	l := &linker{Group: g, node: g.cfg.Node, dials: map[string]*dial{}, partners: map[string]linking.DownPeer{}, refused: map[string]bool{}}
	for _, text := range g.cfg.Endpoints {
		endpoint, err := advertised(text, g.addr.Addr())
		if err != nil {
			return nil, err
		}
		l.endpoints = append(l.endpoints, endpoint)
	}
	l.links = l.node.NewLinker(linking.Config{Members: g.listMembers})
	if err := l.links.Start(); err != nil {
		return nil, err
	}
	if l.links.Authenticates() && len(g.cfg.Keys) == 0 && !g.cfg.Insecure {
		return l, errors.New("the node authenticates its peers, but would dial and trust anyone who joins the gossip: set gossip keys, or choose insecure")
	}
	interest, _ := l.links.Interest(0)
	return l, l.advertise(interest, nil)
}

func (l *linker) run() {
	defer l.links.Close()
	// The pause gathers a burst of changes into one pass.
	for open := true; open; open = l.pause(10 * time.Millisecond) {
		interest, grown := l.links.Interest(sendPaces * l.cfg.Pace)
		peers, changed := l.snapshot()
		err := l.advertise(interest, l.link(interest, peers))
		if err != nil && !l.tooLarge && l.ctx.Err() == nil {
			l.cfg.Logger.Error("cannot advertise the node, so others see it as it was", "cause", err)
		}
		l.tooLarge = err != nil

		select {
		case <-grown:
		case <-changed:
		case <-time.After(l.cfg.Pace): // nothing signals a lost link, or a need that has ended
		case <-l.ctx.Done():
		case <-l.node.Done():
			_ = l.edit(func(r *record) { *r = record{Status: r.Status, Services: r.Services} }) // a smaller record fits
			return
		}
	}
}

func (l *linker) advertise(interest linking.Interest, calls []string) error {
	homes := destinations(interest.Homes)
	endpoints := l.endpoints
	if endpoints == nil {
		for _, bound := range l.node.Endpoints() {
			if endpoint, err := advertised(bound, l.addr.Addr()); err == nil { // not inproc
				endpoints = append(endpoints, endpoint)
			}
		}
	}
	return l.edit(func(r *record) {
		r.Node, r.Set, r.Endpoints, r.Homes, r.Calls = l.node.ID(), interest.Set, endpoints, homes, calls
	})
}

// link dials the nodes that are needed, and disconnects from the rest. It returns the ids of the
// needed nodes that it does not dial, which are asked to dial this node instead.
func (l *linker) link(interest linking.Interest, peers []peer) (calls []string) {
	l.reportDown() // before their dials end, so that no series of metrics has a gap
	stats := l.node.Stats()
	need := newNeed(interest, stats.Queues)
	linked, dialled := map[string]bool{}, map[string]jms.PeerStats{}
	for _, p := range stats.Peers {
		linked[p.Node] = linked[p.Node] || p.Linked
		dialled[scheme.Canonical(p.Endpoint)] = p
	}

	online, wanted, offered := map[string]bool{}, map[string]bool{}, map[string]bool{}
	refused, problems := map[string]bool{}, map[string]bool{}
	logOnce := func(problem, member string) {
		problems[problem+member] = true
		if !l.loggedProblems[problem+member] {
			l.cfg.Logger.Error(problem, "member", member)
		}
	}
	for _, p := range peers {
		r := p.record
		if r.Node == l.node.ID() && p.name != l.cfg.Name {
			logOnce("another member has this node's id: if its directory is a copy, stop one of them", p.name)
		}
		if r.Node == "" || r.Node == l.node.ID() {
			continue
		}
		online[r.Node], online[r.Set] = true, r.Set != ""
		needed := need.metBy(r)
		if !needed && !slices.Contains(r.Calls, l.node.ID()) {
			if linked[r.Node] {
				l.notePartner(p)
			}
			continue
		}
		wanted[r.Node] = true
		if !linked[r.Node] {
			endpoints := l.usable(p)
			l.reach(r.Node, endpoints, dialled)
			if len(endpoints)+len(l.node.Endpoints()) == 0 {
				logOnce("cannot link to a node: it has no endpoint that can be dialled from here, and this node does not listen", p.name)
			}
		}
		l.notePartner(p)
		dials := false
		for _, e := range r.Endpoints {
			offered[e], refused[e] = true, l.refused[e]
			if d := l.dials[e]; d != nil && (!linked[d.node] || d.node == r.Node) {
				d.node = r.Node // a node with no directory comes back with a new id
			}
			dials = dials || l.dials[e] != nil || dialled[e].Endpoint != ""
		}
		if needed && !dials {
			calls = append(calls, r.Node)
		}
	}
	l.refused, l.loggedProblems = refused, problems
	l.links.SetOnline(online)

	for endpoint, d := range l.dials {
		switch {
		case !linked[d.node]:
			if !offered[endpoint] {
				l.disconnect(endpoint)
			}
		case wanted[d.node] || !online[d.node]: // the link knows better than gossip who is alive
			d.needed = time.Now()
		case time.Since(d.needed) > idlePaces*l.cfg.Pace:
			l.disconnect(endpoint)
		}
	}
	return calls
}

// usable returns the endpoints of a member's node. If the member is elsewhere, it leaves out the
// endpoints that a user's transport says are on this machine.
func (l *linker) usable(p peer) []string {
	if sameMachine(p.addr.Addr(), l.addr.Addr()) {
		return p.record.Endpoints
	}
	return slices.DeleteFunc(slices.Clone(p.record.Endpoints), func(text string) bool {
		e, err := parseEndpoint(text)
		return err != nil || e.custom() && l.links.IsLocal(l.ctx, text)
	})
}

// reach dials one of a node's endpoints. If that dial has failed, it tries the next endpoint.
func (l *linker) reach(node string, endpoints []string, dialled map[string]jms.PeerStats) {
	free := slices.DeleteFunc(slices.Clone(endpoints), func(e string) bool {
		_, taken := dialled[e]
		return l.refused[e] || taken && l.dials[e] == nil
	})
	if len(free) == 0 {
		return
	}
	i := slices.IndexFunc(free, func(e string) bool { return l.dials[e] != nil })
	if i >= 0 {
		if len(free) == 1 || dialled[free[i]].Error == "" || time.Since(l.dials[free[i]].began) < l.cfg.Pace {
			return
		}
		l.disconnect(free[i])
	}
	endpoint := free[(i+1)%len(free)]
	if err := l.links.Connect(endpoint); err != nil {
		l.cfg.Logger.Warn("cannot dial a node", "node", node, "cause", err)
		l.refused[endpoint] = true
		return
	}
	l.dials[endpoint] = &dial{node, time.Now(), time.Now()}
}

func (l *linker) disconnect(endpoint string) {
	delete(l.dials, endpoint)
	_ = l.links.Disconnect(endpoint) // it is connected
}
