package stomp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// Together these give a client, whatever its rights, as much memory as a peer's
// queue of replies has.
const maxTemporaries, temporaryBytes = 64, 4 << 20

// temporaries are a client's own destinations, by the paths that it gave them.
type temporaries map[string]*temporary

type temporary struct {
	destination   jms.Destination
	subscriptions int
}

func isTemporary(path string) bool {
	path = strings.ToLower(strings.TrimSpace(path))
	return strings.HasPrefix(path, "/temp-queue/") || strings.HasPrefix(path, "/temp-topic/")
}

const temporaryPrefix = len("/temp-queue/")

func temporaryKey(path string) string {
	path = strings.TrimSpace(path)
	return strings.ToLower(path[:temporaryPrefix]) + path[temporaryPrefix:]
}

// resolve returns the destination that a path stands for. A temporary one is made
// when it is first named.
func (c *conn) resolve(path string) (d jms.Destination, err error) {
	if path = strings.TrimSpace(path); path == "" {
		return "", errors.New("the frame needs a destination header")
	}
	if !isTemporary(path) {
		return mapping.ParsePath(path)
	}
	path = temporaryKey(path)
	small := jms.QueueConfig{Storage: jms.Transient, MaxBytes: temporaryBytes}
	switch own := c.temporaries[path]; {
	case own != nil:
		return own.destination, nil
	case len(c.temporaries) == maxTemporaries || len(path) > temporaryPrefix+255:
		return "", fmt.Errorf("a connection has at most %d temporary destinations, with names of up to 255 bytes", maxTemporaries)
	case strings.HasPrefix(path, "/temp-queue/"):
		if d, err = c.node.TemporaryQueue(); err == nil {
			err = c.node.DeclareQueue(d.Name(), small)
		}
	default:
		if d, err = c.node.TemporaryTopic(); err == nil {
			err = c.node.DeclareTopic(d.Name(), small)
		}
	}
	if err == nil {
		c.temporaries[path] = &temporary{destination: d}
	}
	return d, err
}

// source is resolve for a destination to consume from.
func (c *conn) source(path string) (jms.Destination, error) {
	d, err := c.resolve(path)
	switch {
	case err != nil || isTemporary(path):
		return d, err
	case strings.HasPrefix(d.Name(), "~"):
		return "", fmt.Errorf("%s: names that start with ~ are the node's own, or another client's", d)
	case d.IsTopic() && (d.Name() == ">" || strings.HasSuffix(d.Name(), ".>")): // ActiveMQ's wildcard
		d = d[:len(d)-1] + "#"
	}
	return d, c.allow(jms.ActionConsume, d)
}

// subscribed counts a subscription to a path, if that is temporary.
func (t temporaries) subscribed(path string) {
	if isTemporary(path) {
		t[temporaryKey(path)].subscriptions++
	}
}

// unsubscribed undoes subscribed. It deletes a temporary destination that has lost
// its last subscription, since many clients name a new one for each request.
func (t temporaries) unsubscribed(node *jms.Node, path string) {
	if !isTemporary(path) {
		return
	}
	key := temporaryKey(path)
	t[key].subscriptions--
	if t[key].subscriptions == 0 {
		_ = node.Delete(t[key].destination) // as in delete
		delete(t, key)
	}
}

func (t temporaries) delete(node *jms.Node) {
	for _, own := range t {
		_ = node.Delete(own.destination) // it fails only if the node has stopped, or the destination is gone
	}
}
