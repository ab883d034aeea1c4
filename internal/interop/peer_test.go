package interop

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// A go-zeromq publisher never ends its writer.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/go-zeromq/zmq4.(*pubMWriter).run"))
}

const (
	anyTCP = "tcp://127.0.0.1:0"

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
type opener func(t *testing.T, kind string) peer

// A library is another implementation of ZMTP, over one transport.
type library struct {
	name     string
	endpoint string
	start    func(*testing.T) opener

	hidesSubscriptions bool // its XPUB does not report them
	splitsAtLastEmpty  bool // its REP ends the envelope at the last empty frame, not the first
}

var libraries = []library{
	{name: "libzmq-tcp", endpoint: anyTCP, start: startLibzmq},
	{name: "go-zeromq-tcp", endpoint: anyTCP, start: startGoZeroMQ, hidesSubscriptions: true, splitsAtLastEmpty: true},
}

// A link is a Skein socket that has shaken hands with a socket of a library.
type link struct {
	lib   library
	skein *skeinPeer
	other peer
}

// A pairing names the socket types of a link.
type pairing struct{ skein, other string }

// eachLink runs test for every library and pairing, with each side binding in turn.
func eachLink(t *testing.T, pairings []pairing, test func(*testing.T, pairing, link)) {
	for _, lib := range libraries {
		t.Run(lib.name, func(t *testing.T) {
			open := lib.start(t)
			for _, p := range pairings {
				for _, role := range []string{"binds", "connects"} {
					t.Run(fmt.Sprintf("%s %s to %s", p.skein, role, p.other), func(t *testing.T) {
						l := link{lib, openSkein(t, p.skein), open(t, p.other)}
						if role == "binds" {
							l.other.connect(l.skein.bind(lib.endpoint))
						} else {
							l.skein.connect(l.other.bind(lib.endpoint))
						}
						l.skein.waitPeer()
						test(t, p, l)
					})
				}
			}
		})
	}
}

// patience bounds a test that has already gone wrong.
const patience = 30 * time.Second

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// messages returns two lists of the same shapes, with different contents.
// The sizes straddle the change from short to long frame headers.
var messages = sync.OnceValues(func() (there, back [][][]byte) {
	const huge = 10_000_000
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
	for _, sizes := range [][]int{{0}, {255}, {256}, {huge}, {0, 0}, {255, 0, huge, 256}, {256, 255, 0}} {
		there, back = append(there, fill(sizes)), append(back, fill(sizes))
	}
	return there, back
})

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
