package socket

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// Config sets up a socket. The zero value of each field is its default, and a
// socket ignores the fields that name other socket types. A Config that is not
// valid makes Bind and Connect fail.
type Config struct {
	// Identity is the name by which ROUTER peers address this REQ, DEALER or ROUTER. It has up
	// to 255 bytes, and the first must not be zero. Without an Identity, each ROUTER makes up
	// a name for each connection.
	Identity string

	// QueueMessages and QueueBytes bound each peer's send queue, and each peer's receive
	// queue. A queue is full once it reaches either limit. A queue that is not full takes a
	// message of any size. The defaults are 100,000 messages and 4 MiB.
	QueueMessages int
	QueueBytes    int

	// Overflow says what happens when a queue is full. REQ and REP always wait.
	Overflow Overflow

	// Immediate makes PUSH, DEALER, PAIR and REQ take a message only when a connected peer can
	// be given it. Otherwise a socket that has called Connect holds up to one full queue of
	// messages for whichever peer arrives.
	Immediate bool

	// Handover lets a new connection to a ROUTER take an identity that is in use, and ends the
	// old connection. Otherwise the new connection is refused.
	Handover bool

	// Probe makes REQ, DEALER and ROUTER send an empty message to each new peer. That message
	// gives a ROUTER's application the sender's identity.
	Probe bool

	// Report says which subscription changes an XPUB's application receives.
	Report Report

	// Welcome is a frame that an XPUB sends to each new peer. A SUB receives the frame only if
	// it has subscribed to a prefix of the frame.
	Welcome string

	// OmitRequestID makes a REQ's Request leave out its id frame, for ROUTER
	// programs that expect none. Each connection then carries one request at a
	// time, and is replaced when that request is abandoned.
	OmitRequestID bool

	// MaxRequests bounds the requests that a REQ has in flight on one connection. Further
	// requests wait. By default the REQ uses the limit that the peer states, or no limit if
	// the peer states that it needs none; Skein's sockets can state both. For any other peer
	// the default is 400, since libzmq drops replies beyond that.
	MaxRequests int

	// MaxRetries bounds how often a REQ retries an idempotent request whose connection was
	// lost, since the request itself may be what ends the connections. The default is 3.
	MaxRetries int

	// MaxHandlers bounds the handlers that one call of a REP's Serve runs at
	// once. The default is 1,024.
	MaxHandlers int

	// HeartbeatInterval is the time between the pings sent to each ZMTP 3.1 peer. By default
	// no ping is sent, since libzmq stops answering when its queue is full. A peer's pings are
	// always answered.
	HeartbeatInterval time.Duration

	// HeartbeatTimeout is how long past an interval a peer may stay silent
	// before it is disconnected. The default is twice HeartbeatInterval.
	HeartbeatTimeout time.Duration

	// HandshakeTimeout bounds a dial, and then its handshake. The default is
	// 10 s.
	HandshakeTimeout time.Duration

	// RedialMin and RedialMax bound the pause between dials, which doubles
	// with each failure and has jitter. The defaults are 10 ms and 5 s.
	RedialMin time.Duration
	RedialMax time.Duration

	// MaxMessageSize bounds the bytes in all the frames of a message, and
	// MaxFrames their number. A larger message fails Send, and ends the
	// connection that it arrives on. The defaults are 256 MiB and 65,536.
	MaxMessageSize int
	MaxFrames      int

	// MaxSubscriptions bounds the prefixes that one peer of a PUB or XPUB may
	// subscribe to. The default is 1,000,000.
	MaxSubscriptions int

	// MaxConnections bounds the connections that the socket has accepted and
	// still holds. The default is 16,384. Fewer are accepted if the process is
	// short of file descriptors.
	MaxConnections int

	// MaxHandshakes bounds the accepted connections that are still in their handshake. At the
	// limit, a new connection ends the oldest handshake, so that silent clients cannot lock
	// others out. The default is 1,024.
	MaxHandshakes int

	// MaxMemory bounds the bytes held for the unfinished messages and the
	// subscriptions of all peers together. Past it, the peer that holds the
	// most is disconnected. The default is 384 MiB, or one and a half times
	// MaxMessageSize if that is more.
	MaxMemory int

	// Security is this socket's side of PLAIN or CURVE, for all its
	// connections. By default there is none.
	Security security.Mechanism

	// Authorize decides which clients a PLAIN or CURVE server admits. Such a server admits
	// nobody if Authorize is nil.
	//
	// A socket with no Security calls Authorize for each connection that it accepts, and
	// admits them all if Authorize is nil.
	Authorize security.Authorizer

	// TLS is for tls and wss endpoints, BindListener and WebSocketHandler. To
	// bind, it needs a certificate. To connect, the default trusts the system's
	// roots.
	TLS *tls.Config

	// Origins lists the other hosts whose web pages may connect to a ws or wss endpoint.
	// Patterns such as "*.example.com" are allowed. Pages of the endpoint's own host may
	// always connect.
	Origins []string

	// Dial makes the socket's outgoing connections in place of the default
	// dialer, for every built-in transport but inproc.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Transports adds schemes, or replaces built-in ones. Its keys are the schemes' names,
	// without "://". The schemes tls, ws and wss run over the socket's tcp transport, so
	// replacing tcp affects them too.
	Transports map[string]transport.Transport

	// OnEvent is called with each Event, on the goroutine of the connection that the event
	// concerns. The connection waits for OnEvent to return. So OnEvent should be quick, and
	// must not call Close or Shutdown, which wait for the connection.
	OnEvent func(Event)

	// Logger, if set, is told of events, of messages dropped when a
	// connection or the socket ends, and of handlers that fail.
	Logger *slog.Logger
}

// Overflow says what a socket does with a message when its queue is full.
// Every message that a policy discards is counted in [Drops].
type Overflow int

const (
	// DefaultOverflow is DropNewest for PUB and XPUB, and Wait for the rest.
	DefaultOverflow Overflow = iota
	// Wait loses nothing: Send waits for room, and a receiver stops reading.
	Wait
	// DropNewest discards the message that does not fit.
	DropNewest
	// DropOldest discards queued messages, oldest first, to make room.
	DropOldest
	// KeepLatest queues one message per topic. A new message replaces the queued message of
	// its topic, whether or not the queue is full. The topic is the first frame of a multipart
	// message; all messages of one frame share one topic. With more topics than fit, the
	// oldest message is discarded.
	KeepLatest
)

// Report says which subscription changes an XPUB passes to its application.
type Report int

const (
	// ReportFirstAndLast reports a prefix when it gets its first subscriber
	// and when it loses its last.
	ReportFirstAndLast Report = iota
	// ReportSubscribes also reports every other subscription, like libzmq's
	// ZMQ_XPUB_VERBOSE.
	ReportSubscribes
	// ReportAll reports every subscription and every cancellation, like
	// ZMQ_XPUB_VERBOSER.
	ReportAll
	// ReportManual reports every request and acts on none, like
	// ZMQ_XPUB_MANUAL: the application grants what it chooses to.
	ReportManual
)
