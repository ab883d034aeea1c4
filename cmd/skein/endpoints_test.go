package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestAnUnknownSchemeFailsAtOnce(t *testing.T) {
	file := writeFile(t, "[queues.q]\n[node]\nbind = 'TPC://127.0.0.1:1'")
	for _, args := range [][]string{{"node", "--config", file}, {"node", "--check", "--config", file}, {"admin", "apply", file, "--peer", "inproc://none"}} {
		fails(t, feed(t, "", args...), `^skein: .*:3: node.bind\[1\]: unknown scheme "tpc".*\n$`)
	}
	for _, command := range []string{"node --bind", "node --peer", "put queue:q --peer", "recv pull --bind", "request hi --connect", "call --all echo 1 --connect"} {
		fails(t, feed(t, "", append(strings.Fields(command), "tpc://127.0.0.1:1")...), `unknown scheme "tpc"`)
	}
}

func TestACommandGivesUpOnAnEndpointThatItHasInTwoSpellings(t *testing.T) {
	addr := bind(t, pattern.NewPub(socket.Config{}))
	got := feed(t, "", "request", "hi", "--connect", addr, "--connect", " "+strings.ToUpper(addr), "--timeout", "10s")
	fails(t, got, `skein: [^\n]*PUB[^\n]*\n$`)
}

func TestCallAllKnowsAServerUnderEverySpelling(t *testing.T) {
	s := newService(t, listing)
	addr, err := s.Bind("ws://127.0.0.1:*")
	require.NoError(t, err)
	got := feed(t, "", "call", "--all", "--connect", addr, "--connect", strings.ToUpper(strings.TrimSuffix(addr, "/")), "echo", "7")
	assert.Equal(t, `{"server":"`+addr+`","reply":7}`+"\n", succeeds(t, got))
}
