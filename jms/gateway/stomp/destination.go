package stomp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

const maxTemporaries = 256

// temporaries are a client's own destinations, by the paths that it gave them.
type temporaries map[string]jms.Destination

func isTemporary(path string) bool {
	path = strings.ToLower(strings.TrimSpace(path))
	return strings.HasPrefix(path, "/temp-queue/") || strings.HasPrefix(path, "/temp-topic/")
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
	const prefix = len("/temp-queue/")
	path = strings.ToLower(path[:prefix]) + path[prefix:]
	switch d = c.temporaries[path]; {
	case d != "":
		return d, nil
	case len(c.temporaries) == maxTemporaries || len(path) > prefix+255:
		return "", fmt.Errorf("a connection has at most %d temporary destinations, with names of up to 255 bytes", maxTemporaries)
	case strings.HasPrefix(path, "/temp-queue/"):
		d, err = c.node.TemporaryQueue()
	default:
		d, err = c.node.TemporaryTopic()
	}
	if err == nil {
		if c.temporaries == nil {
			c.temporaries = temporaries{}
		}
		c.temporaries[path] = d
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

func (t temporaries) delete(node *jms.Node) {
	for _, d := range t {
		_ = node.Delete(d) // it fails only if the node has stopped, or the destination is gone
	}
}
