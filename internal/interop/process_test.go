package interop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// A process is a program that operates one socket of another library at a time, as the test tells it.
// testdata/libzmq_peer.py describes the protocol.
type process struct {
	requests *bufio.Writer
	answers  *bufio.Reader
}

func startLibzmq(t *testing.T) opener { return startLibzmqProcess(t).opener }

func startJeroMQ(t *testing.T) opener {
	java, jar := testenv.Java(t, "jeromq")
	return startProcess(t, java, "-XX:TieredStopAtLevel=1", "-cp", jar, "testdata/JeroMQPeer.java").opener
}

func startLibzmqProcess(t *testing.T) *process {
	return startProcess(t, testenv.Python(t, "zmq"), "testdata/libzmq_peer.py")
}

func startProcess(t *testing.T, program string, args ...string) *process {
	// The process must outlive the cleanups that close its sockets.
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, stdin.Close())
		assert.NoError(t, cmd.Wait())
	})
	return &process{bufio.NewWriter(stdin), bufio.NewReader(stdout)}
}

func (p *process) open(t *testing.T, kind string) *processPeer {
	s := &processPeer{t, p}
	s.call("open", text(kind, peerID)...)
	t.Cleanup(func() { s.call("close") })
	return s
}

func (p *process) opener(t *testing.T, kind string, r role) peer {
	s := p.open(t, kind)
	s.secure(r, valid)
	return s
}

type processPeer struct {
	t *testing.T
	*process
}

func (p *processPeer) bind(endpoint string) string {
	return string(p.call("bind", []byte(endpoint))[0])
}
func (p *processPeer) connect(endpoint string) { p.call("connect", []byte(endpoint)) }
func (p *processPeer) subscribe(prefix string) { p.call("subscribe", []byte(prefix)) }
func (p *processPeer) send(frames ...[]byte)   { p.call("send", frames...) }
func (p *processPeer) recv() [][]byte          { return p.call("recv") }

func (p *processPeer) secure(r role, c credentials) {
	switch r {
	case null:
	case plainClient:
		p.call("plain_client", text(c.user, c.password)...)
	case plainServer:
		p.call("plain_server", text(c.user, c.password)...)
	case curveClient:
		p.call("curve_client", text(c.client.Z85(), c.server.Public().String())...)
	case curveServer:
		p.call("curve_server", text(c.server.Z85(), c.client.Public().String())...)
	}
}

// set takes libzmq's name for an option, without "ZMQ_".
func (p *processPeer) set(option string, value int) {
	p.call("set", text(option, strconv.Itoa(value))...)
}

func (p *processPeer) call(verb string, args ...[]byte) (results [][]byte) {
	fmt.Fprint(p.requests, verb)
	for _, arg := range args {
		fmt.Fprint(p.requests, " ", len(arg))
	}
	fmt.Fprintln(p.requests)
	for _, arg := range args {
		_, _ = p.requests.Write(arg) // Flush reports it
	}
	require.NoError(p.t, p.requests.Flush())

	line, err := p.answers.ReadString('\n')
	require.NoError(p.t, err)
	words := strings.Fields(line)
	for _, word := range words[1:] {
		size, err := strconv.Atoi(word)
		require.NoError(p.t, err)
		result := make([]byte, size)
		_, err = io.ReadFull(p.answers, result)
		require.NoError(p.t, err)
		results = append(results, result)
	}
	require.Equal(p.t, "ok", words[0], "the peer's %s: %s", verb, results)
	return results
}
