package schemename

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyBuiltInSchemesUseTCPOrTLS(t *testing.T) {
	for scheme, want := range map[string]struct{ tcp, tls, webSocket bool }{
		"tcp": {tcp: true}, "tls": {tcp: true, tls: true}, "ws": {tcp: true, webSocket: true}, "wss": {true, true, true},
		"ipc": {}, "inproc": {}, "own": {},
	} {
		assert.Equal(t, want.tcp, UsesTCP(scheme), scheme)
		assert.Equal(t, want.tls, UsesTLS(scheme), scheme)
		assert.Equal(t, want.webSocket, UsesWebSocket(scheme), scheme)
	}
}
