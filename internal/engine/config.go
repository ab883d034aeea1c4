package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
)

// forever caps durations, so that they can be added to without overflow.
const forever = math.MaxInt64 / 8

// withDefaults fills the zero fields of c, for a socket of the given kind.
func withDefaults(c socket.Config, kind Kind) socket.Config {
	c.QueueMessages = cmp.Or(c.QueueMessages, 100_000)
	c.QueueBytes = cmp.Or(c.QueueBytes, 4<<20)
	c.MaxHandlers = cmp.Or(c.MaxHandlers, 1024)
	c.MaxRetries = cmp.Or(c.MaxRetries, 3)
	c.HeartbeatInterval = min(c.HeartbeatInterval, forever)
	c.HeartbeatTimeout = min(cmp.Or(c.HeartbeatTimeout, 2*c.HeartbeatInterval), forever)
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, 10*time.Second)
	c.RedialMax = cmp.Or(c.RedialMax, max(5*time.Second, c.RedialMin))
	c.RedialMin = cmp.Or(c.RedialMin, min(10*time.Millisecond, c.RedialMax))
	// A quarter of the largest int is no limit in practice, and leaves sums of
	// sizes room not to overflow.
	c.MaxMessageSize = min(cmp.Or(c.MaxMessageSize, 256<<20), math.MaxInt/4)
	c.MaxFrames = min(cmp.Or(c.MaxFrames, 65_536), math.MaxInt/4/zmtp.MaxHeaderSize)
	c.MaxSubscriptions = cmp.Or(c.MaxSubscriptions, 1_000_000)
	c.MaxConnections = cmp.Or(c.MaxConnections, 16_384)
	c.MaxHandshakes = cmp.Or(c.MaxHandshakes, 1024)
	c.MaxMemory = cmp.Or(c.MaxMemory, max(384<<20, c.MaxMessageSize/2*3))
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("socket", string(kind))
	switch {
	case kind == Req || kind == Rep:
		c.Overflow = socket.Wait
	case kind.publishes():
		c.Overflow = cmp.Or(c.Overflow, socket.DropNewest)
	default:
		c.Overflow = cmp.Or(c.Overflow, socket.Wait)
	}
	return c
}

// webSocketOptions returns what the ws and wss schemes must know of a socket.
func webSocketOptions(c *socket.Config, kind Kind) zws.Options {
	return zws.Options{
		Origins:      c.Origins,
		Mechanism:    mechanism.Name(c.Security),
		SocketType:   string(kind),
		Identity:     c.Identity,
		MaxFrameSize: max(c.MaxMessageSize, zmtp.MaxCommandSize) + mechanism.MaxCarry,
	}
}

// validate checks a Config as the user wrote it.
func validate(c socket.Config) error {
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"QueueMessages", int64(c.QueueMessages)},
		{"QueueBytes", int64(c.QueueBytes)},
		{"MaxHandlers", int64(c.MaxHandlers)},
		{"MaxRequests", int64(c.MaxRequests)},
		{"MaxRetries", int64(c.MaxRetries)},
		{"HeartbeatInterval", int64(c.HeartbeatInterval)},
		{"HeartbeatTimeout", int64(c.HeartbeatTimeout)},
		{"HandshakeTimeout", int64(c.HandshakeTimeout)},
		{"RedialMin", int64(c.RedialMin)},
		{"RedialMax", int64(c.RedialMax)},
		{"MaxMessageSize", int64(c.MaxMessageSize)},
		{"MaxFrames", int64(c.MaxFrames)},
		{"MaxSubscriptions", int64(c.MaxSubscriptions)},
		{"MaxConnections", int64(c.MaxConnections)},
		{"MaxHandshakes", int64(c.MaxHandshakes)},
		{"MaxMemory", int64(c.MaxMemory)},
	} {
		if field.value < 0 {
			return fmt.Errorf("bad Config.%s: it is negative; leave it zero for the default", field.name)
		}
	}
	if err := mechanism.Check(c.Security); err != nil {
		return fmt.Errorf("bad Config.Security: %w", err)
	}
	switch {
	case c.Authorize != nil && c.Security != nil && !mechanism.IsServer(c.Security):
		return errors.New("bad Config.Authorize: a PLAIN or CURVE client would never call it")
	case len(c.Identity) > zmtp.MaxIdentitySize:
		return fmt.Errorf("bad Config.Identity: it has %d bytes, and may have %d", len(c.Identity), zmtp.MaxIdentitySize)
	case c.Identity != "" && c.Identity[0] == 0:
		return errors.New("bad Config.Identity: it starts with a zero byte, which is kept for the names that a ROUTER makes up")
	case c.Overflow < socket.DefaultOverflow || c.Overflow > socket.KeepLatest:
		return fmt.Errorf("bad Config.Overflow: it is %d, which is no policy", c.Overflow)
	case c.Report < socket.ReportFirstAndLast || c.Report > socket.ReportManual:
		return fmt.Errorf("bad Config.Report: it is %d, which is no mode", c.Report)
	case c.HeartbeatInterval > 0 && c.HeartbeatInterval < time.Millisecond:
		return fmt.Errorf("bad Config.HeartbeatInterval: it is %v, and must be at least 1ms", c.HeartbeatInterval)
	case c.HeartbeatTimeout > 0 && c.HeartbeatInterval == 0:
		return errors.New("bad Config.HeartbeatTimeout: it needs a HeartbeatInterval")
	case c.RedialMax > 0 && c.RedialMin > c.RedialMax:
		return errors.New("bad Config.RedialMin: it is more than RedialMax")
	case c.MaxMemory > 0 && c.MaxMemory < c.MaxMessageSize:
		return errors.New("bad Config.MaxMemory: it is less than MaxMessageSize")
	}
	return nil
}
