package discovery

import (
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func failedNames(g *Group) (all []string) {
	for _, f := range g.Stats().Failed {
		all = append(all, f.Member.Name)
	}
	return all
}

// needHome returns a node that consumes from home, which it has found by gossip, and the
// members of both.
func needHome(t *testing.T, home *jms.Node, cfg Config) (user *jms.Node, users, homes *Group) {
	user = open(t)
	users = join(t, Config{Name: "user", Node: user, Pace: cfg.Pace})
	cfg.Name, cfg.Node = "home", home
	homes = join(t, cfg, users)
	c, err := user.Consume(within(t), jms.Queue("q"), jms.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, c.WaitHomes(within(t), 1))
	return user, users, homes
}

func TestANeededNodeThatFailsIsReportedUntilItIsBack(t *testing.T) {
	var wire cable
	home := open(t, "q")
	endpoint := home.Endpoints()[0]
	user, users, homes := needHome(t, home, Config{tap: wire.tap})

	wire.cut()
	require.NoError(t, home.Close())
	eventually(t, "the node says that the home is down", func() bool {
		peers := user.Stats().Peers
		return assert.Len(t, peers, 1, "at no moment is it missing, or there twice") &&
			strings.Contains(peers[0].Error, "gossip has not heard from it")
	})
	down := user.Stats().Peers[0]
	assert.Equal(t, jms.PeerStats{Node: home.ID(), Endpoint: endpoint, Error: down.Error}, down)
	assert.Equal(t, []string{"home"}, failedNames(users))
	assert.Equal(t, []string{"user"}, users.Stats().Alive)
	assert.Positive(t, users.Stats().Failures)

	require.NoError(t, homes.Close())
	again := open(t, "q")
	join(t, Config{Name: "home", Node: again}, users)
	eventually(t, "only the new link is left", func() bool {
		peers := user.Stats().Peers
		return len(peers) == 1 && peers[0].Linked && len(failedNames(users)) == 0
	})
}

func TestBothEndsOfALinkReportTheOtherAlsoOnceTheNeedHasEnded(t *testing.T) {
	t.Parallel()
	var wire cable
	home, user := open(t, "q"), open(t)
	join(t, Config{Node: home, tap: wire.tap}, join(t, Config{Node: user}))
	require.NoError(t, user.Send(within(t), jms.Queue("q"), codec.Text("tea")))
	eventually(t, "the idle link is closed", func() bool { return len(links(user))+len(links(home)) == 0 })

	wire.cut()
	for reporter, lost := range map[*jms.Node]*jms.Node{user: home, home: user} {
		eventually(t, "the other is reported", func() bool {
			peers := reporter.Stats().Peers
			return len(peers) == 1 && !peers[0].Linked && peers[0].Endpoint == lost.Endpoints()[0]
		})
	}
}

func TestANodeThatLeavesOnPurposeIsNotReported(t *testing.T) {
	t.Parallel()
	home := open(t, "q")
	user, users, homes := needHome(t, home, Config{Pace: time.Second})
	require.NoError(t, homes.Close())
	require.NoError(t, home.Close())
	eventually(t, "the node has forgotten the home", func() bool { return len(user.Stats().Peers) == 0 })
	stats := users.Stats()
	assert.Empty(t, stats.Failed)
	assert.Equal(t, uint64(1), stats.Joins)
	assert.Equal(t, uint64(1), stats.Leaves+stats.Failures, "the goodbye may have been late")
}

func TestAMemberWhoseNodeHasFailedSaysNoGoodbye(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("open files cannot be deleted")
	}
	dir := t.TempDir()
	node, err := jms.Open(jms.Config{Dir: dir, Replica: "a", Replicas: map[string]string{"a": "inproc://a", "b": "inproc://b", "c": "inproc://c"}})
	require.NoError(t, err)
	defer node.Close()
	watcher := join(t, Config{Name: "a"})
	broken := join(t, Config{Name: "b", Node: node}, watcher)
	agree(t, "a b", watcher, broken)

	require.NoError(t, os.RemoveAll(dir))
	eventually(t, "the node has failed", func() bool { return node.Err() != nil })
	require.NoError(t, broken.Close())
	agree(t, "a", watcher)
	assert.Equal(t, []string{"b"}, failedNames(watcher))
}

func TestAGoodbyeThatComesLateEndsTheFailure(t *testing.T) {
	g := join(t, Config{})
	g.mu.Lock()
	g.noteDeparture(&peer{name: "b", stamp: stamp{Life: 2}})
	g.mu.Unlock()
	delegate{g}.NotifyMsg(message{From: "b", Stamp: stamp{Life: 1}, Bye: true}.encode())
	assert.Equal(t, []string{"b"}, failedNames(g), "that was an earlier life's")
	delegate{g}.NotifyMsg(message{From: "b", Stamp: stamp{Life: 2}, Bye: true}.encode())
	assert.Empty(t, failedNames(g))

	delegate{g}.NotifyMsg([]byte("{"))
	assert.Equal(t, uint64(1), g.Stats().Refused)
}

func TestAFailureIsForgottenWhenAnotherMemberTakesItsPlace(t *testing.T) {
	here, elsewhere := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.1:2")
	for same, successor := range map[string]peer{
		"name":     {name: "a", addr: elsewhere},
		"address":  {name: "b", addr: here},
		"node":     {name: "b", addr: elsewhere, record: &record{Node: "n"}},
		"endpoint": {name: "b", addr: elsewhere, record: &record{Endpoints: []string{"tcp://127.0.0.1:3"}}},
		"nothing":  {name: "b", addr: elsewhere, record: &record{Node: "m", Endpoints: []string{"tcp://127.0.0.1:4"}}},
	} {
		all := failures{}
		all.add(peer{name: "a", addr: here, record: &record{Node: "n", Endpoints: []string{"tcp://127.0.0.1:3"}}}, time.Now())
		all.forgetReplacedBy(&successor)
		assert.Equal(t, same == "nothing", len(all) == 1, same)
	}
}

func TestFailuresAreBoundedInNumberAndAge(t *testing.T) {
	all, began := failures{}, time.Now()
	for i := range maxMembers + 1 {
		all.add(peer{name: strconv.Itoa(i)}, began.Add(time.Duration(i)*time.Second))
	}
	assert.Len(t, all, maxMembers)
	assert.NotContains(t, all, "0")
	all.forgetOld(began.Add(failureMemory + maxMembers*time.Second))
	assert.Equal(t, []string{strconv.Itoa(maxMembers)}, slices.Collect(maps.Keys(all)))
}

func TestASeedCountsAsUnreachableUntilItIsJoined(t *testing.T) {
	var wire cable
	wire.cut()
	var log journal
	b := join(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, join(t, Config{tap: wire.tap}))
	log.await(t, "cannot reach a seed")
	assert.Equal(t, 1, b.Stats().UnreachableSeeds)
	wire.mend()
	eventually(t, "the seed is reached", func() bool { return b.Stats().UnreachableSeeds == 0 })
}
