package stomp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Together these limits give a client, whatever its rights, as much memory as a peer's queue
// of replies has.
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

// resolve returns the destination that a path stands for. A temporary destination is made when
// it is first named.
func (c *conn) resolve(path string) (jms.Destination, error) {
	path = strings.TrimSpace(path)
	if path == "" {
		return "", errors.New("the frame needs a destination header")
	}
	if !isTemporary(path) {
		return mapping.ParsePath(path)
	}
	path = temporaryKey(path)
	switch own := c.temporaries[path]; {
	case own != nil:
		return own.destination, nil
	case len(c.temporaries) == maxTemporaries || len(path) > temporaryPrefix+255:
		return "", fmt.Errorf("a connection has at most %d temporary destinations, with names of up to 255 bytes", maxTemporaries)
	}
	prefix := wire.TopicPrefix
	if strings.HasPrefix(path, "/temp-queue/") {
		prefix = wire.QueuePrefix
	}
	made, err := c.session.Temporary(prefix, wire.Queue{MaxBytes: temporaryBytes})
	if err == nil {
		c.temporaries[path] = &temporary{destination: jms.Destination(made)}
	}
	return jms.Destination(made), err
}

// source is resolve for a destination to consume from.
func (c *conn) source(path string) (jms.Destination, error) {
	d, err := c.resolve(path)
	if d.IsTopic() && (d.Name() == ">" || strings.HasSuffix(d.Name(), ".>")) { // ActiveMQ's wildcard
		d = d[:len(d)-1] + "#"
	}
	return d, err
}

// subscribed counts a subscription to a path, if that is temporary.
func (t temporaries) subscribed(path string) {
	if isTemporary(path) {
		t[temporaryKey(path)].subscriptions++
	}
}

// unsubscribed undoes subscribed. It deletes a temporary destination that has lost
// its last subscription, since many clients name a new one for each request.
func (t temporaries) unsubscribed(ctx context.Context, s session.Session, path string) {
	if !isTemporary(path) {
		return
	}
	key := temporaryKey(path)
	t[key].subscriptions--
	if t[key].subscriptions == 0 {
		_, _ = s.Delete(ctx, string(t[key].destination), wire.Terms{}) // it fails only if it is gone, or the session is ending
		delete(t, key)
	}
}
