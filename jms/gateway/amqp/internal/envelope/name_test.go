package envelope_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestOnlyANameThatSkeinWouldChangeIsEscaped(t *testing.T) {
	for name, want := range map[string]string{
		"orders": "orders", "a b:c~%": "a b:c~%", "café": "café", "amq.gen-x_Y": "amq.gen-x_Y", "amq.escaped.plain": "amq.escaped.plain",
		"": "amq.escaped.", " a": "amq.escaped.%20a", "~a": "amq.escaped.~a", "queue:a": "amq.escaped.queue:a", "a\n": "amq.escaped.a%0A",
		"e\u0301": "amq.escaped.e%CC%81", "\xff": "amq.escaped.%FF", "amq.escaped.%20a": "amq.escaped.amq.escaped.%2520a",
	} {
		assert.Equal(t, "queue:"+want, envelope.Queue(name))
		assert.Equal(t, "exchange:"+want, envelope.Exchange(name))
		assert.Equal(t, name, envelope.Name("queue:"+want))
	}
}

func TestATemporaryQueueIsOneForDirectReplies(t *testing.T) {
	temporary := wire.QueuePrefix + wire.Temporary{Home: "H", Owner: "O", Unique: "7"}.Name()
	assert.Equal(t, "amq.rabbitmq.reply-to.H.O.7", envelope.Name(temporary))
	assert.Equal(t, temporary, envelope.Queue("amq.rabbitmq.reply-to.H.O.7"))
	assert.Equal(t, "queue:amq.rabbitmq.reply-to.stale", envelope.Queue("amq.rabbitmq.reply-to.stale"))
	assert.NotEqual(t, temporary, envelope.Queue("~tmp.H.O.7"))
}

func TestNamesTooLongToEscapeStayApart(t *testing.T) {
	long := strings.Repeat(" ", 254)
	assert.NotEqual(t, envelope.Queue(long+"a"), envelope.Queue(long+"b"))
	assert.Equal(t, envelope.Queue(long), envelope.Queue(envelope.Name(envelope.Queue(long))))
}

func TestDifferentKeysStayApart(t *testing.T) {
	keys := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "é", "\xc3", "\xa9", "\xf4", "\U0010FEC3", "\U0010FE61", "\ufffd"}), 0, 3),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string]string{}
		for _, key := range rapid.SliceOfN(keys, 50, 50).Draw(t, "keys") {
			if other, found := seen[envelope.Key(key)]; found {
				require.Equal(t, key, other)
			}
			seen[envelope.Key(key)] = key
		}
	})
	assert.Equal(t, " é.# ", envelope.Key(" é.# "))
}

func FuzzName(f *testing.F) {
	for _, name := range []string{"a", " a", "amq.escaped.amq.escaped.%2520", "amq.escaped.%-0", "amq.rabbitmq.reply-to.a.b.c ", "\xff\U0010FEFF"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		key := envelope.Key(name)
		require.True(t, utf8.ValidString(key))
		require.LessOrEqual(t, len(key), 4*len(name))
		for _, toSkein := range []func(string) string{envelope.Queue, envelope.Exchange} {
			destination := toSkein(name)
			clean, err := wire.CleanTarget(destination)
			require.NoError(t, err)
			require.Equal(t, clean, destination)
			back := envelope.Name(destination)
			require.Equal(t, destination, toSkein(back))
			if !strings.HasPrefix(back, "amq.escaped.%-") {
				require.Equal(t, name, back)
			}
		}
	})
}
