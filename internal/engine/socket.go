package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// phase is how far a socket has got towards closing.
type phase int

const (
	running      phase = iota
	shuttingDown       // Shutdown is writing what is queued
	closed
)

// Socket is what all socket types share: endpoints, peers and their queues. It holds
// the lock, and the parts that the lock guards.
type Socket struct {
	kind       Kind
	cfg        socket.Config // with its defaults filled in
	cfgErr     error
	registry   *trust.Registry // if set, the source of the security settings in place of cfg
	role       role
	hello      string // the hello property of the socket's handshakes, if it has one
	smallFrame int    // the size of the largest frame that the fast path may send
	clock

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup // every goroutine of the socket

	mu    sync.Mutex
	phase phase

	endpoints endpointSet
	peers     peerSet
	inbox     inbox
	fanOut    fanOut
	sendRate  sendRate
	cork      cork
	budget    budget
	admission admission

	room    waitList // senders that wait for room
	changed waitList // WaitPeers, WaitSubscriber, Shutdown and dialers
	spare   ring[*waiter]
	frames  [][]byte // scratch, for parsing one message
}

// New returns a socket that only receives.
func New(kind Kind, cfg socket.Config) *Socket {
	s := new(Socket)
	s.setUp(kind, cfg, basicRole{})
	return s
}

// setUp initialises a socket in place, since most sockets are embedded in their role.
func (s *Socket) setUp(kind Kind, cfg socket.Config, r role) {
	s.kind, s.cfgErr, s.role, s.clock = kind, validate(cfg), r, newClock()
	if s.cfgErr != nil {
		cfg = socket.Config{}
	}
	s.cfg = withDefaults(cfg, kind)
	s.smallFrame = min(s.cfg.MaxMessageSize, batchSize/2-zmtp.MaxHeaderSize)
	s.ctx, s.cancel = context.WithCancel(context.Background())

	transports, err := scheme.NewTable(s.cfg, webSocketOptions(&s.cfg, kind))
	s.Invalidate(err)
	s.endpoints = endpointSet{transports: transports}
	s.peers = peerSet{all: make(map[*socket.Peer]*peer)}
	s.inbox = inbox{peers: &s.peers, maxUnread: s.cfg.MaxMemory / 3}
	s.cork = cork{mu: &s.mu, clock: s.clock}
	s.budget = budget{peers: &s.peers, limit: s.cfg.MaxMemory}
	s.admission = newAdmission(&s.cfg, &s.peers, s.clock)
}

// Invalidate makes Bind and Connect fail with err, as a bad Config does. It must be
// called before either.
func (s *Socket) Invalidate(err error) { s.cfgErr = cmp.Or(s.cfgErr, err) }

// WaitPeers waits until at least n peers are connected.
func (s *Socket) WaitPeers(ctx context.Context, n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.await(ctx, func() bool { return s.peers.connected >= n && s.peers.open() >= n })
}

// Stats returns the socket's counters.
func (s *Socket) Stats() socket.Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.peers.totals(s.role.backlog())
	stats.Peers = s.peers.stats()
	return stats
}

// CountDropped counts outgoing messages that never reached a queue. It takes
// the lock itself.
func (s *Socket) CountDropped(d socket.Drops) {
	s.mu.Lock()
	defer s.mu.Unlock()
	addFlow(&s.peers.past.Out, socket.Flow{Accepted: d.Total(), Dropped: d})
}

// A clock tells the time since a socket was made. It needs no lock.
type clock struct {
	born   time.Time
	bornAt time.Duration // since processStart
}

var processStart = time.Now()

func newClock() clock {
	born := time.Now()
	return clock{born, born.Sub(processStart)}
}

func (c *clock) now() time.Duration { return time.Since(c.born) }
