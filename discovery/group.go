package discovery

import (
	"cmp"
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// slowestProbe is how many times Config.Pace a probe may take when the member is overloaded.
const slowestProbe = 4

// A Group is one member's handle on its gossip group.
type Group struct {
	cfg       Config
	addr      netip.AddrPort
	list      *memberlist.Memberlist
	transport *gossipTransport

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	closing sync.Once
	// due wakes exchange.
	due              chan struct{}
	unreachableSeeds atomic.Int32

	// mu guards the fields below. memberlist holds its own lock during its callbacks, so memberlist
	// is never called with mu held.
	mu sync.Mutex
	// self.stamp is what has been gossiped, and may lag behind self.recordVersion.
	self    *peer
	encoded []byte           // self.record
	peers   map[string]*peer // by name, with self
	lost    map[netip.AddrPort]time.Time
	failed  failures
	counts  counters
	changed chan struct{} // closed and replaced when a record comes, changes or goes
	// conflictSinceRejoin says that this member's name has been seen at another address since the
	// last round of rejoin. everConflicted says that this has happened at any time.
	conflictSinceRejoin, everConflicted bool
	// nameAccepted says that some other member has accepted this one as the owner of its name.
	nameAccepted bool
}

// Join starts a member. It returns at once, and finds the other members in the background.
func Join(cfg Config) (*Group, error) {
	cfg, err := cfg.cleaned()
	if err != nil {
		return nil, err
	}
	if cfg.Node == nil && len(cfg.Endpoints) > 0 {
		return nil, errors.New("there are endpoints to advertise, but no node")
	}
	g := &Group{cfg: cfg, due: make(chan struct{}, 1), lost: map[netip.AddrPort]time.Time{}, failed: failures{}, changed: make(chan struct{})}
	g.ctx, g.stop = context.WithCancel(context.Background())
	if err := g.start(); err != nil {
		g.stop()
		if g.transport != nil {
			_ = g.transport.Shutdown() // it cannot fail
		}
		return nil, err
	}
	return g, nil
}

func (g *Group) start() (err error) {
	conf, err := g.cfg.memberlist(g.ctx)
	if err != nil {
		return err
	}
	conf.Logger = log.New(gossipLog{g}, "", 0)
	if g.transport, err = listen(conf, g.cfg.Logger); err != nil {
		return err
	}
	ip, port, err := g.transport.FinalAdvertiseAddr(conf.AdvertiseAddr, conf.AdvertisePort)
	if err != nil {
		return err
	}
	g.addr = addrPort(ip, uint16(port))
	g.self = &peer{name: g.cfg.Name, addr: g.addr, stamp: stamp{Life: rand.Uint64()}, record: new(record)}
	g.peers = map[string]*peer{g.cfg.Name: g.self}
	if err := g.SetStatus(g.cfg.Status); err != nil {
		return err
	}
	var links *linker
	if g.cfg.Node != nil {
		if links, err = newLinker(g); links != nil {
			defer func() {
				if err != nil {
					_ = links.links.Close() // err says more
				}
			}()
		}
		if err != nil {
			return err
		}
	}

	d := delegate{g}
	conf.Transport, conf.Delegate, conf.Events, conf.Alive, conf.Conflict = g.transport, d, d, d, d
	if g.cfg.tap != nil {
		conf.Transport = g.cfg.tap(g.transport)
	}
	if g.list, err = memberlist.Create(conf); err != nil {
		return err
	}
	g.running.Go(g.exchange)
	for _, seed := range g.cfg.Seeds {
		g.running.Go(func() { g.keepJoiningSeed(seed) })
	}
	g.running.Go(g.rejoin)
	if links != nil {
		g.running.Go(links.run)
	}
	return nil
}

// Address returns the HOST:PORT that others can use as a seed.
func (g *Group) Address() string { return g.addr.String() }

// Name returns this member's name.
func (g *Group) Name() string { return g.cfg.Name }

// Close tells the other members that this one is leaving, which takes up to twice Config.Pace, and
// then stops the member. Its node stays open, and keeps the links that it has. If a probe of a
// silent member is under way, memberlist's goroutine for that probe ends by itself within four
// times Config.Pace. Close may be called again, and always returns nil.
func (g *Group) Close() error {
	g.closing.Do(func() {
		g.stop()
		g.transport.closeConns()
		g.running.Wait()
		g.leave()
		_ = g.list.Shutdown() // it cannot fail
	})
	return nil
}

// edit changes this member's record, unless the result could not be sent.
func (g *Group) edit(change func(*record)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return net.ErrClosed
	}
	r := *g.self.record
	change(&r)
	if g.self.recordVersion > 0 && r.equal(g.self.record) {
		return nil
	}
	encoded, err := r.encode()
	if err != nil {
		return err
	}
	g.self.record, g.encoded = &r, encoded
	g.self.recordVersion++
	g.notifyChanged()
	g.wakeExchange()
	return nil
}

// snapshot returns copies of the members whose records have arrived, in order of name, and a
// channel that is closed when the snapshot may be out of date.
func (g *Group) snapshot() (all []peer, changed <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.peers {
		if p.record != nil {
			all = append(all, *p)
		}
	}
	slices.SortFunc(all, func(a, b peer) int { return cmp.Compare(a.name, b.name) })
	return all, g.changed
}

// notifyChanged wakes everyone who waits for a new snapshot. It is called with mu held.
func (g *Group) notifyChanged() {
	close(g.changed)
	g.changed = make(chan struct{})
}

func (g *Group) wakeExchange() {
	select {
	case g.due <- struct{}{}:
	default:
	}
}

// pause waits, and reports whether the group is still open.
func (g *Group) pause(d time.Duration) bool {
	select {
	case <-g.ctx.Done():
	case <-time.After(d):
	}
	return g.ctx.Err() == nil
}
