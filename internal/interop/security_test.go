package interop

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A role is a security mechanism, and one socket's part in it.
type role string

const (
	null        role = "NULL"
	plainClient role = "PLAIN client"
	plainServer role = "PLAIN server"
	curveClient role = "CURVE client"
	curveServer role = "CURVE server"
)

var roles = []role{null, plainClient, plainServer, curveClient, curveServer}

func (r role) opposite() role {
	return map[role]role{
		null:        null,
		plainClient: plainServer, plainServer: plainClient,
		curveClient: curveServer, curveServer: curveClient,
	}[r]
}

// credentials are what a client presents, or all that a server admits.
type credentials struct {
	user, password string
	client, server security.SecretKey
}

var valid = credentials{"ada", "open sesame", security.GenerateKey(), security.GenerateKey()}

// config gives a Skein socket the role.
func (r role) config(c credentials) socket.Config {
	switch r {
	case plainClient:
		return socket.Config{Security: security.PlainClient{User: c.user, Password: c.password}}
	case plainServer:
		return socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{c.user: c.password})}
	case curveClient:
		return socket.Config{Security: security.CurveClient{Server: c.server.Public(), Secret: c.client}}
	case curveServer:
		return socket.Config{Security: security.CurveServer{Secret: c.server}, Authorize: security.AllowKeys(c.client.Public())}
	}
	return socket.Config{}
}

func TestWrongCredentialsAreRefusedOnBothSides(t *testing.T) {
	wrongPassword, wrongClient, wrongServer := valid, valid, valid
	wrongPassword.password += "!"
	wrongClient.client = security.GenerateKey()
	wrongServer.server = security.GenerateKey()

	libzmq := startLibzmqProcess(t)
	for _, c := range []struct {
		name       string
		role       role
		skein      credentials
		libzmqSees string
	}{
		{"password", plainClient, wrongPassword, "not authorized"},
		{"password", plainServer, wrongPassword, "not authorized"},
		{"client key", curveClient, wrongClient, "not authorized"},
		{"client key", curveServer, wrongClient, "not authorized"},
		{"server key", curveClient, wrongServer, "protocol error"},
		{"server key", curveServer, wrongServer, "closed"},
	} {
		for _, s := range []side{binds, connects} {
			t.Run(c.name+"/"+string(c.role)+" "+string(s), func(t *testing.T) {
				skein, other := openSkein(t, "PULL", c.role.config(c.skein)), libzmq.open(t, "PUSH")
				other.secure(c.role.opposite(), valid)
				other.call("watch")
				s.join(skein, other, anyTCP)
				assert.Equal(t, socket.Refused, skein.handshake().Kind)
				assert.Equal(t, c.libzmqSees, string(other.call("outcome")[0]))
			})
		}
	}
}

func TestPyzmqsCertificateFilesSecureALink(t *testing.T) {
	dir := t.TempDir()
	client := startLibzmqProcess(t).open(t, "PUSH")
	serverKeys, clientKeys := client.call("certify", text(dir, "server")...), client.call("certify", text(dir, "client")...)
	client.call("curve_client", clientKeys[1], serverKeys[0])

	secret, err := security.ReadSecretKey(filepath.Join(dir, "server.key_secret"))
	require.NoError(t, err)
	require.Equal(t, serverKeys, text(secret.Public().String(), secret.Z85()))
	admitted, err := security.ReadPublicKeys(filepath.Join(dir, "client.key"))
	require.NoError(t, err)
	require.Len(t, admitted, 1)

	server := openSkein(t, "PULL", socket.Config{
		Security:  security.CurveServer{Secret: secret},
		Authorize: security.AllowKeys(admitted...),
	})
	binds.join(server, client, anyTCP)
	server.waitPeer()
	oneWay(t, shortScript, end{peer: client}, end{peer: server})
}
