package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// handover is how long a connection that its client has closed gets to finish
	// the frames that were sent on it, and to give up its subscriptions.
	handover = time.Second
	// handoverPause is the time between two attempts to take a subscription that is in use.
	handoverPause = 20 * time.Millisecond
)

var errReplaced = errors.New("a newer connection with this client-id has taken over a durable subscription")

// A durableName is what the node calls a durable subscription. The zero value
// stands for a subscription that is not durable.
type durableName struct{ clientID, name string }

// durableName returns the name of the durable subscription that f refers to, if any. Each user
// has a name space of its own, so that no user can take over or delete another user's
// subscription.
func (c *conn) durableName(f *frame.Frame) (durableName, error) {
	name := strings.TrimSpace(cmp.Or(f.Get("activemq.subscriptionName"), f.Get("durable-subscription-name")))
	switch {
	case name == "":
		return durableName{}, nil
	case c.clientID == "":
		return durableName{}, errors.New("a durable subscription needs a client-id header in CONNECT")
	}
	// The node composes accents, so two spellings may name one subscription.
	return durableName{norm.NFC.String("stomp:" + url.QueryEscape(c.user) + ":" + c.clientID), norm.NFC.String(name)}, nil
}

// queue returns the name that the subscription's queue has in the node's Stats.
func (d durableName) queue() string {
	return wire.DurablePrefix + url.PathEscape(d.clientID) + "/" + d.name
}

// subscribers says who consumes each durable subscription through a Listener. The
// zero value is empty.
type subscribers struct {
	mu     sync.Mutex
	byName map[durableName]*subscription
}

func (t *subscribers) add(s *subscription) {
	if s.durable == (durableName{}) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[durableName]*subscription{}
	}
	t.byName[s.durable] = s
}

func (t *subscribers) remove(s *subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName[s.durable] == s {
		delete(t.byName, s.durable)
	}
}

// holder returns the connection that has a subscription, or nil.
func (t *subscribers) holder(name durableName) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.byName[name]; s != nil {
		return s.conn
	}
	return nil
}

// mayReplace reports whether c is to be treated as the client of old that has connected again.
// The two have the same user and client-id, since they name the same subscription.
func (c *conn) mayReplace(old *conn) bool {
	switch {
	case old == c || old.opened.After(c.opened):
		return false // a late frame on a client's old connection must not end its new one
	case c.user != "":
		return true
	case old.certificate != nil:
		return old.certificate.Equal(c.certificate)
	}
	// Anyone can give a client-id, so the id alone is enough only where old may be half open.
	// A connection from this machine cannot be: the system closes it when its client has gone.
	address, isTCP := old.raw.RemoteAddr().(*net.TCPAddr)
	return !isTCP || !address.IP.IsLoopback()
}

// takeOver retries an attempt that fails with ErrInUse, because the client's own previous
// connection may be in the way. That connection gets a moment to end by itself. If it still
// has the named subscription after that, takeOver ends it: with no heart-beats, nothing else
// would show that the connection is half open.
func (c *conn) takeOver(name durableName, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(c.ctx, homeWait)
	defer cancel()
	for began := time.Now(); ; {
		old := c.listener.subscribers.holder(name)
		err := attempt(ctx)
		if !errors.Is(err, jms.ErrInUse) || ctx.Err() != nil {
			return session.Plain(err)
		}
		switch {
		case time.Since(began) < handover:
		case old != nil && c.mayReplace(old):
			old.fail(errReplaced)
			_ = old.raw.Close() // its reader would wait for the client to hang up
		case old == nil || !old.leaving.Load():
			return err
		}
		select {
		case <-time.After(handoverPause):
		case <-ctx.Done():
			return err
		}
	}
}

// deleteDurable deletes a durable subscription, with its messages.
func (c *conn) deleteDurable(name durableName) error {
	// Check the client's rights here. The node lets its own program delete a subscription that
	// an operator has declared, and cannot tell that a client is asking.
	ctx, cancel := context.WithTimeout(c.ctx, homeWait)
	defer cancel()
	stats, err := c.node.Admin(c.node.ID()).Stats(ctx) // at any replica, this has the replica set's queues
	if err != nil {
		return session.Plain(err)
	}
	queue := name.queue()
	for _, q := range stats.Queues {
		if q.Name == queue && q.Declared {
			if err := c.session.Allow(wire.MayDeclare, string(q.For)); err != nil {
				return fmt.Errorf("an operator has declared the subscription %.80q: %w", name.name, err)
			}
		}
	}
	return c.takeOver(name, func(ctx context.Context) error { return c.node.Unsubscribe(ctx, name.clientID, name.name) })
}
