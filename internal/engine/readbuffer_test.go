package engine

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// readAll passes r through a readBuffer as a peer does, and returns the whole
// messages, the most memory that it planned to hold, and the error.
func readAll(r io.Reader, sc *scanner, standard int) (wire []byte, msgs, peak int, err error) {
	in := readBuffer{scanner: *sc, standard: standard}
	defer in.discard()
	for err == nil {
		peak = max(peak, in.plan())
		n, readErr := in.readFrom(r)
		var whole *block
		if whole, err = in.parse(n); whole != nil {
			wire, msgs = append(wire, whole.bytes()...), msgs+whole.msgs
			whole.release()
		}
		if readErr != nil {
			break
		}
	}
	return wire, msgs, peak, err
}

// pieces reads at most size bytes at a time.
type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), p.size)]) }

func defaultScanner() *scanner {
	cfg := withDefaults(socket.Config{}, Pull)
	return &scanner{cfg: &cfg}
}

func TestReadBufferReassemblesMessagesOfAnySizeAroundCommands(t *testing.T) {
	pattern := bytes.Repeat([]byte("0123456789abcdefg"), 2*maxPooled/17)
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SampledFrom([]int{0, 0, 1, 1, 255, 256, 2039, 5000, 5000, 70_000, 70_000, batchSize, 1 << 20, maxPooled + 1})
		var stream, want []byte
		count := rapid.IntRange(1, 3).Draw(t, "messages")
		for range count {
			for left := rapid.IntRange(1, 3).Draw(t, "frames"); left > 0; left-- {
				size := sizes.Draw(t, "size")
				frame := append(zmtp.AppendHeader(nil, byte(min(left-1, zmtp.More)), size), pattern[left:left+size]...)
				stream, want = append(stream, frame...), append(want, frame...)
				if rapid.Bool().Draw(t, "ping") {
					stream = zmtp.AppendPing(stream, 0)
				}
			}
		}
		piece := rapid.SampledFrom([]int{1 + len(stream)/5000, 1000 + len(stream)/50, len(stream)}).Draw(t, "piece")
		standard := rapid.SampledFrom([]int{2 * idleReadSize, batchSize}).Draw(t, "standard")
		got, msgs, _, err := readAll(pieces{bytes.NewReader(stream), piece}, defaultScanner(), standard)
		require.NoError(t, err)
		require.Equal(t, count, msgs)
		require.True(t, bytes.Equal(want, got))
	})
}

func TestReadBufferGrowsWithTheBytesAndNotWithTheClaim(t *testing.T) {
	for _, sent := range []int{0, 1 << 20, 20 << 20} {
		stream := append(zmtp.AppendHeader(nil, 0, 200<<20), make([]byte, sent)...)
		_, _, peak, err := readAll(bytes.NewReader(stream), defaultScanner(), batchSize)
		require.NoError(t, err)
		require.LessOrEqual(t, peak, sent+min(sent, 2*maxSegment)+blockSize(batchSize))
	}
}

func FuzzFrames(f *testing.F) {
	message := zmtp.AppendMessage(nil, [][]byte{nil, make([]byte, 300)})
	f.Add(zmtp.AppendSubscription(zmtp.AppendPing(message, 0), "a", true, false), uint8(1))
	f.Add([]byte("\x02\x40\x00\x00\x00\x00\x00\x00\x00"), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		cfg := socket.Config{MaxMessageSize: 1000, MaxFrames: 4}
		read := func(size int) ([]byte, int, error) {
			wire, msgs, _, err := readAll(pieces{bytes.NewReader(stream), size}, &scanner{cfg: &cfg, subscriptions: true}, 2*idleReadSize)
			return wire, msgs, err
		}
		wire, msgs, err := read(len(stream) + 1)
		split, splitMsgs, splitErr := read(int(piece) + 1)
		require.Equal(t, err, splitErr, "how the bytes are cut changes nothing")
		require.Equal(t, wire, split)
		require.Equal(t, msgs, splitMsgs)
		for ; msgs > 0; msgs-- {
			frames, n := zmtp.NextMessage(nil, wire)
			require.LessOrEqual(t, len(frames), cfg.MaxFrames)
			wire = wire[n:]
		}
		require.Empty(t, wire)
	})
}
