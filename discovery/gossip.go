package discovery

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
)

// A peer is a member that gossip reports to be alive.
type peer struct {
	name  string
	addr  netip.AddrPort
	stamp stamp
	// record is nil until the member's record has arrived. recordVersion is the last version that
	// arrived.
	record        *record
	recordVersion uint64

	askAt time.Time // not before
	// wantsRecord says that the peer has asked for this member's record, sending that a message to
	// the peer is under way, and leaving that the peer has said goodbye.
	wantsRecord, sending, leaving bool
}

func (p *peer) node() *memberlist.Node {
	return &memberlist.Node{Name: p.name, Addr: p.addr.Addr().AsSlice(), Port: p.addr.Port()}
}

// A delegate receives memberlist's callbacks, none of which may block.
type delegate struct{ *Group }

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return stamp{d.self.stamp.Life, d.self.recordVersion}.encode()
}

func (d delegate) NotifyAlive(n *memberlist.Node) error {
	if _, ok := decodeStamp(n.Meta); !ok || n.Name == "" || !addrPort(n.Addr, n.Port).IsValid() {
		return errors.New("it is not a Skein member")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.peers[n.Name] == nil && len(d.peers) >= maxMembers {
		return fmt.Errorf("the group has its limit of %d members", maxMembers)
	}
	return checkText("name", n.Name, maxName)
}

func (d delegate) NotifyJoin(n *memberlist.Node) { d.NotifyUpdate(n) }

func (d delegate) NotifyUpdate(n *memberlist.Node) {
	s, _ := decodeStamp(n.Meta) // NotifyAlive has checked it
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[n.Name]
	if p == nil {
		p = &peer{name: n.Name, addr: addrPort(n.Addr, n.Port)}
		d.peers[p.name] = p
		delete(d.lost, p.addr)
		d.failed.forgetReplacedBy(p)
		d.counts.joins++
		d.cfg.Logger.Info("a member arrived", "member", p.name, "address", p.addr)
	}
	if s.Life != p.stamp.Life {
		p.recordVersion, p.leaving = 0, false
	}
	p.stamp, p.askAt = s, time.Time{}
	d.wakeExchange()
}

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.peers[n.Name]
	if p == nil || d.ctx.Err() != nil {
		return
	}
	delete(d.peers, p.name)
	d.noteDeparture(p)
	if !p.leaving && len(d.lost) < maxMembers {
		d.lost[p.addr] = time.Now()
	}
	d.cfg.Logger.Info("a member left", "member", p.name, "address", p.addr, "on_purpose", p.leaving)
	d.notifyChanged()
}

func (d delegate) NotifyConflict(known, other *memberlist.Node) {
	if known.Name != d.cfg.Name {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conflictSinceRejoin, d.everConflicted = true, true
	d.counts.nameConflicts++
	d.cfg.Logger.Error("two members have one name: the later stays out until the earlier has gone",
		"name", known.Name, "here", d.addr, "there", other.Address())
}

func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

// A gossipLog passes memberlist's lines to the Logger.
type gossipLog struct{ *Group }

func (l gossipLog) Write(line []byte) (int, error) {
	tag, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	level := slog.LevelWarn
	if tag == "[DEBUG]" || tag == "[INFO]" || strings.Contains(text, "Refuting") { // as after every restart
		level = slog.LevelDebug
	}
	// memberlist's timers outlive Close, and it complains about the connections that Close ends.
	if l.ctx.Err() == nil {
		l.cfg.Logger.Log(l.ctx, level, "gossip", "detail", strings.TrimPrefix(text, "memberlist: "))
	}
	return len(line), nil
}
