package mechanism

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/nacl/box"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// testKey is shared by the secrets 32 × 01 and 32 × 02.
var testKey = func() *sharedKey {
	b, _ := hex.DecodeString("18a99320f3488fa18a04239715d8ee738065e65c3d4b2898522d6c3d4ead588c")
	return (*sharedKey)(b)
}()

func cipherPair() (client, server *Cipher) {
	return newCipher(testKey, false, 2, 1), newCipher(testKey, true, 1, 2)
}

// openAll opens wire, which arrives piece bytes at a time.
func openAll(c *Cipher, wire []byte, piece int) (plain []byte, err error) {
	for chunk := range slices.Chunk(wire, piece) {
		buf := append(make([]byte, c.Carried()), chunk...)
		n, err := c.Open(buf)
		plain = append(plain, buf[:n]...)
		if err != nil {
			return plain, err
		}
	}
	return plain, nil
}

func TestSealMatchesLibsodium(t *testing.T) {
	client, _ := cipherPair()
	assert.Equal(t, "0023074d45535341474500000000000000036e9b9ff64ca9c0a326ea3078b70ca2a25fee90",
		hex.EncodeToString(client.Seal(nil, []byte("\x00\x02hi"))))
}

var frameSizes = rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(1900, 2200), rapid.IntRange(0, 20_000))

func TestFramesAreNaClBoxesAndOpenHoweverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var plain, want []byte
		for i, size := range rapid.SliceOfN(frameSizes, 1, 5).Draw(t, "sizes") {
			inner := rapid.IntRange(0, 2).Draw(t, "flags")
			text := bytes.Repeat([]byte{byte(i)}, size)
			plain = append(zmtp.AppendHeader(plain, []byte{0, zmtp.More, zmtp.Command}[inner], size), text...)
			nonce := [nonceSize]byte(append([]byte("CurveZMQMESSAGEC"), counter(uint64(3+i))...))
			want = append(append(zmtp.AppendHeader(want, 0, overhead+size), messageName...), nonce[16:]...)
			want = box.SealAfterPrecomputation(want, append([]byte{byte(inner)}, text...), &nonce, (*[keySize]byte)(testKey))
		}
		client, server := cipherPair()
		require.Equal(t, want, client.Seal(nil, plain))
		require.Len(t, want, SealedSize(plain))
		require.Len(t, plain, PlainCount(plain, len(want)))
		require.Less(t, PlainCount(plain, len(want)-1), len(plain))

		got, err := openAll(server, want, rapid.IntRange(1, len(want)).Draw(t, "piece"))
		require.NoError(t, err)
		require.Equal(t, plain, got)
	})
}

func TestAnAlteredFrameIsNeverGivenWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := zmtp.AppendMessage(nil, [][]byte{make([]byte, frameSizes.Draw(t, "size"))})
		client, server := cipherPair()
		wire := client.Seal(nil, plain)
		_, body, _ := zmtp.NextFrame(wire)
		body[rapid.IntRange(0, len(body)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		got, err := openAll(server, wire, rapid.IntRange(1, len(wire)).Draw(t, "piece"))
		require.ErrorIs(t, err, socket.ErrProtocol)
		require.Less(t, len(got), len(plain))
	})
}

func TestReplayedRemovedAndReflectedFramesAreRefused(t *testing.T) {
	client, _ := cipherPair()
	seal := func() []byte { return client.Seal(nil, []byte("\x00\x01a")) }
	first, _, third := seal(), seal(), seal()
	for _, wire := range [][]byte{slices.Concat(first, first), slices.Concat(first, third)} {
		_, server := cipherPair()
		got, err := openAll(server, wire, len(wire))
		assert.ErrorContains(t, err, "replayed, reordered or removed")
		assert.Len(t, got, 3)
	}
	_, err := openAll(newCipher(testKey, false, 2, 2), first, len(first))
	assert.ErrorIs(t, err, errAltered)
}

func FuzzCurveFrames(f *testing.F) {
	client, _ := cipherPair()
	plain := zmtp.AppendMessage(nil, [][]byte{[]byte("a"), make([]byte, 300)})
	f.Add(client.Seal(nil, plain), uint8(70))
	f.Fuzz(func(t *testing.T, wire []byte, piece uint8) {
		_, server := cipherPair()
		got, _ := openAll(server, wire, int(piece)+1)
		require.LessOrEqual(t, server.Carried(), MaxCarry)
		for {
			_, size, head := zmtp.ParseHeader(got)
			if head == 0 || size > uint64(len(got)-head) {
				return
			}
			frame := got[:head+int(size)]
			require.True(t, bytes.Contains(plain, frame), "a whole frame that was never sealed")
			got = got[len(frame):]
		}
	})
}

func BenchmarkSealAndOpen(b *testing.B) {
	for _, size := range []int{64, 1024} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			const batch = 100
			client, server := cipherPair()
			plain := bytes.Repeat(zmtp.AppendMessage(nil, [][]byte{make([]byte, size)}), batch)
			var wire []byte
			for i := 0; i < b.N; i += batch {
				wire = client.Seal(wire[:0], plain)
				if _, err := server.Open(wire); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
