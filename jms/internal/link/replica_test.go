package link

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestALeaderIsLinkedToItsOwnHomeInMemoryWhileThatIsOpen(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := openReplica(t, "a")
		for term := uint64(1); term <= 2; term++ {
			home, resign := a.lead(t, term)
			a.SetLeadership(here(term), "")
			near, far := a.linkTo(setID), home.linkTo("a")
			require.True(t, near.Trusted && far.Trusted)
			require.Equal(t, term, near.Term)

			near.Send(wire.Op{Kind: wire.Status, ID: term})
			a.SetLeadership(here(term), "")
			require.Same(t, near, a.linkTo(setID))
			require.Equal(t, []wire.Op{{Kind: wire.Status, ID: term}}, home.received)
			resign()
			require.Nil(t, a.linkTo(setID))
		}
	})
}

func TestAFollowerIsTrustedByItsPassAndRefusedWithAWrongOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := openReplica(t, "a"), openReplica(t, "b")
		home, _ := a.lead(t, 1)
		b.SetLeadership(at(a, 1), "wrong")
		require.Nil(t, b.linkTo(setID))
		require.Nil(t, home.linkTo("b"))
		require.ErrorIs(t, b.replica.leader.Err, wire.Denied)

		b.SetLeadership(at(a, 1), pass)
		l := b.linkTo(setID)
		require.True(t, l.Trusted && home.linkTo("b").Trusted)
		b.SetLeadership(at(a, 1), pass)
		require.Same(t, l, b.linkTo(setID), "the same report changes nothing")
	})
}

func TestAPassGainsNothingFromANodeThatIsNoSetsHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		plain, dialler := open(t, Config{Node: "plain"}).listen(t), open(t, Config{Node: "dialler"})
		dialler.greeting.Pass = pass
		require.Nil(t, dialler.dial(t, plain).linkTo("plain"))
		require.ErrorIs(t, dialler.Dial(plain.endpoint).Err, wire.Denied)
	})
}

func TestAFollowerLeavesADeposedLeaderThatHasNotClosed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b, c := openReplica(t, "a"), openReplica(t, "b"), openReplica(t, "c")
		first, _ := a.lead(t, 1)
		c.SetLeadership(at(a, 1), pass)
		require.NotNil(t, first.linkTo("c"))

		c.SetLeadership(at(b, 2), pass)
		require.Nil(t, c.linkTo(setID), "even before the next leader answers")
		second, _ := b.lead(t, 2)
		require.EqualValues(t, 2, c.linkTo(setID).Term)
		require.Nil(t, first.linkTo("c"))

		c.lead(t, 3)
		c.SetLeadership(here(3), "")
		require.EqualValues(t, 3, c.linkTo(setID).Term)
		require.Nil(t, second.linkTo("c"))
	})
}

func TestAReplicaMistakesNoOtherNodeForItsOwnReplicaSet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := openReplica(t, "a")
		a.SetLeadership(wire.Leadership{Home: setID}, "")
		stranger := open(t, Config{Node: setID, Epoch: "epoch", Term: 9}).listen(t).dial(t, a)
		require.Nil(t, a.linkTo(setID))
		require.Nil(t, a.dial(t, stranger).linkTo(setID))
	})
}

func TestADiallerThatKnowsNoSetsGetsTheHomeOrIsToldWhyNot(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, old := openReplica(t, "a"), open(t, Config{Node: "old"})
		old.greeting.Features = nil
		old.dial(t, a)
		for cause, leadership := range map[string]wire.Leadership{
			"no leader: no majority":            {Home: setID, NoLeaderReason: "no majority"},
			"whose leader is at inproc://other": at(&node{endpoint: "inproc://other"}, 1),
			"leader does not answer":            here(2),
		} {
			a.SetLeadership(leadership, pass)
			require.Nil(t, old.linkTo("a"))
			require.ErrorIs(t, old.Dial(a.endpoint).Err, wire.NoLeader)
			require.ErrorContains(t, old.Dial(a.endpoint).Err, cause)
		}
		home, _ := a.lead(t, 2)
		require.NotNil(t, old.linkTo(setID))
		require.False(t, home.linkTo("old").Trusted)
	})
}

func TestReplicasKeepALinkInEachDirectionAndReachOnlyReplicas(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b, plain := openReplica(t, "a"), openReplica(t, "b"), open(t, Config{Node: "plain"}).listen(t)
		first := open(t, Config{Node: "first", Part: wire.ReplicaPart}).dial(t, b, plain)
		letDialsRetry()
		require.ErrorContains(t, first.Dial(plain.endpoint).Err, "not a replica")
		require.ErrorContains(t, first.Dial(b.endpoint).Err, "starting or stopping")

		second := open(t, Config{Node: "second", Part: wire.ReplicaPart}).dial(t, a)
		a.Host(first.Manager)
		b.Host(second.Manager)
		require.Nil(t, b.linkTo("first"))
		require.Len(t, first.up, 2)
		require.Len(t, second.up, 2)
	})
}

func TestASetsHomeDialsWhatItsLeadersNodeDoes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		before, after := open(t, Config{Node: "before"}).listen(t), open(t, Config{Node: "after"}).listen(t)
		a := openReplica(t, "a").dial(t, before)
		a.lead(t, 1)
		a.dial(t, after)
		require.NotNil(t, before.linkTo(setID))
		require.NotNil(t, after.linkTo(setID))
		require.NoError(t, a.Disconnect(before.endpoint, Static))
		require.Nil(t, before.linkTo(setID))
	})
}

func TestAReplicaTakesItsIDBackFromAnImpostor(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := openReplica(t, "a"), openReplica(t, "b")
		home, _ := a.lead(t, 1)
		stranger := open(t, Config{Node: "b"}).dial(t, a)
		stranger.Follow(stranger.linkTo("a"), here(1))
		require.False(t, home.linkTo("b").Trusted)
		b.SetLeadership(at(a, 1), pass)
		require.True(t, home.linkTo("b").Trusted)
		require.Nil(t, stranger.linkTo(setID))
	})
}
