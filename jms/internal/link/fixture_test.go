package link

import (
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A node is a Manager, and what its handlers have been told.
type node struct {
	*Manager
	endpoint string

	mu       sync.Mutex
	up       map[*Link]bool
	received []wire.Op
}

type handler struct {
	node *node
	link *Link
}

func (h handler) Receive(ops []wire.Op) {
	h.node.mu.Lock()
	defer h.node.mu.Unlock()
	h.node.received = append(h.node.received, ops...)
}

func (handler) CongestionCleared() {}

func (h handler) Down() {
	h.node.mu.Lock()
	defer h.node.mu.Unlock()
	delete(h.node.up, h.link)
}

func open(t *testing.T, cfg Config) *node {
	n := &node{up: map[*Link]bool{}}
	cfg.Logger, cfg.Tried, cfg.Security = slog.New(slog.DiscardHandler), func() {}, NewSecurity(cfg.Server, cfg.Client)
	cfg.Up = func(l *Link) Handler {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.up[l] = true
		return handler{n, l}
	}
	n.Manager = Open(cfg)
	t.Cleanup(func() { _ = n.Close() }) // the test may have closed it
	return n
}

func (n *node) listen(t *testing.T) *node {
	var err error
	n.endpoint, err = n.Bind("inproc://*")
	require.NoError(t, err)
	return n
}

func (n *node) dial(t *testing.T, others ...*node) *node {
	for _, other := range others {
		require.NoError(t, n.Connect(other.endpoint, Static))
	}
	return n
}

// letDialsRetry lets every dial try again, several times. It needs a bubble.
func letDialsRetry() {
	time.Sleep(3 * longestRedial)
	synctest.Wait()
}

// linkTo returns the link to a node once all dials have had time to end, or nil.
func (n *node) linkTo(id string) *Link {
	letDialsRetry()
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.up {
		if l.Node == id {
			return l
		}
	}
	return nil
}

const setID, pass = "set", "secret"

func openReplica(t *testing.T, id string) *node {
	n := open(t, Config{Node: id})
	n.JoinReplicaSet()
	return n.listen(t)
}

// lead has a replica host its replica set's home, until resign is called.
func (n *node) lead(t *testing.T, term uint64) (home *node, resign func()) {
	home = open(t, Config{Node: setID, Part: wire.HomePart, Epoch: "epoch", Term: term, Admits: func(given string) bool { return given == pass }})
	leave := n.Host(home.Manager)
	return home, func() {
		leave()
		require.NoError(t, home.Close())
	}
}

func here(term uint64) wire.Leadership { return wire.Leadership{Home: setID, Term: term, Here: true} }

func at(leader *node, term uint64) wire.Leadership {
	return wire.Leadership{Home: setID, Term: term, Endpoint: leader.endpoint}
}
