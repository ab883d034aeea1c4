package interop

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) {
	// A go-zeromq publisher never ends its writer.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/go-zeromq/zmq4.(*pubMWriter).run"))
}

const (
	anyTCP = "tcp://127.0.0.1:*"

	skeinID = "skein"
	peerID  = "peer"
)

// A peer is one socket of any library, Skein included. Its methods fail the
// test that opened it, and are for that test's goroutine only.
type peer interface {
	bind(endpoint string) (actual string)
	connect(endpoint string)
	subscribe(prefix string) // SUB only
	send(frames ...[]byte)
	recv() [][]byte
}

// An opener makes a socket that has the identity peerID and is closed with the test.
type opener func(t *testing.T, kind string, r role) peer

// timeout ends a test that hangs.
const timeout = 30 * time.Second

func testContext(t *testing.T) context.Context { return testenv.Within(t, timeout) }

// A script is two lists of messages of the same shapes, with different contents.
type script struct{ there, back [][][]byte }

const huge = 10_000_000

var (
	// The sizes straddle each change in the length of a ZMTP frame's header,
	// without and with CURVE's 33 bytes, and of a WebSocket frame's.
	shapes = [][]int{
		{0}, {255}, {256}, {0, 0}, {256, 255, 0}, {222, 223}, {91, 92, 124, 125}, {65501, 65502, 65534, 65535},
	}
	shortScript = newScript(shapes)
	longScript  = newScript(append([][]int{{huge}, {255, 0, huge, 256}}, shapes...))
)

func newScript(shapes [][]int) (s script) {
	random := rand.NewChaCha8([32]byte{})
	fill := func(sizes []int) (frames [][]byte) {
		for _, size := range sizes {
			frame := make([]byte, size)
			_, _ = random.Read(frame)
			if size > 0 {
				frame[0] |= 0x80 // an XPUB takes 00 and 01 for subscriptions
			}
			frames = append(frames, frame)
		}
		return frames
	}
	for _, sizes := range shapes {
		s.there, s.back = append(s.there, fill(sizes)), append(s.back, fill(sizes))
	}
	return s
}

func text(words ...string) (frames [][]byte) {
	for _, w := range words {
		frames = append(frames, []byte(w))
	}
	return frames
}

// requireFrames compares every byte, but reports large frames by their checksums.
func requireFrames(t *testing.T, want, got [][]byte) {
	t.Helper()
	if !slices.EqualFunc(want, got, bytes.Equal) {
		require.Failf(t, "wrong message", "want %v\ngot  %v", summary(want), summary(got))
	}
}

func summary(frames [][]byte) (parts []string) {
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%.8q(%d bytes, crc %08x)", f, len(f), crc32.ChecksumIEEE(f)))
	}
	return parts
}
