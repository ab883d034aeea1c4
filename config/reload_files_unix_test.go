//go:build unix

package config

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/socket/security"
)

// pipeWith returns the path of a pipe that gives its first reader text, and keeps the next waiting.
func pipeWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	go func() { assert.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }()
	return path
}

func TestAListOfKeysInAPipeIsReadOnlyOnce(t *testing.T) {
	server, ann := security.GenerateKey(), security.GenerateKey()
	s := openSite(t, files{
		"node.toml": onLoopback + "queues.q = {}\nserver = {curve_secret_file = 'key', curve_allow = '" + pipeWith(t, publicKeys(ann)) + "'}",
		"key":       secretKey(server),
	}, Options{})
	_, err := s.try(nil)
	assert.ErrorContains(t, err, "server.curve_allow")
	assert.ErrorContains(t, err, "can be read only once")
	assert.NoError(t, sendTo(t, s.client(curve(ann, server)), "q"))
}

func TestABridgesPipeRefusesOnlyAReloadThatRestartsTheBridge(t *testing.T) {
	node := "queues.q = {}\n[bridges.b]\nurl = 'stomp://127.0.0.1:1'\nout = [{from = 'queue:q', to = '/queue/q'}]\npassword_file = '" + pipeWith(t, "p") + "'\n"
	s := openSite(t, files{"node.toml": node + "user = 'ann'"}, Options{})
	assert.Zero(t, s.change(nil))
	_, err := s.try(files{"node.toml": node + "user = 'bo'"})
	assert.ErrorContains(t, err, "can be read only once")
}
