package link

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestAPlainClientDoesNotAuthenticateThoseWhoConnectToIt(t *testing.T) {
	assert.False(t, authenticates(socket.Config{Security: security.PlainClient{User: "ann"}}, "tcp://*:7400"))
	assert.True(t, authenticates(socket.Config{Security: security.PlainServer{}}, "tcp://*:7400"))
}
