package codec_test

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

func everyHeader() *codec.Message {
	m := &codec.Message{
		ID: "m-1", Destination: "queue:orders", ReplyTo: "queue:replies", Persistent: true,
		Timestamp:     time.UnixMilli(1700000000123).UTC(),
		Expiration:    time.UnixMilli(1700000060000).UTC(),
		DeliveryTime:  time.UnixMilli(1700000001000).UTC(),
		CorrelationID: "c-1", Type: "order", Redelivered: true, DeliveryCount: 3, RoutingKey: "orders.eu",
		Error: "no stock", DeadReason: "expired", DeadOrigin: "queue:new", Timeout: 1500 * time.Millisecond,
	}
	m.SetPriority(0)
	m.SetProperty("bool", codec.BoolValue(true))
	m.SetProperty("int", codec.IntValue(math.MinInt64))
	m.SetProperty("float", codec.FloatValue(1.5))
	m.SetProperty("string", codec.StringValue("é"))
	m.SetProperty("bytes", codec.BytesValue([]byte{0, 0xff}))
	return m
}

// samples returns one message of each kind: those of testdata/peer.py.
func samples() []*codec.Message {
	type order struct {
		ID   int       `msgpack:"id"`
		Tags []string  `msgpack:"tags"`
		At   time.Time `msgpack:"at"`
	}
	return []*codec.Message{
		everyHeader(),
		codec.Text("héllo"),
		codec.Bytes([]byte{0, 1, 0xff}),
		codec.Map(map[string]codec.Value{"name": codec.StringValue("bolt"), "count": codec.IntValue(300), "note": codec.NilValue()}),
		codec.Stream(codec.BoolValue(false), codec.IntValue(-1), codec.FloatValue(2), codec.StringValue("s"), codec.BytesValue(nil)),
		must(codec.Object(order{7, []string{"a"}, time.Unix(1700000000, 5)})),
	}
}

func samplePath(dir string, m *codec.Message) string {
	return filepath.Join(dir, m.Kind().String()+".msgpack")
}

func runPython(t *testing.T, mode, dir string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), testenv.Python(t, "msgpack"), "testdata/peer.py", mode, dir).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestGoldenEnvelopesStayTheSame(t *testing.T) {
	for _, m := range samples() {
		golden := must(os.ReadFile(samplePath("testdata", m)))
		assert.Equal(t, golden, must(codec.Marshal(m)))
		assert.Equal(t, m, must(codec.Unmarshal(golden)))
	}
}

func TestPythonReadsEveryKind(t *testing.T) {
	dir := t.TempDir()
	for _, m := range samples() {
		require.NoError(t, os.WriteFile(samplePath(dir, m), must(codec.Marshal(m)), 0o600))
	}
	runPython(t, "read", dir)
}

func TestPythonWritesEveryKind(t *testing.T) {
	dir := t.TempDir()
	runPython(t, "write", dir)
	for _, m := range samples() {
		assert.Equal(t, m, must(codec.Unmarshal(must(os.ReadFile(samplePath(dir, m))))))
	}
}

func unhex(s string) []byte { return must(hex.DecodeString(strings.ReplaceAll(s, "-", ""))) }

type suiteCase struct {
	Nil, Bool, Number, String, Array, Map json.RawMessage

	Bignum, Binary *string
	Timestamp      []int64
	Ext            []any
	Msgpack        []string
}

func TestEveryEncodingOfTheMsgpackSuiteDecodes(t *testing.T) {
	var suite map[string][]suiteCase
	require.NoError(t, json.Unmarshal(testenv.Cases(t, "msgpack-cases.json"), &suite))
	require.NotEmpty(t, suite)
	for group, cases := range suite {
		for _, c := range cases {
			for _, encoding := range c.Msgpack {
				t.Run(group+"/"+encoding, func(t *testing.T) {
					data := withBody("object", string(unhex(encoding)))
					m := must(codec.Unmarshal(data))
					assert.Equal(t, data, must(codec.Marshal(m)))
					c.check(t, m)
				})
			}
		}
	}
}

func (c suiteCase) check(t *testing.T, m *codec.Message) {
	got := must(codec.DecodeObject[any](m))
	switch {
	case c.Bignum != nil:
		if want, _ := new(big.Int).SetString(*c.Bignum, 10); want.Sign() < 0 {
			assert.Equal(t, want.Int64(), must(codec.DecodeObject[int64](m)))
		} else {
			assert.Equal(t, want.Uint64(), must(codec.DecodeObject[uint64](m)))
		}
	case c.Binary != nil:
		assert.Equal(t, unhex(*c.Binary), got)
	case c.Timestamp != nil:
		assert.Equal(t, time.Unix(c.Timestamp[0], c.Timestamp[1]).UTC(), got)
	case c.Ext != nil:
		assert.Equal(t, codec.Extension{Type: int8(c.Ext[0].(float64)), Data: unhex(c.Ext[1].(string))}, got)
	default:
		want := slices.Concat(c.Nil, c.Bool, c.Number, c.String, c.Array, c.Map) // only one is set
		assert.JSONEq(t, string(want), string(must(json.Marshal(got))))
		if c.Number != nil {
			assert.JSONEq(t, string(want), string(must(json.Marshal(must(codec.DecodeObject[float64](m))))))
		}
	}
}
