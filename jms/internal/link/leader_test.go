package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

func TestAClientFollowsAReplicasReportsFromOneLeaderToTheNext(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := openReplica(t, "a"), openReplica(t, "b")
		first, _ := a.lead(t, 1)
		b.lead(t, 2)
		client := open(t, Config{Node: "client"}).dial(t, a)
		replica := client.linkTo("a")
		client.Follow(replica, wire.Leadership{Home: setID, NoLeaderReason: "none yet", Here: true})
		require.Nil(t, client.linkTo(setID))
		require.Equal(t, "none yet", client.Dial(a.endpoint).Leadership.NoLeaderReason)

		client.Follow(replica, here(1))
		l := client.linkTo(setID)
		require.EqualValues(t, 1, l.Term)
		require.False(t, l.Trusted || first.linkTo("client").Trusted)
		client.Follow(replica, here(1))
		require.Same(t, l, client.linkTo(setID))

		client.Follow(replica, at(b, 2))
		require.EqualValues(t, 2, client.linkTo(setID).Term)
		require.Nil(t, first.linkTo("client"))

		require.NoError(t, client.Disconnect(a.endpoint, Static))
		require.Nil(t, client.linkTo(setID))
	})
}

func TestAClientThatIsToldOfTwoLeadersKeepsToTheLaterTerm(t *testing.T) {
	for _, order := range [][]uint64{{1, 2}, {2, 1}} {
		testenv.Bubble(t, func(t *testing.T) {
			client := open(t, Config{Node: "client"})
			for i, term := range order {
				id := string(rune('a' + i))
				replica := openReplica(t, id)
				replica.lead(t, term)
				client.Follow(client.dial(t, replica).linkTo(id), here(term))
				letDialsRetry()
			}
			l := client.linkTo(setID)
			require.EqualValues(t, 2, l.Term)
			require.Same(t, l, client.linkTo(setID))
		})
	}
}

func TestACallersWordSendsANodeNowhereUntilTheNodeDialsThatCaller(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		client, leader := open(t, Config{Node: "client"}).listen(t), openReplica(t, "b")
		leader.lead(t, 1)
		caller := openReplica(t, "a").dial(t, client)
		client.Follow(client.linkTo("a"), at(leader, 1))
		require.Nil(t, client.linkTo(setID))
		require.NotNil(t, client.dial(t, caller).linkTo(setID))
	})
}

func TestACallersClaimToALaterTermEndsNoLinkThatTheNodeChose(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := openReplica(t, "a")
		a.lead(t, 1)
		// Its id is the higher, so the replica set's own dial would win.
		client := open(t, Config{Node: "z"}).listen(t).dial(t, a)
		client.Follow(client.linkTo("a"), here(1))
		l := client.linkTo(setID)
		require.NotNil(t, l)
		for _, epoch := range []string{"another", "epoch"} {
			open(t, Config{Node: setID, Epoch: epoch, Term: 9}).dial(t, client)
			require.Same(t, l, client.linkTo(setID), "a stranger with epoch %q has the link", epoch)
		}
	})
}

func TestAReplicaDoesNotFollowReportsOfItsOwnReplicaSet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := openReplica(t, "a"), openReplica(t, "b")
		a.lead(t, 1)
		b.SetLeadership(wire.Leadership{Home: setID}, "")
		b.Follow(b.dial(t, a).linkTo("a"), here(1))
		letDialsRetry()
		require.Nil(t, b.dials[a.endpoint].leader)
	})
}

func TestAClientIsNotReferredToAnotherTransport(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		both := with(socket.Config{}, "other", transport.Inproc{})
		a := open(t, Config{Node: "a", Server: both})
		a.JoinReplicaSet()
		a.listen(t).lead(t, 1)
		client := open(t, Config{Node: "client", Client: both}).dial(t, a)
		other, err := a.Bind("other://*")
		require.NoError(t, err)
		client.Follow(client.linkTo("a"), at(&node{endpoint: other}, 1))
		require.Nil(t, client.linkTo(setID))
		client.Follow(client.linkTo("a"), at(a, 1))
		require.NotNil(t, client.linkTo(setID))
	})
}

// The test only judges its endpoints, and dials none.
func TestAReferralKeepsItsSchemeAndDoesNotLeadFromElsewhereToThisMachine(t *testing.T) {
	n := open(t, Config{Node: "client", Client: with(socket.Config{}, "own", choosy{local: "near"})})
	for _, c := range []struct {
		from, to string
		allowed  bool
	}{
		{"own://far", "own://farther", true},
		{" OWN://far", "own://farther", true},
		{"own://near", "own://far", true},
		{"own://far", "own://near", false},
		{"tcp://127.0.0.1:1", "tcp://127.0.0.1:2", true},
		{"tcp://192.0.2.1:1", "tcp://192.0.2.2:1", true},
		{"tcp://192.0.2.1:1", "tcp://127.0.0.1:1", false},
		{"tcp://192.0.2.1:1", "tcp://[::1]:1", false},
		{"tcp://192.0.2.1:1", "tcp://[::ffff:127.0.0.1]:1", false},
		{"tcp://192.0.2.1:1", "tcp://0.0.0.0:1", false},
		{"tcp://192.0.2.1:1", "tcp://[::]:1", false},
		{"tls://127.0.0.1:1", "tcp://127.0.0.1:2", false},
		{"tcp://127.0.0.1:1", "ipc://a", false},
		{"tcp://127.0.0.1:1", "", false},
	} {
		assert.Equal(t, c.allowed, n.mayRefer(c.from, c.to), "%q to %q", c.from, c.to)
	}
}

func TestWhichOfTwoLinksToOneNodeStays(t *testing.T) {
	dialled := func(term uint64) *Link { return &Link{Greeting: wire.Greeting{Node: "m", Term: term}, Dialled: true} }
	accepted := func(term uint64) *Link { return &Link{Greeting: wire.Greeting{Node: "m", Term: term}} }
	for name, c := range map[string]struct {
		newer, older *Link
		// These say whether the newer wins at a node whose id is the lower, and the higher.
		atLower, atHigher bool
	}{
		"a link to itself":               {dialled(9), &Link{Self: true}, false, false},
		"a term does not beat trust":     {dialled(9), &Link{Trusted: true}, false, false},
		"a later term that was dialled":  {dialled(2), accepted(1), true, true},
		"a later term, both dialled":     {dialled(2), dialled(1), true, true},
		"a later term, both accepted":    {accepted(2), accepted(1), true, true},
		"an earlier term, both dialled":  {dialled(1), dialled(2), false, false},
		"an earlier term, both accepted": {accepted(1), accepted(2), false, false},
		"a caller's later term":          {accepted(2), dialled(1), false, false},
		"a caller's earlier term":        {accepted(1), dialled(2), false, false},
		"a second dial":                  {dialled(1), dialled(1), true, true},
		"a second caller":                {accepted(1), accepted(1), false, false},
		"a dial that crosses a caller":   {dialled(0), accepted(0), true, false},
		"a caller that crosses a dial":   {accepted(0), dialled(0), false, true},
	} {
		assert.Equal(t, c.atLower, (&Manager{cfg: Config{Node: "a"}}).supersedes(c.newer, c.older), name)
		assert.Equal(t, c.atHigher, (&Manager{cfg: Config{Node: "z"}}).supersedes(c.newer, c.older), name)
	}
}
