package zmq4compat

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log"
	"log/slog"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/socket"
)

// An Option sets up a socket. All but [WithConfig] and [WithDropUnroutable] stand
// for go-zeromq's option of the same name, and take precedence over the Config.
type Option func(*settings)

type settings struct {
	base        socket.Config
	id          string
	security    zmq4.Security
	logger      *log.Logger
	timeout     time.Duration
	dialTimeout time.Duration
	retry       time.Duration
	maxRetries  int
	reconnect   bool
	hwm         int

	dropUnroutable bool
}

// These are go-zeromq's.
const (
	defaultTimeout    = 5 * time.Minute
	defaultRetry      = 250 * time.Millisecond
	defaultMaxRetries = 10
)

// WithConfig gives the Config that the other options amend. It is the way to
// CURVE, TLS, transports, heartbeats, events and limits. Handover is always on,
// since go-zeromq's ROUTER refuses no identity.
func WithConfig(cfg socket.Config) Option { return func(s *settings) { s.base = cfg } }

// WithID sets the name by which ROUTER peers address the socket: up to 255
// bytes, the first not zero. The default is random text.
func WithID(id zmq4.SocketIdentity) Option { return func(s *settings) { s.id = string(id) } }

// WithSecurity takes go-zeromq's null.Security or plain.Security. Under PLAIN a
// socket either dials, as that user, or listens. It then admits only that user
// and password, unless Config.Authorize is set; go-zeromq admits anyone.
func WithSecurity(sec zmq4.Security) Option { return func(s *settings) { s.security = sec } }

// WithTimeout bounds each Send; zero is the default of five minutes. As in
// go-zeromq, it does not bound Recv. Close waits for as long as is given here,
// or ten seconds if that is more.
func WithTimeout(timeout time.Duration) Option { return func(s *settings) { s.timeout = timeout } }

// WithDialerTimeout bounds one attempt to dial, and then each handshake. Zero is
// the default of ten seconds.
func WithDialerTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.dialTimeout = timeout }
}

// WithDialerRetry sets the pause between attempts to dial, which is at least
// 1 ms. The default is 250 ms.
func WithDialerRetry(retry time.Duration) Option {
	return func(s *settings) { s.retry = max(retry, time.Millisecond) }
}

// WithDialerMaxRetries sets how often Dial tries again before it fails, or -1
// for no limit. The default is 10.
func WithDialerMaxRetries(maxRetries int) Option {
	return func(s *settings) { s.maxRetries = maxRetries }
}

// WithAutomaticReconnect makes the socket redial an endpoint whose connection
// has ended, for as long as it takes. As in go-zeromq, the default is not to.
func WithAutomaticReconnect(automaticReconnect bool) Option {
	return func(s *settings) { s.reconnect = automaticReconnect }
}

// WithDropUnroutable makes a ROUTER's Send drop a message for a peer that has left
// or never came, and return nil, as go-zeromq's does. [OptionDropped] counts those
// messages, and only the Logger of [WithConfig] is told of each, at the debug level.
// Until the first peer has come, Send still waits for one, up to [WithTimeout].
// The default is to return an error, such as [socket.ErrUnknownPeer]. Other socket
// types ignore the option.
func WithDropUnroutable(drop bool) Option { return func(s *settings) { s.dropUnroutable = drop } }

// OptionDropped is the name under which GetOption returns, as a uint64, how many messages
// a ROUTER has dropped under [WithDropUnroutable].
const OptionDropped = "SKEIN_DROPPED"

// WithLogger logs warnings: failed connections, and messages that are lost with their
// connection or at Close. It does not log the drops of [WithDropUnroutable], which
// [OptionDropped] counts. By default nothing is logged.
func WithLogger(logger *log.Logger) Option { return func(s *settings) { s.logger = logger } }

// config returns the Config of a socket whose first endpoint listens, or dials.
func (s settings) config(typ zmq4.SocketType, listens bool) (socket.Config, error) {
	cfg := s.base
	if cfg.Report != socket.ReportFirstAndLast {
		return cfg, errors.New("bad Config.Report: these sockets report no subscriptions; use pattern.NewXPub")
	}
	if s.timeout < 0 {
		return cfg, errors.New("bad WithTimeout: it is negative; leave it out for the default")
	}
	cfg.Identity = cmp.Or(s.id, cfg.Identity, rand.Text())
	cfg.Handover = true
	cfg.HandshakeTimeout = cmp.Or(s.dialTimeout, cfg.HandshakeTimeout)
	cfg.QueueMessages = cmp.Or(s.hwm, cfg.QueueMessages)
	if s.retry > 0 || cfg.RedialMin == 0 && cfg.RedialMax == 0 {
		cfg.RedialMin = cmp.Or(s.retry, defaultRetry)
		cfg.RedialMax = cfg.RedialMin
	}
	if publishes(typ) && s.hwm == 0 {
		// Without a high-water mark, go-zeromq's publisher drops nothing.
		cfg.Overflow = cmp.Or(cfg.Overflow, socket.Wait)
	}
	if s.logger != nil {
		cfg.Logger = slog.New(slog.NewTextHandler(logWriter{s.logger}, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	return secure(cfg, s.security, listens)
}

// logWriter keeps a Logger's prefix, flags and lock, which its Writer bypasses.
type logWriter struct{ *log.Logger }

func (w logWriter) Write(line []byte) (int, error) { return len(line), w.Output(1, string(line)) }
