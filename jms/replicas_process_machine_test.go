package jms

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// poweredDir is a replica's directory on its own disk.
const poweredDir = "data"

// A poweredSet is a faultSet in the test's process, whose replicas have a real store on a
// disk in memory. A crash is a power failure.
type poweredSet struct {
	*faultSet
	// disks has what each replica starts on. One that has none gets an empty disk.
	disks map[string]*storetest.CrashFS
	// survivor returns what a crash leaves of a disk.
	survivor func(*storetest.CrashFS) *storetest.CrashFS
	// syncTime makes syncs slow, so that a crash finds some unfinished. It needs the real clock.
	syncTime time.Duration
	// closing has the nodes that crashes have left behind.
	closing sync.WaitGroup
}

// newPoweredSet returns a replica set of which no replica runs yet.
func newPoweredSet(t *testing.T, names ...string) *poweredSet {
	random := rand.New(rand.NewPCG(*crashSeed, 2))
	s := &poweredSet{
		disks:    map[string]*storetest.CrashFS{},
		survivor: func(disk *storetest.CrashFS) *storetest.CrashFS { return disk.Survivor(random) },
	}
	endpoints := map[string]string{}
	for _, name := range names {
		endpoints[name] = poweredEndpoint(t, name)
	}
	log := &failureLog{}
	t.Cleanup(func() {
		log.show(t)
		s.closing.Wait()
	})
	s.faultSet = newFaultSet(t, endpoints, func(name string) faultReplica {
		return s.launch(name, slog.New(slog.NewTextHandler(log, nil)).With("on", name))
	})
	return s
}

// poweredEndpoint is the same in all subtests, which may so share copies of a disk.
func poweredEndpoint(t *testing.T, name string) string {
	test, _, _ := strings.Cut(t.Name(), "/")
	return "inproc://" + test + "/" + name
}

func (s *poweredSet) launch(name string, log *slog.Logger) *poweredReplica {
	if s.disks[name] == nil {
		s.disks[name] = storetest.NewCrashFS()
	}
	var disk vfs.FS = s.disks[name]
	if s.syncTime > 0 {
		disk = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
				time.Sleep(rand.N(2 * s.syncTime))
			}
			return nil
		}))
	}
	m := &poweredReplica{set: s, name: name}
	sockets := socket.Config{Transports: map[string]transport.Transport{"inproc": &m.cable}}
	var err error
	m.node, err = openReplica(Config{
		Dir: poweredDir, Replica: name, Replicas: maps.Clone(s.endpoints), Resources: faultResources(),
		Server: sockets, Client: sockets, Authorize: allowAll, Logger: log,
	}, machine{Machine: replica.Machine{FS: disk, SegmentSize: 64 << 10}})
	require.NoError(s.tb, err, "replica %s", name)
	return m
}

type poweredReplica struct {
	set   *poweredSet
	name  string
	node  *Node
	cable replicaCable
}

func (m *poweredReplica) stats() ReplicaSetStats {
	stats := m.node.Stats().ReplicaSet
	require.NoError(m.set.tb, m.node.Err(), "replica %s", m.name)
	return *stats
}

// crash cuts the cable before it copies the disk. So whatever the replica has told anyone,
// it told before the copy.
func (m *poweredReplica) crash() (wait func()) {
	m.cable.cut()
	m.set.disks[m.name] = m.set.survivor(m.set.disks[m.name])
	// Nothing receives from this node any more, so its farewells take a while, and may fail.
	m.set.closing.Go(func() { _ = m.node.Close() })
	return func() {}
}

func (m *poweredReplica) stop() { assert.NoError(m.set.tb, m.node.Close()) }

// A replicaCable is the inproc transport of one replica, until it is cut.
type replicaCable struct {
	transport.Inproc
	mu    sync.Mutex
	isCut bool
	// open has its listeners and connections.
	open []io.Closer
}

func (c *replicaCable) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isCut = true
	for _, open := range c.open {
		_ = open.Close() // it may be closed already
	}
}

// carry notes a new connection, unless the cable is cut.
func (c *replicaCable) carry(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = append(c.open, conn)
	if c.isCut {
		return nil, errors.Join(net.ErrClosed, conn.Close())
	}
	return conn, nil
}

func (c *replicaCable) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	return c.carry(c.Inproc.Dial(ctx, e))
}

func (c *replicaCable) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := c.Inproc.Listen(e)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = append(c.open, l)
	return replicaCableListener{l, c}, nil
}

type replicaCableListener struct {
	net.Listener
	cable *replicaCable
}

func (l replicaCableListener) Accept() (net.Conn, error) { return l.cable.carry(l.Listener.Accept()) }

// A failureLog keeps what replicas log, for a test that fails.
type failureLog struct {
	mu   sync.Mutex
	text []byte
}

func (l *failureLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *failureLog) show(t *testing.T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.Failed() {
		t.Logf("the end of the replicas' log:\n%s", l.text[max(0, len(l.text)-16000):])
	}
}
