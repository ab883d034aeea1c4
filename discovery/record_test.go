package discovery

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var here, there = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

func TestAMemberElsewhereCannotPointAtThisMachine(t *testing.T) {
	data := []byte(`{"endpoints":["tcp://127.0.0.1:1","tcp://localhost:1","ipc:///run/a","tcp://0.0.0.0:1","inproc://a","tcp://192.0.2.2:1"]}`)
	r, err := decodeRecord(data, there, here)
	require.NoError(t, err)
	assert.Equal(t, []string{"tcp://192.0.2.2:1"}, r.Endpoints)

	r, err = decodeRecord(data, here, here)
	require.NoError(t, err)
	assert.Equal(t, []string{"tcp://127.0.0.1:1", "tcp://localhost:1", "ipc:///run/a", "tcp://192.0.2.2:1"}, r.Endpoints)
}

func TestAWildcardIsAdvertisedAsTheMembersAddress(t *testing.T) {
	for bound, want := range map[string]string{
		"tcp://0.0.0.0:5":    "tcp://192.0.2.1:5",
		" WS://[::]:5/Path ": "ws://192.0.2.1:5/Path", //nolint:gocritic // the spaces are the point
		"tls://Example:5":    "tls://example:5",
	} {
		got, err := advertised(bound, here)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"status":"up","services":{"s":"ws://a:1/b"},"node":"n","endpoints":["tcp://[::1]:1"],"homes":["topic:a.#"],"calls":["m"]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRecord(data, there, here)
		if err != nil {
			return
		}
		encoded, err := r.encode()
		require.NoError(t, err)
		again, err := decodeRecord(encoded, there, here)
		require.NoError(t, err)
		assert.True(t, r.equal(again))
	})
}
