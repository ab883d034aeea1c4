package topology

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Refusal turns an error that a session returned for a destination into the error that the
// client is told. It takes a wire.InUse to mean that an exclusive consumer keeps another
// consumer out.
func (c *Channel) Refusal(err error, destination string) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal
	}
	label, err := c.label(destination), session.Plain(err)
	switch code, _ := errors.AsType[wire.Code](err); {
	case code == wire.NotFound:
		return protocol.NotFound.Errorf("no %s", label)
	case code == wire.Locked:
		return locked(label)
	case code == wire.InUse:
		return protocol.AccessRefused.Errorf("%s in exclusive use", label)
	case code == wire.Denied && strings.HasPrefix(err.Error(), destination+" is internal"): // it has no code of its own
		return protocol.AccessRefused.Errorf("cannot publish to internal %s", label)
	case code == wire.Denied:
		return protocol.AccessRefused.Errorf("access to %s refused: %v", label, err)
	case code == wire.DiskFull:
		return protocol.ResourceError.Errorf("%s: %v", label, err)
	case code == wire.NoLeader, errors.Is(err, net.ErrClosed), errors.Is(err, context.Canceled):
		// Clients take this code as their cue to connect again.
		return protocol.ConnectionForced.Errorf("%s: %v", label, err)
	case code != "":
		return protocol.PreconditionFailed.Errorf("%s: %v", label, err)
	}
	return protocol.InternalError.Errorf("%s: %v", label, err)
}

// label names a queue or an exchange in an error.
func (c *Channel) label(destination string) string {
	prefix, _ := wire.Split(destination)
	return c.labelOf(strings.TrimSuffix(prefix, ":"), envelope.Name(destination))
}

func (c *Channel) labelOf(kind, amqpName string) string {
	return kind + " '" + amqpName + "' in vhost '" + c.VirtualHost + "'"
}

func locked(label string) *protocol.Error {
	return protocol.ResourceLocked.Errorf("cannot obtain exclusive access to locked %s. It could be originally declared on "+
		"another connection or the exclusive property value does not match that of the original declaration.", label)
}

func reserved(kind, name string) error {
	return protocol.AccessRefused.Errorf("%s name '%s' contains reserved prefix 'amq.*'", kind, name)
}

func defaultExchangeRefused() error {
	return protocol.AccessRefused.Errorf("operation not permitted on the default exchange")
}
