package jms

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// An accessControl applies a node's Authorize, Intercept and SetUserID settings to its links.
// Every layer uses it, and it has no lock.
type accessControl struct {
	// policy is shared by a replica and the home that the replica runs while it leads.
	policy    *atomic.Pointer[policy]
	intercept func(Access, *codec.Message) error
	setsUser  bool
	log       *slog.Logger
	// lastRefusal is the Unix second in which a refusal was last logged.
	lastRefusal atomic.Int64
}

// authorize returns an [ErrDenied] unless the current policy allows a.
func (ac *accessControl) authorize(a Access) error { return ac.policy.Load().check(a) }

func (ac *accessControl) guard(l *link.Link, action wire.Action, destination string) error {
	if l.Trusted {
		return nil
	}
	rules := ac.policy.Load()
	err := rules.check(accessOf(l, action, destination))
	// A reload may have renamed the link's user, and its rules, since the rules were loaded.
	for err != nil && rules != ac.policy.Load() {
		rules = ac.policy.Load()
		err = rules.check(accessOf(l, action, destination))
	}
	// A peer can be refused for each message, and must not fill the log.
	if err != nil && action != wire.MayHost {
		if now := time.Now().Unix(); ac.lastRefusal.Swap(now) != now {
			ac.log.Warn("refused", "node", l.Node, "user", l.User(), "cause", err)
		}
	}
	return err
}

// userSetter returns what says in the messages of a link whom they are from, or nil. The
// sends of this node, of its set's members and of a gateway have had that done to them.
func (ac *accessControl) userSetter(l *link.Link) func(*codec.Message) (changed bool) {
	if !ac.setsUser || l.Trusted {
		return nil
	}
	// A reload stores a new policy after it has renamed the keys, so these hold until then.
	var under *policy
	var user string
	var isGateway bool
	return func(m *codec.Message) bool { // a link has one call at a time
		if current := ac.policy.Load(); current != under {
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

// keepsMovedUser reports whether a message that a link's peer moves here keeps its user.
// WasSet says that the node which the message comes from had set that.
func (ac *accessControl) keepsMovedUser(l *link.Link, wasSet bool) bool {
	return !ac.setsUser || l.Trusted || wasSet && ac.policy.Load().listsGateway(l)
}

// interceptor returns the user's hook as the home calls it for the messages of a
// link, or nil. A peer's message must not end the process, so a panic is a rejection.
func (ac *accessControl) interceptor(l *link.Link) func(*wire.Client, string, *codec.Message) error {
	if ac.intercept == nil {
		return nil
	}
	return func(client *wire.Client, destination string, m *codec.Message) (err error) {
		defer func() {
			if p := recover(); p != nil {
				ac.log.Error("Intercept panicked", "destination", destination, "cause", p, "stack", string(debug.Stack()))
				err = errors.New("its hook failed")
			}
		}()
		from := accessOf(l, wire.MaySend, destination)
		if client != nil {
			from.User, from.Key, from.Address, from.Endpoint = client.User, "", client.Address, ""
		}
		return ac.intercept(from, m)
	}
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
