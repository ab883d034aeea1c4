package jms

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An Action is something that a peer may be allowed to do.
type Action string

// The actions.
const (
	// ActionSend is sending to a destination.
	ActionSend = Action(wire.MaySend)
	// ActionConsume is consuming, browsing, subscribing and unsubscribing.
	ActionConsume = Action(wire.MayConsume)
	// ActionHost is being a home of a destination in this node's eyes: one that
	// it sends to and consumes from.
	ActionHost = Action(wire.MayHost)
	// ActionDeclare is declaring, changing and deleting a destination.
	// A binding, a DeadLetters, a DeadLetterExchange and an Alternate need it for both
	// their ends, and ActionConsume for the one that the messages come from.
	ActionDeclare = Action(wire.MayDeclare)
	// ActionAdminister is purging or redriving a queue and, with no destination,
	// listing resources, reading statistics and releasing the outbox.
	ActionAdminister = Action(wire.MayAdminister)
)

// An Access is what a peer asks to do.
type Access struct {
	Action Action
	// Destination has the wildcards that the peer gave: one who may consume
	// "topic:#" reads every topic.
	Destination Destination

	// User is whom the peer was authenticated as. It is empty on a link that
	// this node dialled, where Endpoint tells who is at the other end.
	User string
	// Key is the CURVE public key of a peer that dialled this node, in Z85. User is
	// the same, unless the key has a name.
	Key string
	// Node is the id that the peer gave, and Address is where it is.
	Node, Address string
	// Endpoint is what this node dialled, or empty if the peer did.
	Endpoint string
}

// Authorize judges a as the node would if a link had asked, for programs that
// let clients in by other ways. Its error is an [ErrDenied].
func (n *Node) Authorize(a Access) error { return n.policy.Load().judge(a) }

func (p *policy) judge(a Access) error {
	err := p.authorize(a)
	if err == nil {
		return nil
	}
	if a.User != "" {
		err = fmt.Errorf("%w (the user is %.80q)", err, a.User)
	}
	return wire.Denial(wire.Action(a.Action), string(a.Destination), err)
}

func (n *Node) guard(l *link.Link, action wire.Action, destination string) error {
	if l.Trusted {
		return nil
	}
	rules := n.policy.Load()
	err := rules.judge(accessOf(l, action, destination))
	// A reload may have renamed the link's user, and its rules, since the rules were loaded.
	for err != nil && rules != n.policy.Load() {
		rules = n.policy.Load()
		err = rules.judge(accessOf(l, action, destination))
	}
	// A peer can be refused for each message, and must not fill the log.
	if err != nil && action != wire.MayHost {
		if now := time.Now().Unix(); n.lastRefusal.Swap(now) != now {
			n.log.Warn("refused", "node", l.Node, "user", l.User(), "cause", err)
		}
	}
	return err
}

func accessOf(l *link.Link, action wire.Action, destination string) Access {
	a := Access{Action: Action(action), Destination: Destination(destination), User: l.User(), Node: l.Node, Address: l.Address}
	if l.Dialled {
		a.User, a.Endpoint = "", l.Endpoint
	} else {
		a.Key = l.KeyText
	}
	return a
}

// userSetter returns what says in the messages of a link whom they are from, or nil. The
// sends of this node, of its set's members and of a gateway have had that done to them.
func (n *Node) userSetter(l *link.Link) func(*codec.Message) (changed bool) {
	if !n.setsUser || l.Trusted {
		return nil
	}
	// A reload stores a new policy after it has renamed the keys, so these hold until then.
	var under *policy
	var user string
	var isGateway bool
	return func(m *codec.Message) bool { // a link has one call at a time
		if current := n.policy.Load(); current != under {
			under, user, isGateway = current, accessOf(l, wire.MaySend, "").User, current.isGateway(l)
		}
		if isGateway {
			return false
		}
		if wire.HasUser(m, user) {
			return false
		}
		wire.SetUser(m, user)
		return true
	}
}

// isGateway reports whether a peer's word of whom its messages are from counts. A message
// that names nobody may be a stranger's, so it does not get the gateway's own user.
func (p *policy) isGateway(l *link.Link) bool { return l.SetsUser && (l.Trusted || p.listsGateway(l)) }

func (p *policy) listsGateway(l *link.Link) bool {
	peer := accessOf(l, wire.MaySend, "")
	user := norm.NFC.String(peer.User)
	return user != "" && slices.ContainsFunc(p.gateways, func(name string) bool {
		return name == user || peer.Key != "" && name == peer.Key
	})
}

// keepsMovedUser reports whether a message that a link's peer moves here keeps its user.
// WasSet says that the node which the message comes from had set that.
func (n *Node) keepsMovedUser(l *link.Link, wasSet bool) bool {
	return !n.setsUser || l.Trusted || wasSet && n.policy.Load().listsGateway(l)
}

// interceptor returns the user's hook as the home calls it for the messages of a
// link, or nil. A peer's message must not end the process, so a panic is a rejection.
func (n *Node) interceptor(l *link.Link) func(*wire.Client, string, *codec.Message) error {
	if n.intercept == nil {
		return nil
	}
	return func(client *wire.Client, destination string, m *codec.Message) (err error) {
		defer func() {
			if p := recover(); p != nil {
				n.log.Error("Intercept panicked", "destination", destination, "cause", p, "stack", string(debug.Stack()))
				err = errors.New("its hook failed")
			}
		}()
		from := accessOf(l, wire.MaySend, destination)
		if client != nil {
			from.User, from.Key, from.Address, from.Endpoint = client.User, "", client.Address, ""
		}
		return n.intercept(from, m)
	}
}
