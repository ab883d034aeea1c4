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

// guard returns an [ErrDenied] unless l's peer may do an action on a destination.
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

// userSetter returns the function that sets the UserID property in each message from a link, or nil
// if none is needed. Messages from this node, from the replicas of its replica set and from a
// gateway have had the property set already.
func (ac *accessControl) userSetter(l *link.Link) func(*codec.Message) (changed bool) {
	if !ac.setsUser || l.Trusted {
		return nil
	}
	// These are cached until the policy changes. That is safe because a reload stores its new
	// policy after it has renamed the keys.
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

// keepsMovedUser reports whether a message that l's peer moves to this node keeps its UserID
// property. wasSet says that the node which the message comes from had set the property.
func (ac *accessControl) keepsMovedUser(l *link.Link, wasSet bool) bool {
	return !ac.setsUser || l.Trusted || wasSet && ac.policy.Load().listsGateway(l)
}

// interceptor wraps Config.Intercept for the messages of one link, or returns nil if there is no
// Intercept. A peer's message must not end the process, so a panic counts as a rejection.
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

// accessOf describes an action of l's peer, for Authorize and Intercept.
func accessOf(l *link.Link, action wire.Action, destination string) Access {
	a := Access{Action: Action(action), Destination: Destination(destination), User: l.User(), Node: l.Node, Address: l.Address}
	if l.Dialled {
		a.User, a.Endpoint = "", l.Endpoint
	} else {
		a.Key = l.KeyText
	}
	return a
}
