package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// restart closes the site's service, and opens another on its files.
func (s *site) restart(o Options) {
	require.NoError(s.t, s.Close())
	s.start(o)
}

func TestTheOnlyKeyOfAListCanBeRevoked(t *testing.T) {
	server, ann, bo := security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	dir := t.TempDir()
	annFile := filepath.Join(dir, "ann.pub")
	require.NoError(t, os.WriteFile(annFile, []byte(publicKeys(ann)), 0o600))
	s := openSite(t, files{
		"node.toml": onLoopback + "server = {curve_secret_file = 'key', curve_allow = ['allowed', '" + dir + "']}\nqueues.q = {}",
		"key":       secretKey(server), "allowed": publicKeys(bo),
	}, Options{})
	annNode, boNode := s.client(curve(ann, server)), s.client(curve(bo, server))
	require.NoError(t, sendTo(t, annNode, "q"))
	require.NoError(t, sendTo(t, boNode, "q"))

	require.NoError(t, os.WriteFile(annFile, nil, 0o600))
	_, err := s.try(nil)
	assert.ErrorContains(t, err, "put a comment in it", "the file may be half written")
	require.NoError(t, os.Rename(annFile, annFile+".revoked"))
	report := s.change(nil)
	assert.Equal(t, 1, report.Disconnected)
	assert.Empty(t, report.Warnings)
	awaitRefusal(t, annNode, "rejected")

	_, err = s.try(files{"allowed": "\r\n"})
	assert.ErrorContains(t, err, "put a comment in it")
	_, err = s.try(files{"allowed": "# not this one\nsecret " + secretKey(bo)})
	assert.ErrorContains(t, err, "holds no public key")
	require.NoError(t, sendTo(t, boNode, "q"))
	report = s.change(files{"allowed": "# " + publicKeys(bo)})
	assert.Equal(t, 1, report.Disconnected)
	require.Len(t, report.Warnings, 1)
	assert.Regexp(t, "server.curve_allow: .*nobody is admitted", report.Warnings[0])
	awaitRefusal(t, boNode, "rejected")

	s.restart(Options{})
	awaitRefusal(t, s.client(curve(bo, server)), "rejected")
	assert.Regexp(t, "doubtful value.*nobody is admitted", s.log.String())
}

func TestTheOnlyUserOfAListCanBeRevoked(t *testing.T) {
	t.Parallel()
	s := openSite(t, files{
		"node.toml": onLoopback + "server.plain_users_file = 'users'\nstomp = {bind = '127.0.0.1:0', plain_users_file = 'web'}\nqueues.q = {}",
		"users":     "ann:p", "web": "bo:p",
	}, Options{})
	ann, bo := s.client(plain("ann", "p")), dialStomp(t, s, nil)
	require.NoError(t, sendTo(t, ann, "q"))
	bo.logIn(t, "CONNECT\nlogin:bo\npasscode:p")

	_, err := s.try(files{"users": "\n"})
	assert.ErrorContains(t, err, "put a comment in it")
	report := s.change(files{"users": "#ann:p", "web": "# nobody"})
	assert.Equal(t, 2, report.Disconnected)
	assert.Len(t, report.Warnings, 2)
	awaitRefusal(t, ann, "rejected")
	assert.Contains(t, bo.ask(""), "no longer accepts")

	s.restart(Options{})
	assert.Contains(t, dialStomp(t, s, nil).ask("CONNECT"), "refused")
}

func TestAListOfKeysSavedWithOtherLineEndsRevokesNobody(t *testing.T) {
	server, ann, bo := security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	s := openSite(t, files{"node.toml": curveNode, "key": secretKey(server), "allowed": publicKeys(ann, bo)}, Options{})
	require.NoError(t, sendTo(t, s.client(curve(bo, server)), "q"))
	for _, end := range []string{"\r\n", "\r"} {
		assert.Zero(t, s.change(files{"allowed": ann.Public().String() + " # ann" + end + bo.Public().String() + end}).Disconnected)
	}
}

func TestACertificateFileThatIsCutOffChangesNothing(t *testing.T) {
	own, ann, bo := testenv.NewCertificate(t), testenv.NewCertificate(t), testenv.NewCertificate(t)
	whole := files{
		"node.toml": "node.bind = 'tls://127.0.0.1:*'\nqueues.q = {}\nserver = {tls_cert = 'cert', tls_key = 'key', tls_ca = 'ca'}",
		"cert":      contents(t, own.File, ann.File), "key": contents(t, own.KeyFile), "ca": contents(t, ann.File, bo.File),
	}
	s := openSite(t, whole, Options{})
	boTLS := own.TLS.Clone()
	boTLS.Certificates = bo.TLS.Certificates
	require.NoError(t, sendTo(t, s.client(socket.Config{TLS: boTLS}), "q"))
	for _, name := range []string{"ca", "cert"} {
		_, err := s.try(files{name: whole[name][:len(whole[name])-100]})
		assert.ErrorContains(t, err, "server.tls_"+name)
		assert.ErrorContains(t, err, "is cut off")
		assert.Zero(t, s.change(whole))
	}
	assert.Equal(t, 1, s.links())
}
