package lastvalue

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

func TestAnUpdateHasTheDocumentedBytes(t *testing.T) {
	s := NewStore(roomy)
	for _, topic := range []string{"a", "gold", "gold", "gold"} {
		_, err := s.Apply([]byte(topic), AppendValue(nil, topic, []byte("envelope")))
		require.NoError(t, err)
	}
	e, err := s.Apply([]byte("gold"), AppendValue(nil, "gold", []byte("last")))
	require.NoError(t, err)
	const stamp = "V" + "\x00\x00\x00\x00\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x04"
	assert.Equal(t, "\x01\x11"+stamp+"\x01\x04gold"+"\x00\x04last", string(e.Wire()))
	assert.Equal(t, "\x01\x04gold"+"\x00\x04last", string(Unstamped(e.Wire())))
}

func FuzzParseHello(f *testing.F) {
	f.Add(Hello{Name: "prices", Codec: "json", Epoch: "\xff", MaxLag: 100}.Marshal())
	f.Add(deletion)
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, ok := ParseHello(data); ok && len(data) < maxHelloSize/2 {
			again, ok := ParseHello(h.Marshal())
			require.True(t, ok)
			require.Equal(t, h, again)
		}
	})
}

// FuzzMirror takes each five bytes as a message: its kind, birth, version and topic, and
// how much of the stamp to leave out.
func FuzzMirror(f *testing.F) {
	f.Add([]byte("B\x00\x01a\x00V\x01\x01a\x00E\x00\x00a\x00S\x00\x00a\x00D\x01\x02a\x00G\x00\x00a\x00"))
	f.Add([]byte("B\x00\x01a\x00V\x00\x00a\x00"))
	f.Add([]byte("V\x01\x01a\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		limits := Limits{Topics: 2, Bytes: 100}
		m := NewMirror(limits)
		m.Subscribe("", 0)
		m.Subscribe("a", 0)
		m.Connect("epoch")
		told := map[string]bool{}
		tell := func(u Update) {
			if u.Kind == Set {
				told[u.Topic] = true
			}
			if u.Kind == Deleted {
				delete(told, u.Topic)
			}
		}
		for ; len(data) >= 5; data = data[5:] {
			frames, _ := zmtp.NextMessage(nil, appendMessage(nil, stamp{data[0], uint64(data[1]), uint64(data[2])}, string(data[3:4])[:min(data[3], 1)], nil))
			frames[0] = frames[0][:stampSize-data[4]%2]
			var u Update
			if err := m.Apply(frames, &u); err != nil {
				require.True(t, errors.Is(err, socket.ErrProtocol) || errors.Is(err, socket.ErrLimit), "%v", err)
				return
			}
			require.Less(t, u.Missed, uint64(256))
			tell(u)
			for m.Pending() {
				var u Update
				m.Next(&u)
				tell(u)
			}
			require.Equal(t, len(told), m.topics.len())
			require.LessOrEqual(t, len(told), 2*limits.Topics)
		}
	})
}
