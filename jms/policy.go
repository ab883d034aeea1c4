package jms

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A policy says what the peers and clients that have been admitted may do. It does not
// change: a reload replaces it.
type policy struct {
	authorize func(Access) error
	gateways  []string // in Unicode's composed form, and sorted
}

func newPolicy(authorize func(Access) error, gateways []string) *policy {
	p := &policy{authorize: authorize}
	if p.authorize == nil {
		p.authorize = sendAndConsume
	}
	for _, name := range gateways {
		p.gateways = append(p.gateways, norm.NFC.String(name))
	}
	slices.Sort(p.gateways)
	return p
}

// sendAndConsume is the Authorize of a node that was given none.
func sendAndConsume(a Access) error {
	if a.Action == ActionSend || a.Action == ActionConsume || a.Action == ActionHost {
		return nil
	}
	return errors.New("this node lets its peers only send and consume: for more, give it access rules, or --admin")
}

// or returns a policy that allows what either p or other does.
func (p *policy) or(other *policy) *policy {
	return &policy{gateways: slices.Concat(p.gateways, other.gateways), authorize: func(a Access) error {
		if p.authorize(a) == nil {
			return nil
		}
		return other.authorize(a)
	}}
}

// check returns an [ErrDenied] unless p allows a.
func (p *policy) check(a Access) error {
	err := p.authorize(a)
	if err == nil {
		return nil
	}
	if a.User != "" {
		err = fmt.Errorf("%w (the user is %.80q)", err, a.User)
	}
	return wire.Denial(wire.Action(a.Action), string(a.Destination), err)
}

// isGateway reports whether l's peer is believed about whom its messages are from. A gateway's
// message that names no user may be a stranger's, so it does not get the gateway's own user.
func (p *policy) isGateway(l *link.Link) bool { return l.SetsUser && (l.Trusted || p.listsGateway(l)) }

func (p *policy) listsGateway(l *link.Link) bool {
	peer := accessOf(l, wire.MaySend, "")
	user := norm.NFC.String(peer.User)
	return user != "" && slices.ContainsFunc(p.gateways, func(name string) bool {
		return name == user || peer.Key != "" && name == peer.Key
	})
}
