package transport

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPartsSplitsWithoutChecking(t *testing.T) {
	for e, want := range map[Endpoint]Parts{
		{"tcp", "Host:05555"}:             {Host: "Host", Port: "05555"},
		{"tcp", "*:*"}:                    {Host: "*", Port: "*"},
		{"tcp", "host"}:                   {Host: "host"},
		{"tcp", ""}:                       {},
		{"tls", "eth0:0;[fe80::1%lo]:1"}:  {Source: "eth0:0", Host: "fe80::1%lo", Port: "1"},
		{"ws", "host:80/a;b?next=x://y"}:  {Host: "host", Port: "80", Path: "/a;b?next=x://y"},
		{"wss", "[::1]:0;[::1]:443/feed"}: {Source: "[::1]:0", Host: "::1", Port: "443", Path: "/feed"},
		{"quic", "host:443/path"}:         {Host: "host", Port: "443", Path: "/path"},
		{"tcp", "host:80/no-path"}:        {Host: "host", Port: "80/no-path"},
		{"tls", "host:80/no-path"}:        {Host: "host", Port: "80/no-path"},
		{"tcp", "[127.0.0.1]:0"}:          {Host: "127.0.0.1", Port: "0"},
		{"own", "[localhost]:1/a"}:        {Host: "localhost", Port: "1", Path: "/a"},
	} {
		got, err := e.Parts()
		assert.NoError(t, err, e)
		assert.Equal(t, want, got, e)
	}
}

func TestPartsRefusesWhatItCannotSplit(t *testing.T) {
	for address, want := range map[string]string{
		";host:1":       "no source address",
		"::1:5555":      "as in own://[::1]:5555",
		"[::1:5555":     "misplaced bracket",
		"a:1,own://b:1": "more than one scheme",
	} {
		got, err := Endpoint{"own", address}.Parts()
		assert.ErrorContains(t, err, want, address)
		assert.Zero(t, got, address)
	}
}

func TestPartsJoinedSplitAgain(t *testing.T) {
	ipv6 := rapid.Map(rapid.SliceOfN(rapid.Byte(), 16, 16), func(b []byte) string { return netip.AddrFrom16([16]byte(b)).String() })
	host, port := rapid.OneOf(rapid.StringMatching(`[\w.*-]*`), ipv6), rapid.StringMatching(`\d{1,5}|\*`)
	rapid.Check(t, func(t *rapid.T) {
		want := Parts{Host: host.Draw(t, "host"), Port: port.Draw(t, "port"), Path: rapid.StringMatching(`(/[!-~]*)?`).Draw(t, "path")}
		if rapid.Bool().Draw(t, "has source") {
			want.Source = Parts{Host: host.Draw(t, "source host"), Port: port.Draw(t, "source port")}.HostPort()
		}
		got, err := Endpoint{"ws", want.String()}.Parts()
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestTCPRefusesAPathUnderAUsersScheme(t *testing.T) {
	e := Endpoint{"own", "127.0.0.1:1/a"}
	_, err := TCP{}.Listen(e)
	assert.ErrorContains(t, err, `path "/a"`)
	_, err = TCP{}.Dial(t.Context(), e)
	assert.ErrorContains(t, err, `path "/a"`)
}
