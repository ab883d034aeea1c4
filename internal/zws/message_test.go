package zws

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/zmtp"
)

// browse connects an ordinary WebSocket client to a listener with o.
func browse(t *testing.T, o Options, subprotocol string) (*websocket.Conn, Conn) {
	t.Helper()
	r := handlerRig(t, o)
	//nolint:bodyclose // Dial takes the body
	peer, _, err := websocket.Dial(t.Context(), r.at.String(), &websocket.DialOptions{Subprotocols: []string{subprotocol}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = peer.CloseNow() })
	peer.SetReadLimit(-1)
	c := r.accept(t)
	_, err = greet(c)
	require.NoError(t, err)
	return peer, c
}

func requireMessages(t *testing.T, peer *websocket.Conn, messages ...string) {
	t.Helper()
	for _, want := range messages {
		kind, got, err := peer.Read(t.Context())
		require.NoError(t, err)
		require.Equal(t, websocket.MessageBinary, kind)
		require.Equal(t, want, string(got))
	}
}

// serverFrame returns an unmasked frame that starts with first.
func serverFrame(first byte, payload string) []byte {
	b := []byte{first}
	switch size := len(payload); {
	case size < 126:
		b = append(b, byte(size))
	case size < 1<<16:
		b = binary.BigEndian.AppendUint16(append(b, 126), uint16(size))
	default:
		b = binary.BigEndian.AppendUint64(append(b, 127), uint64(size))
	}
	return append(b, payload...)
}

// clientFrame returns a masked frame that starts with first.
func clientFrame(first byte, payload string) []byte {
	const key = "\x11\x22\x33\x44"
	b := serverFrame(first, payload)
	b = append(b[:len(b)-len(payload)], key...)
	b[1] |= 0x80
	for i := range len(payload) {
		b = append(b, payload[i]^key[i%4])
	}
	return b
}

// fragments returns a message in the given parts.
func fragments(parts ...string) []byte {
	b := clientFrame(0x02, parts[0])
	for _, part := range parts[1:] {
		b = append(b, clientFrame(0, part)...)
	}
	return append(b, clientFrame(0x80, "")...)
}

func TestEachFrameIsOneUnfragmentedMessage(t *testing.T) {
	c, beneath := served(t, Options{}, nil)
	long := strings.Repeat("x", 300)
	stream := zmtp.AppendMessage(zmtp.AppendCommand(nil, "READY"), [][]byte{nil, []byte(long)})
	for i := range stream {
		_, err := c.Write(stream[i : i+1])
		require.NoError(t, err)
	}
	require.NoError(t, c.CloseWrite())
	require.NoError(t, c.Close())
	head, frames, _ := strings.Cut(beneath.written(), "\r\n\r\n")
	assert.True(t, strings.HasPrefix(head, "HTTP/1.1 101 Switching Protocols\r\n"), head)
	assert.Equal(t, "\x82\x07\x02\x05READY"+"\x82\x01\x01"+"\x82\x7e\x01\x2d\x00"+long+"\x88\x02\x03\xe8", frames)
}

func TestStreamSurvivesBeingCutAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var frames [][]byte
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 9, 124, 125, 255, 256, 65534, 65535}), 1, 6).Draw(t, "sizes") {
			frames = append(frames, noise()[100:][:size])
		}
		stream := zmtp.AppendMessage(nil, frames)
		sender, beneath := served(t, Options{}, nil)
		defer sender.Close()
		for rest := stream; len(rest) > 0; {
			n, err := sender.Write(rest[:rapid.IntRange(1, len(rest)).Draw(t, "cut")])
			require.NoError(t, err)
			rest = rest[n:]
		}
		var want, wire []byte
		for i, body := range frames {
			flags := "\x01"
			if i == len(frames)-1 {
				flags = "\x00"
			}
			want = append(want, serverFrame(0x82, flags+string(body))...)
			wire = append(wire, clientFrame(0x82, flags+string(body))...)
		}
		require.True(t, strings.HasSuffix(beneath.written(), "\r\n\r\n"+string(want)))

		c, _ := served(t, Options{}, wire)
		defer c.Close()
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		require.True(t, bytes.Equal(stream, got))
	})
}

func TestOneReadReturnsManyFramesAndWaitsForNoMore(t *testing.T) {
	c, _ := served(t, Options{}, slices.Concat(bytes.Repeat(clientFrame(0x82, "\x00hi"), 100), clientFrame(0x82, "\x00cut")[:8]))
	defer c.Close()
	buf := make([]byte, 1000)
	n, err := c.Read(buf)
	require.NoError(t, err)
	assert.Equal(t, bytes.Repeat(frame("hi"), 100), buf[:n])
}

func TestFragmentsAreGatheredAndAccountedFor(t *testing.T) {
	long := strings.Repeat("0123456789", 10_000)
	c, _ := served(t, Options{}, slices.Concat(fragments("", "\x00a", "b"), fragments("\x00"), fragments("\x00", long[:7], long[7:])))
	defer c.Close()
	var held []int
	var activity int
	c.Watch(func(bool) { activity++ }, func(n int) error { held = append(held, n); return nil })
	requireReads(t, c, slices.Concat(frame("ab"), frame(""), frame(long)))
	assert.Equal(t, []int{3 * blockSize, 4 * blockSize, 0}, held)
	assert.Positive(t, activity)
}

func TestRefusedMemoryEndsReading(t *testing.T) {
	c, _ := served(t, Options{}, fragments("\x00", strings.Repeat("x", 100_000)))
	defer c.Close()
	errFull, last := errors.New("full"), -1
	c.Watch(func(bool) {}, func(n int) error { last = n; return errFull })
	_, err := io.ReadAll(c)
	assert.ErrorIs(t, err, errFull)
	assert.Zero(t, last)
}

func TestOversizeMessagesAreRefused(t *testing.T) {
	fits := slices.Concat(clientFrame(0x82, "\x001234"), fragments("\x0012", "34"), clientFrame(0x82, "\x02\x05READY"))
	for name, input := range map[string][]byte{
		"whole":      clientFrame(0x82, "\x0012345"),
		"fragmented": fragments("\x00123", "45"),
		"claimed":    []byte("\x82\xff\x7f\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00"),
		"command":    clientFrame(0x82, "\x02"+strings.Repeat("x", zmtp.MaxCommandSize+1)),
	} {
		c, _ := served(t, Options{MaxFrameSize: 4}, slices.Concat(fits, input))
		got, err := io.ReadAll(c)
		assert.ErrorIs(t, err, ErrTooLarge, name)
		assert.Equal(t, zmtp.AppendCommand(slices.Concat(frame("1234"), frame("1234")), "READY"), got, name)
		require.NoError(t, c.Close())
	}
	c, _ := served(t, Options{}, fragments("\x00", strings.Repeat("x", unreportedMemory+1)))
	defer c.Close()
	_, err := io.ReadAll(c)
	assert.ErrorIs(t, err, ErrTooLarge, "before Watch")
}

var badMessages = map[string][]byte{
	"text":           clientFrame(0x81, "\x00hi"),
	"is empty":       clientFrame(0x82, ""),
	"unmasked":       []byte("\x82\x01\x00"),
	"unknown opcode": clientFrame(0x83, ""),
	"status 1011":    clientFrame(0x88, "\x03\xf3oops"),
	"unexpected EOF": clientFrame(0x02, "\x00the first fragment"),
	"EOF":            {0x82},
}

func TestBadMessagesNameTheCause(t *testing.T) {
	for want, input := range badMessages {
		c, _ := served(t, Options{}, input)
		got, err := io.ReadAll(c)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, got, want)
		require.NoError(t, c.Close())
	}
}

func TestPingWaitsForTheEndOfAMessageAndIsAnswered(t *testing.T) {
	a, b := plainRig(t, Options{}).connect(t)
	heardByA := make(chan bool, 1)
	var heardByB []bool
	a.Watch(func(pinged bool) { heardByA <- pinged }, nil)
	b.Watch(func(pinged bool) { heardByB = append(heardByB, pinged) }, nil)
	readA, readB := start(func() ([]byte, error) { return io.ReadAll(a) }), start(func() ([]byte, error) { return io.ReadAll(b) })

	_, err := a.Write(frame("hello")[:4])
	require.NoError(t, err)
	a.Ping()
	_, err = a.Write(frame("hello")[4:])
	require.NoError(t, err)
	assert.False(t, <-heardByA)

	require.NoError(t, a.CloseWrite())
	got, err := readB()
	require.NoError(t, err)
	assert.Equal(t, frame("hello"), got)
	assert.Contains(t, heardByB, true)
	require.NoError(t, b.Close())
	_, err = readA()
	assert.NoError(t, err)
}

func TestClientsPingAndCloseAreEchoed(t *testing.T) {
	peer, c := browse(t, Options{}, "ZWS2.0/NULL")
	read := start(func() ([]byte, error) { defer c.Close(); return io.ReadAll(c) })
	peerRead := start(func() ([]byte, error) { _, b, err := peer.Read(t.Context()); return b, err })
	require.NoError(t, peer.Ping(t.Context()))
	_, err := c.Write(frame("bye"))
	require.NoError(t, err)
	_, err = peerRead()
	require.NoError(t, err)
	assert.NoError(t, peer.Close(websocket.StatusNormalClosure, ""))
	_, err = read()
	assert.NoError(t, err)
}

func FuzzMessages(f *testing.F) {
	f.Add(slices.Concat(clientFrame(0x82, "\x01a"), clientFrame(0x89, "ping"), fragments("\x00b", "c"), clientFrame(0x88, "")))
	f.Add(clientFrame(0x82, strings.Repeat("x", 200)))
	for _, input := range badMessages {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		c, _ := served(t, Options{MaxFrameSize: 1000}, input)
		defer c.Close()
		stream, err := io.ReadAll(c)
		require.LessOrEqual(t, len(stream), 2*len(input))
		for err == nil && len(stream) > 0 { // an orderly end leaves whole frames
			_, size, n := zmtp.ParseHeader(stream)
			require.Positive(t, n)
			require.LessOrEqual(t, size, uint64(len(stream)-n))
			stream = stream[n+int(size):]
		}
	})
}
