package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// keygen returns a file of keygen's output, and a public key that starts with prefix.
func keygen(t *testing.T, prefix string) (file, public string) {
	for {
		var out strings.Builder
		require.NoError(t, new(keygenCommand).Run(&streams{out: &out}))
		public = strings.Fields(out.String())[1]
		if strings.HasPrefix(public, prefix) {
			return writeFile(t, out.String()), public
		}
	}
}

func TestKeygenPrintsAPair(t *testing.T) {
	assert.Regexp(t, `^public \S{40}\nsecret \S{40}\n$`, succeeds(t, skein(t.Context(), "keygen")))
}

func TestACurveServerAdmitsAnyKeyAndSaysSo(t *testing.T) {
	file, public := keygen(t, "-")
	reply, addr := listen(t, "reply", "--echo", "--curve-secret-file", file)
	assert.Equal(t, "hi\n", succeeds(t, feed(t, "", "request", "--connect", addr, "--curve-server", public, "hi")))
	assert.Contains(t, reply.stop().stderr, "any CURVE client key")
}

func TestACurveServerWithAListAdmitsOnlyThose(t *testing.T) {
	server, public := keygen(t, "")
	client, clientPublic := keygen(t, "")
	recv, addr := listen(t, "recv", "pull", "--curve-secret-file", server, "--curve-allow", writeFile(t, clientPublic))
	send := []string{"send", "push", "--connect", addr, "--curve-server=" + public}
	stranger := feed(t, "stranger", send...)
	assert.Equal(t, exitFailure, stranger.status)
	assert.Contains(t, stranger.stderr, "refused")
	succeeds(t, feed(t, "friend", append(send, "--curve-secret-file", client)...))
	got := recv.stop()
	assert.Equal(t, "friend\n", got.stdout)
	assert.NotContains(t, got.stderr, "any CURVE")
}

func TestPlainChecksThePasswordAndNeverPrintsIt(t *testing.T) {
	reply, addr := listen(t, "reply", "--echo", "--plain-users-file", writeFile(t, "\ufeff# staff\r\n\r\nann: sesame:1\r\n"))
	ask := func(password string) outcome {
		return feed(t, "", "request", "--connect", addr, "--plain-user", "ann", "--plain-password-file", writeFile(t, password), "hi")
	}
	assert.Equal(t, "hi\n", succeeds(t, ask("sesame:1\r\n")))
	wrong := ask("sesame:2")
	assert.Equal(t, exitFailure, wrong.status)
	bad := feed(t, "", "recv", "pull", "--bind", anyPort, "--plain-users-file", writeFile(t, "a:b\nsesame"))
	assert.Contains(t, bad.stderr, "line 2")
	assert.NotContains(t, wrong.stderr+bad.stderr+reply.stop().stderr, "sesame")
}

// tlsFlags returns those of a side whose certificate is also the authority.
func tlsFlags(t *testing.T) []string {
	c := testenv.NewCertificate(t)
	return []string{"--tls-ca", c.File, "--tls-cert", c.File, "--tls-key", c.KeyFile}
}

func TestTLSWithAnAuthorityRequiresClientCertificates(t *testing.T) {
	files := tlsFlags(t)
	for _, endpoint := range []string{"tls://127.0.0.1:*", "wss://127.0.0.1:*/"} {
		reply := start(t, nil, append([]string{"reply", "--echo", "--bind", endpoint}, files...)...)
		request := []string{"request", "hi", "--connect", reply.endpoint(t)}
		assert.Equal(t, "hi\n", succeeds(t, feed(t, "", append(request, files...)...)))
		assert.Equal(t, exitFailure, feed(t, "", append(request, "--tls-ca", files[1], "--timeout", "200ms")...).status)
	}
}
