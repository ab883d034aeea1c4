package config

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// restart runs a node in dir once, and returns what it had and what it logged.
func restart(t *testing.T, dir, text string, o Options) (jms.Resources, string) {
	t.Helper()
	var log strings.Builder
	o.Node.Dir, o.Node.Logger = dir, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := open(t, load(t, text), o)
	r, err := s.Node().Admin(s.Node().ID()).Resources(t.Context())
	require.NoError(t, err)
	require.NoError(t, s.Close())
	return r, log.String()
}

func TestQueuesAndTopicsOfOptionsKeepTheirStoredSettings(t *testing.T) {
	dir := t.TempDir()
	restart(t, dir, "queues.'café'.max_deliveries = 3\ntopics.'t.#'.drop_when_full = true", Options{})
	r, log := restart(t, dir, "[node]", Options{Queues: []string{" cafe\u0301", "new"}, Topics: []string{"t.#"}})
	assert.Equal(t, 3, r.Queues["café"].MaxDeliveries)
	assert.Equal(t, 10, r.Queues["new"].MaxDeliveries)
	assert.True(t, r.Topics["t.#"].DropWhenFull)
	assert.Empty(t, log)
}

func TestReplacedSettingsAreLoggedByName(t *testing.T) {
	const later = "queues.q.max_bytes = 7\ntopics.t = {}\nexchanges = {e = {}, spare = {}}"
	dir := t.TempDir()
	_, log := restart(t, dir, "queues.q = {max_bytes = 7, max_deliveries = 'none', dead_letters = 'failed'}\nqueues.failed = {}\n"+
		"topics.t.max_messages = 5\nexchanges = {e.alternate = 'spare', spare = {}}", Options{})
	assert.Empty(t, log)

	_, log = restart(t, dir, later, Options{})
	assert.Contains(t, log, `resource=queue:q changes="max_deliveries from none to 10, dead_letters from failed to dead-letters"`)
	assert.Contains(t, log, `resource=topic:t changes="max_messages from 5 to unset"`)
	assert.Contains(t, log, `resource=exchange:e changes="alternate from spare to unset"`)

	_, log = restart(t, dir, later, Options{})
	assert.Empty(t, log)
}

func TestEveryConflictWithTheStoreIsExplainedAndChangesNothing(t *testing.T) {
	const stored = "queues.q = {}\ntopics.'t.#' = {}\nexchanges = {e = {}, f = {}}\nsubscriptions = [{name = 's', client_id = 'a/b', topic = 't.#'}]"
	o := Options{Node: jms.Config{Dir: t.TempDir()}}
	s := open(t, load(t, stored), o)
	for _, to := range []jms.Destination{"queue:q", "topic:t.a", "topic:t.b"} {
		require.NoError(t, s.Node().Send(t.Context(), to, codec.Text("tea")))
	}
	require.NoError(t, s.Close())

	_, err := load(t, `queues = {q.storage = 'transient', new = {}}
		topics.'t.#' = {}
		exchanges.e.kind = 'topic'
		exchanges.f.storage = 'transient'
		subscriptions = [{name = 's', client_id = 'a/b', topic = 't.a', selector = 'n > 1', shared = true}]`).Open(o)
	require.ErrorIs(t, err, jms.ErrInUse)
	lines := strings.Split(err.Error(), "\n")
	require.Len(t, lines, 4)
	for i, want := range []string{
		`:1: queues.q.storage: queue:q is stored with \[storage=durable\], .*\[storage=transient\].*\(1 now.*: skein admin delete queue:q --dir `,
		`:3: exchanges.e: .*\[kind=direct storage=durable\], .*\[kind=topic storage=durable\].*: skein admin delete exchange:e --dir `,
		`:4: exchanges.f: .*\[kind=direct storage=durable\], .*\[kind=direct storage=transient\]`,
		`:5: subscriptions\[1\]: .*\[topic=t.#\], .*\[topic=t.a selector="n > 1" shared\].*\(2 now.*: skein admin delete subscription:s --client-id=a/b --dir `,
	} {
		assert.Regexp(t, want, lines[i])
	}

	r, _ := restart(t, o.Node.Dir, stored, Options{})
	assert.NotContains(t, r.Queues, "new")
}

func TestTheFileSwitchesOrderWindowsAndLifetimesOnAndOff(t *testing.T) {
	const on = "{dedup_window = '10m', ordered = true, time_to_live = '7d'}"
	dir := t.TempDir()
	r, _ := restart(t, dir, "queues.q = "+on+"\ntopics.t = "+on, Options{})
	for _, cfg := range []jms.QueueConfig{r.Queues["q"], r.Topics["t"]} {
		assert.Equal(t, []any{10 * time.Minute, true, 7 * 24 * time.Hour}, []any{cfg.DedupWindow, cfg.Ordered, cfg.TimeToLive})
	}
	_, log := restart(t, dir, "queues.q = {dedup_window = 'none', time_to_live = 'None'}", Options{})
	assert.Contains(t, log, "time_to_live from 168h0m0s to unset, dedup_window from 10m0s to unset, ordered from true to false")
}

func TestALimitOfZeroIsStoredAndIsNotNoLimit(t *testing.T) {
	dir := t.TempDir()
	restart(t, dir, "queues.q = {max_length = 0, max_age = 0, max_priority = 0}\nexchanges.e.internal = true", Options{})
	_, log := restart(t, dir, "queues.q = {max_length = 'none', max_age = '1s'}\nexchanges.e = {}", Options{})
	assert.Contains(t, log, "max_length from 0 to unset, max_age from 0s to 1s, max_priority from 0 to unset")
	assert.Contains(t, log, "internal from true to false")
}
