package callwire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
)

// signals has one of each type, as peers of every release must understand it.
var signals = map[string]Signal{
	"\x95\x01\x81\xa4type\xa5hello\x85\xa9max_calls\x03\xaamax_frames\x02\xa8max_size\x01\xa7signals\xc3\xa7streams\xc3\xa4none\xc0": {
		Type: TypeHello, Hello: Hello{Signals: true, Streams: true, MaxSize: 1, MaxFrames: 2, MaxCalls: 3},
	},
	"\x95\x01\x81\xa4type\xa6goaway\x81\xa8accepted\x07\xa4none\xc0":                    {Type: TypeGoAway, Accepted: 7},
	"\x95\x01\x81\xa4type\xa6cancel\x82\xa4call\xc4\x04abcd\xa7expired\xc3\xa4none\xc0": {Type: TypeCancel, Call: 0x64636261, Expired: true},
	"\x95\x01\x81\xa4type\xa6credit\x82\xa5bytes\x09\xa4call\xc4\x04abcd\xa4none\xc0":   {Type: TypeCredit, Call: 0x64636261, Bytes: 9},
}

func TestSignalsKeepTheirBytes(t *testing.T) {
	for wire, signal := range signals {
		assert.Equal(t, wire, string(signal.Marshal()))
		got, ok := ParseSignal([]byte(wire))
		assert.True(t, ok)
		assert.Equal(t, signal, got)
	}
}

func TestASignalWithoutWhatItNeedsIsNone(t *testing.T) {
	for _, name := range []string{TypeGoAway, TypeCancel, TypeCredit, "newer", ""} {
		_, ok := ParseSignal(marshal(&codec.Message{Type: name}))
		assert.False(t, ok, name)
	}
}

func FuzzParse(f *testing.F) {
	for wire := range signals {
		f.Add([]byte(wire))
	}
	f.Add(Refusal(CodeUnavailable, "no"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if signal, ok := ParseSignal(data); ok {
			again, ok := ParseSignal(signal.Marshal())
			assert.True(t, ok)
			assert.Equal(t, signal, again)
		}
		if Classify(data) == Refused {
			m, err := codec.Unmarshal(data)
			require.NoError(t, err)
			assert.True(t, flag(m, UnhandledProperty))
		}
	})
}

func TestSetTimeoutGivesWhatTheCodecWouldHave(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		left := time.Duration(rapid.Int64Range(1, int64(PendingTimeout)).Draw(t, "left"))
		m := codec.Bytes(pending)
		m.Type = rapid.SampledFrom([]string{"", "§timeoutο"}).Draw(t, "type")
		m.SetProperty("timeout", codec.IntValue(PendingTimeout.Milliseconds()))
		m.Timeout = left
		want, err := codec.Unmarshal(marshal(m))
		require.NoError(t, err)

		m.Timeout = PendingTimeout
		data := marshal(m)
		SetTimeout(data, left)
		got, err := codec.Unmarshal(data)
		require.NoError(t, err)
		assert.Equal(t, marshal(want), marshal(got))
	})
}

func TestJudgeTellsTheServersFaultsFromTheCallers(t *testing.T) {
	for want, replies := range map[ReplyClass][][]byte{
		Served:  {marshal(codec.Text("a")), marshal(&codec.Message{ID: "a"}), Failure("not_found", "a"), Failure(CodeResourceExhausted, "a"), Refusal("unimplemented", "a")},
		Failed:  {Failure("", "a"), Failure(CodeInternal, "a"), Failure(CodeUnavailable, "a"), Refusal(CodeDeadlineExceeded, "a"), []byte("no envelope")},
		Refused: {Refusal(CodeUnavailable, "a"), Refusal(CodeResourceExhausted, "a")},
	} {
		for _, reply := range replies {
			assert.Equal(t, want, Classify(reply), "%q", reply)
		}
	}
}
