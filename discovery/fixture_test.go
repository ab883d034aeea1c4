package discovery

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
)

const (
	pace     = 50 * time.Millisecond
	patience = 30 * time.Second
	anyPort  = "tcp://127.0.0.1:*"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	// Close says why this one may outlast it by a moment.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// join starts a member on a free port, with the others as its seeds.
func join(t testing.TB, cfg Config, seeds ...*Group) *Group {
	t.Helper()
	cfg.Bind, cfg.Pace = cmp.Or(cfg.Bind, "127.0.0.1:*"), cmp.Or(cfg.Pace, pace)
	for _, seed := range seeds {
		cfg.Seeds = append(cfg.Seeds, seed.Address())
	}
	g, err := Join(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// open starts a node that listens, and is a home of some queues.
func open(t testing.TB, queues ...string) *jms.Node {
	t.Helper()
	n, err := jms.Open(jms.Config{Bind: anyPort})
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Close() })
	for _, name := range queues {
		require.NoError(t, n.DeclareQueue(name, jms.QueueConfig{}))
	}
	return n
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, time.Millisecond, what)
}

func names(g *Group) string {
	var all []string
	for _, m := range g.Members() {
		all = append(all, m.Name)
	}
	return strings.Join(all, " ")
}

func agree(t testing.TB, want string, groups ...*Group) {
	t.Helper()
	eventually(t, "all see "+want, func() bool {
		return !slices.ContainsFunc(groups, func(g *Group) bool { return names(g) != want })
	})
}

// links returns the ids of the nodes that n is linked to, in order.
func links(n *jms.Node) (ids []string) {
	for _, p := range n.Stats().Peers {
		if p.Linked {
			ids = append(ids, p.Node)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// A journal is a log that a test can wait on.
type journal struct{ testenv.Transcript }

func (j *journal) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log has "+text, func() bool { return strings.Contains(j.String(), text) })
}
