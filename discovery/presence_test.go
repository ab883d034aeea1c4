package discovery

import (
	"bytes"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestAWatcherSeesMembersArriveChangeAndLeave(t *testing.T) {
	a := join(t, Config{Name: "a", Pace: time.Second}) // so that nobody is thought dead
	next, stop := iter.Pull(a.Watch(t.Context()))
	defer stop()
	expect := func(want string) {
		t.Helper()
		e, ok := next()
		require.True(t, ok)
		assert.Equal(t, want, fmt.Sprintf("%s %s %q", e.Member.Name, e.Kind, e.Member.Status))
	}
	expect(`a arrived ""`)
	b := join(t, Config{Name: " b ", Status: "starting", Pace: time.Second}, a)
	expect(`b arrived "starting"`)
	require.NoError(t, b.SetStatus(" cafe\u0301 "))
	expect(`b changed "café"`)
	require.NoError(t, b.Close())
	expect(`b left "café"`)
	assert.ErrorIs(t, b.SetStatus("gone"), net.ErrClosed)

	require.NoError(t, a.Close())
	_, more := next()
	assert.False(t, more)
}

func TestAMemberJoinsThroughAnyOther(t *testing.T) {
	a := join(t, Config{Name: "a"})
	b := join(t, Config{Name: "b"}, a)
	c := join(t, Config{Name: "c"}, b)
	agree(t, "a b c", a, b, c)
}

func TestASeedMayStartLater(t *testing.T) {
	var wire cable
	wire.cut()
	a := join(t, Config{Name: "a", tap: wire.tap})
	var log journal
	b := join(t, Config{Name: "b", Logger: slog.New(slog.NewTextHandler(&log, nil))}, a)
	log.await(t, "cannot reach a seed")
	wire.mend()
	agree(t, "a b", a, b)
}

func TestAPartitionHealsAfterTheSeedHasGone(t *testing.T) {
	var wire cable
	seed := join(t, Config{Name: "seed"})
	a, b := join(t, Config{Name: "a"}, seed), join(t, Config{Name: "b", tap: wire.tap}, seed)
	agree(t, "a b seed", a, b)
	require.NoError(t, seed.Close())
	wire.cut()
	agree(t, "a", a)
	agree(t, "b", b)
	wire.mend()
	agree(t, "a b", a, b)
}

func TestAMemberComesBackUnderItsNameAtAnotherAddress(t *testing.T) {
	var wire cable
	a := join(t, Config{Name: "a"})
	first := join(t, Config{Name: "b", Status: "first", tap: wire.tap}, a)
	agree(t, "a b", a, first)
	wire.cut()
	require.NoError(t, first.Close())
	join(t, Config{Name: "b", Status: "second"}, a)
	eventually(t, "the second life is seen", func() bool {
		members := a.Members()
		return len(members) == 2 && members[1].Status == "second"
	})
}

func TestARecordMayBeLargerThanGossipCarries(t *testing.T) {
	var queues []string
	for i := range 1000 {
		queues = append(queues, fmt.Sprintf("queue-%04d", i))
	}
	a := join(t, Config{Name: "a", Node: open(t, queues...)})
	b := join(t, Config{Name: "b"}, a)
	agree(t, "a b", b)
	assert.Subset(t, b.Members()[0].Homes, []jms.Destination{"queue:queue-0000", "queue:queue-0999"})
}

func TestOnlyThoseWithAKeyJoin(t *testing.T) {
	old, fresh, other := bytes.Repeat([]byte{1}, 16), bytes.Repeat([]byte{2}, 32), bytes.Repeat([]byte{3}, 32)
	a := join(t, Config{Name: "a", Keys: [][]byte{old, fresh}})
	b := join(t, Config{Name: "b", Keys: [][]byte{fresh, old}}, a)
	for _, keys := range [][][]byte{nil, {other}} {
		var log journal
		stranger := join(t, Config{Name: "stranger", Keys: keys, Logger: slog.New(slog.NewTextHandler(&log, nil))}, a)
		log.await(t, "gossip keys differ")
		assert.Equal(t, "stranger", names(stranger))
	}
	agree(t, "a b", a, b)
}

func TestABadConfigNamesItsCause(t *testing.T) {
	for want, cfg := range map[string]Config{
		"nothing authenticates them": {Bind: "*:0"},
		"needs 16, 24 or 32":         {Keys: [][]byte{{1}}},
		"write HOST:PORT":            {Seeds: []string{"tcp://127.0.0.1:7946"}},
		"only for binding":           {Seeds: []string{"127.0.0.1:*"}},
		"too quick":                  {Pace: time.Millisecond},
		"control character":          {Status: "\x1b[2J"},
		"the limit is 255":           {Name: strings.Repeat("n", 256)},
		"but no node":                {Endpoints: []string{"tcp://127.0.0.1:1"}},
	} {
		_, err := Join(cfg)
		assert.ErrorContains(t, err, want)
	}
}
