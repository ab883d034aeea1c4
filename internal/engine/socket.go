package engine

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A role is the part of a socket that differs between patterns. Its methods
// are called with the lock held, and must not block; only leave may release it.
// Socket has the defaults.
type role interface {
	// join admits a peer whose handshake has ended, or says why not.
	join(p *peer) error
	// receive takes ownership of a block of messages that p sent.
	receive(p *peer, b *block)
	// dispatch hands out waiting messages, now that a peer may have room.
	dispatch()
	// reclaim may rescue the messages in p.out, which will never be written
	// to p. Those it leaves are counted as dropped. It may be called again.
	reclaim(p *peer)
	// prune may drop messages from p.out, just before some are taken to be written.
	prune(p *peer)
	// dismiss starts to end the connection without loss.
	dismiss(p *peer)
	// holds reports whether a dismissed peer that is still open, after lingerTime,
	// has work to do that is worth waiting for.
	holds(p *peer) bool
	// leave forgets p, from which nothing more will be read.
	leave(p *peer)
	// busy reports whether Shutdown should wait for work in progress.
	busy() bool
}

// phase is how far a socket has got towards closing.
type phase int

const (
	running  phase = iota
	draining       // Shutdown is writing what is queued
	closed
)

// Socket is what all socket types share: endpoints, peers and their queues.
type Socket struct {
	kind       Kind
	cfg        socket.Config // with its defaults filled in
	cfgErr     error
	transports scheme.Table
	role       role
	hello      string // what it says of itself in a handshake, if anything
	smallFrame int    // the largest that is legal, and copied under the lock
	born       time.Time
	bornAt     time.Duration // since processStart
	// inArrivalOrder says that the inbox has an entry for each message, and not
	// one for each peer. On an XPUB, fair queuing could put the cancellation of a
	// prefix ahead of the subscription that it ends.
	inArrivalOrder bool

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup // every goroutine of the socket

	mu    sync.Mutex
	phase phase

	endpoints  []*endpoint
	dialers    int       // endpoints that came from Connect
	firstDials int       // of those, how many are young and yet to succeed or fail
	accepted   int       // accepted connections still open
	handshakes list.List // of pendingHandshake, oldest first

	peers       map[*socket.Peer]*peer // those connected, and the departed with unread messages
	connected   int
	sole        *peer  // the connected peer, if there is just one
	joins       uint64 // how many have ever joined
	lastFailure error  // why the latest connection failed or ended
	lastLoss    error  // the same, of the latest that cost messages or may have

	backlog  lane        // outgoing messages that have no peer yet
	rotation ring[*peer] // peers that had room when last looked at, in turn
	started  bool        // a message has been given to a peer
	room     waitList    // senders

	inbox     ring[*peer]   // peers with unread messages, in turn
	arrivals  waitList      // receivers
	receivers int           // callers asleep until a message comes, on any list
	readable  chan struct{} // closed at the next arrival, if anyone asked
	caughtUp  bool          // the last receive left nothing unread, and no write has used that
	crowded   bool          // the last read woke several callers, who are likely to send
	slab      slab
	warmed    byte       // keeps the compiler from dropping the reads of warm
	filter    *trie[int] // if set, the only topics to deliver
	frames    [][]byte   // scratch, for parsing one message

	pace pace
	cork cork
	budget
	admission
	changed waitList // WaitPeers, WaitSubscriber and Shutdown
	spare   ring[*waiter]

	past socket.Stats // counts that belong to no peer in peers
}

// New returns a socket that only receives. The constructors of the roles build
// on it.
func New(kind Kind, cfg socket.Config) *Socket {
	s := &Socket{kind: kind, cfgErr: validate(cfg), born: time.Now(), peers: make(map[*socket.Peer]*peer)}
	s.bornAt = s.born.Sub(processStart)
	if s.cfgErr != nil {
		cfg = socket.Config{}
	}
	s.cfg = withDefaults(cfg, kind)
	transports, err := scheme.NewTable(s.cfg, webSocketOptions(&s.cfg, kind))
	s.transports, s.cfgErr = transports, cmp.Or(s.cfgErr, err)
	s.role, s.inArrivalOrder = s, kind == XPub
	s.smallFrame = min(s.cfg.MaxMessageSize, batchSize/2-zmtp.MaxHeaderSize)
	s.backlog = newLane(&s.cfg, s.cfg.Overflow)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *Socket) join(*peer) error { return nil }
func (s *Socket) dispatch()        {}
func (s *Socket) reclaim(*peer)    {}
func (s *Socket) prune(*peer)      {}
func (s *Socket) dismiss(p *peer)  { p.retireInTime() }
func (s *Socket) holds(*peer) bool { return false }
func (s *Socket) leave(*peer)      {}
func (s *Socket) busy() bool       { return false }

// Invalidate makes Bind and Connect fail with err, as a bad Config does. It must be
// called before either.
func (s *Socket) Invalidate(err error) { s.cfgErr = cmp.Or(s.cfgErr, err) }

// now reads the monotonic clock. It needs no lock.
func (s *Socket) now() time.Duration { return time.Since(s.born) }

// WaitPeers waits until at least n peers are connected.
func (s *Socket) WaitPeers(ctx context.Context, n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.await(ctx, func() bool { return s.connected >= n && s.openPeers() >= n })
}

// openPeers counts the peers that take messages.
func (s *Socket) openPeers() (n int) {
	for _, p := range s.peers {
		if p.state == peerOpen && !p.leaving {
			n++
		}
	}
	return n
}
