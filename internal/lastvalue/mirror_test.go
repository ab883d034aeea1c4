package lastvalue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zmtp"
)

// play applies a script to m, and returns what the application is told. The script's steps
// are separated by commas. Each is "connect EPOCH", or a message: "KIND TOPIC BIRTH VERSION".
func play(t *testing.T, m *Mirror, script string) string {
	var told []string
	tell := func(u Update) {
		names := map[Kind]string{Set: "set", Deleted: "deleted", Gap: "gap", Synced: "synced"}
		if u.Kind != Nothing {
			told = append(told, strings.TrimSuffix(strings.Join(strings.Fields(fmt.Sprintf("%s %s +%d", names[u.Kind], u.Topic, u.Missed)), " "), " +0"))
		}
	}
	for step := range strings.SplitSeq(script, ",") {
		var kind, topic string
		var s stamp
		_, _ = fmt.Sscan(step, &kind, &topic, &s.birth, &s.version) // the last ones are optional
		var u Update
		s.kind = kind[0]
		if kind == "connect" {
			m.Connect(topic)
		} else if frames, _ := zmtp.NextMessage(nil, appendMessage(nil, s, topic, nil)); m.Apply(frames, &u) != nil {
			told = append(told, "error")
		}
		tell(u)
		for m.Pending() {
			var u Update
			m.Next(&u)
			tell(u)
		}
	}
	require.Equal(t, m.topics.len(), m.topics.inOrder.Len())
	return strings.Join(told, ", ")
}

func TestWhatAMirrorTells(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"a duplicate":            {"V t1 1 5, V t1 1 6", "set t1"},
		"a jump":                 {"G, V t1 1 8, S", "gap, set t1 +2, synced"},
		"a new birth":            {"V t1 2 3", "set t1 +3"},
		"a new topic":            {"V t2 2 3", "set t2 +2"},
		"a whole life":           {"D t2 2 3", "deleted t2 +2"},
		"an overtaken deletion":  {"V t1 2 1, D t1 1 6", "set t1 +1"},
		"a swept topic":          {"connect one, B t 1 1, E t, D t1 1 6, S", "deleted t1, synced"},
		"a restart":              {"connect two, B t 2 1, V t1 2 5, V t2 1 2, E t, S", "gap, set t1 +4, set t2 +1, synced"},
		"a second snapshot":      {"B t 1 2, S, V t1 1 6, E t, S", "set t1, synced"},
		"an unwanted topic":      {"V u 2 1, B u 2 2, E u", ""},
		"a later release's kind": {"X t1 1 6", ""},
		"no version":             {"V t1 1 0", "error"},
	} {
		t.Run(name, func(t *testing.T) {
			m := NewMirror(roomy)
			m.Subscribe("t", 0)
			require.Equal(t, "set t1, synced", play(t, &m, "connect one, B t 1 1, V t1 1 5, E t, S"))
			assert.Equal(t, c.want, play(t, &m, c.script))
		})
	}
}

func TestAMirrorHoldsTwiceItsLimits(t *testing.T) {
	for _, limits := range []Limits{{Topics: 1, Bytes: 100}, {Topics: 100, Bytes: 2}} {
		m := NewMirror(limits)
		m.Subscribe("t", 0)
		assert.Equal(t, "set t1, set t2, deleted t1, set t3, error",
			play(t, &m, "connect one, B t 0 1, V t1 1 1, V t2 2 1, D t1 1 2, V t3 3 1, V t4 4 1"))
		// Topics that the publisher may have deleted do not keep it full for ever.
		assert.Equal(t, "error, deleted t2", play(t, &m, "connect one, B t 4 1, V t3 3 1, V t4 4 1"))
		assert.Equal(t, "set t4, synced", play(t, &m, "connect one, B t 4 1, V t3 3 1, V t4 4 1, E t, S"))
	}
}

func TestUnsubscribeForgetsManyTopicsInSteps(t *testing.T) {
	m := NewMirror(roomy)
	m.Subscribe("t", 0)
	m.Subscribe("t1234", 0)
	play(t, &m, "connect one, B t 0 1")
	for i := range 3 * forgetStep {
		play(t, &m, fmt.Sprintf("V t%d %d 1", i, i+1))
	}
	pauses := 0
	m.Unsubscribe("t", func() { pauses++ })
	assert.Equal(t, 3, pauses)
	assert.Equal(t, 1, m.topics.len())
}

func TestSnapshotsAndDeferredUpdatesAlternate(t *testing.T) {
	store := NewStore(roomy)
	c := NewCursor(&store)
	c.Subscribe("")
	for _, topic := range []string{"a", "b", "c"} {
		e, err := store.Apply([]byte(topic), AppendValue(nil, topic, nil))
		require.NoError(t, err)
		c.Defer(e)
	}
	var sent []string
	for c.Pending() {
		c.Fill(func(wire []byte) bool {
			frames, _ := zmtp.NextMessage(nil, wire)
			sent = append(sent, string(frames[0][:1])+string(frames[1]))
			return false
		})
	}
	assert.Equal(t, "G Va B Vb Va Vc Vb Vc E S", strings.Join(sent, " "))
}
