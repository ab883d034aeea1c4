package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket/security"
)

func TestAReloadSaysWhichKeysHaveComeAndGoneAndNothingElse(t *testing.T) {
	ann, bo := security.GenerateKey().Public().String(), security.GenerateKey().Public().String()
	s := openSite(t, files{
		"node.toml": onLoopback + "server = {curve_secret_file = 'key', curve_allow = '.'}",
		"key":       secretKey(security.GenerateKey()), "ann.pub": ann + " ann",
	}, Options{})
	rename := func(from, to string) []string {
		require.NoError(t, os.Rename(filepath.Join(s.dir, from), filepath.Join(s.dir, to)))
		return s.change(nil).Changed
	}
	assert.Empty(t, rename("ann.pub", "ann.revoked.pub"))
	assert.Equal(t, []string{"server.curve_allow: added " + bo}, s.change(files{"bo.PUB": bo}).Changed)
	assert.Empty(t, s.change(files{"empty.pub": "", "bo.PUB": "# again\r" + bo + "\r"}).Changed)
	assert.Equal(t, []string{"server.curve_allow: renamed " + bo + " to bo (" + bo + ")"}, s.change(files{"bo.Key": bo + " bo"}).Changed)
	assert.Equal(t, []string{"server.curve_allow: removed ann (" + ann + ")"}, rename("ann.revoked.pub", "ann.pub.off"))
	assert.Contains(t, s.log.String(), "removed ann (")
}

func TestAReloadSaysWhichUsersHaveChangedWithinABound(t *testing.T) {
	s := openSite(t, files{"node.toml": onLoopback + "server.plain_users_file = 'users'", "users": "ann:p\nbo:p"}, Options{})
	assert.Empty(t, s.change(files{"users": "# sorted\r\nbo : p\r\nann:p"}).Changed)
	assert.Equal(t, []string{"server.plain_users_file: removed bo; added cy; a new password for ann"}, s.change(files{"users": "ann:q\ncy:p"}).Changed)
	many := []byte("ann:q\ncy:p\n")
	for i := range 100 {
		many = fmt.Appendf(many, "u%02d:p\n", i)
	}
	assert.Equal(t, []string{"server.plain_users_file: added u00, u01, u02, u03, u04, u05, u06, u07, u08, u09, and 90 more"}, s.change(files{"users": string(many)}).Changed)
}

// loadWith returns a node's file that lies beside some others.
func loadWith(t *testing.T, text string, others files) *File {
	s := &site{t: t, dir: t.TempDir()}
	s.write(others)
	s.write(files{"node.toml": text})
	f, err := Load(filepath.Join(s.dir, "node.toml"))
	require.NoError(t, err)
	return f
}

func TestAUserThatNoListHasDrawsAWarningIfTheListsAreAllThereIs(t *testing.T) {
	listed, stranger := security.GenerateKey().Public().String(), security.GenerateKey().Public().String()
	lists := files{"keys": listed + " ops", "users": "web:p"}
	const (
		keys   = "server = {curve_secret_file = 'key', curve_allow = 'keys'}\n"
		anyKey = "server = {curve_secret_file = 'key', curve_allow_any = true}\n"
		amqp   = "amqp = {bind = '127.0.0.1:0', plain_users_file = 'users'}\n"
	)
	for _, c := range []struct {
		sections, user string
		warns          bool
	}{
		{keys + amqp, "opps", true}, {keys + amqp, "Ops", true}, {keys, stranger, true}, {anyKey + amqp, "ops", true},
		{"server.plain_users_file = 'users'\n", "ops", true},
		{keys + amqp, "ops", false}, {keys + amqp, "web", false}, {keys + amqp, listed, false}, {keys + amqp, "*", false},
		{anyKey + amqp, stranger, false},
		{keys + "stomp = {bind = '127.0.0.1:0', plain_users_file = 'absent'}\n", "opps", false},
		{keys + "amqp = {bind = 'tls://127.0.0.1:0', tls_cert = 'c', tls_key = 'k', tls_ca = 'ca'}\n", "opps", false},
	} {
		warnings := loadWith(t, onLoopback+c.sections+"access = [{users = '"+c.user+"', actions = '*'}]", lists).Warnings(Options{})
		assert.Equal(t, c.warns, len(warnings) > 0, "%s%s: %v", c.sections, c.user, warnings)
	}
	gateway := "server.plain_users_file = 'users'\nnode = {set_user_id = true, gateways = 'edge'}"
	assert.Contains(t, fmt.Sprint(loadWith(t, gateway, lists).Warnings(Options{})), `no list of keys or users has "edge"`)
}

func TestCheckFilesRefusesEachFileThatANodeWould(t *testing.T) {
	own, other := testenv.NewCertificate(t), testenv.NewCertificate(t)
	const text = `node.bind = 'tls://127.0.0.1:*'
		server = {curve_secret_file = 'secret', curve_allow = '.', tls_cert = 'cert', tls_key = 'key'}
		stomp = {bind = '127.0.0.1:0', plain_users_file = 'users'}
		discovery = {bind = '127.0.0.1:0', keys_file = 'gossip'}
		queues.q = {}
		bridges.b = {url = 'stomp://127.0.0.1:1', user = 'u', password_file = 'password', out = [{from = 'queue:q', to = '/queue/q'}]}`
	check := func(name, content string) error {
		all := files{
			"secret": secretKey(security.GenerateKey()), "ann.pub": publicKeys(security.GenerateKey()), "cert": contents(t, own.File),
			"key": contents(t, own.KeyFile), "users": "ann:p", "gossip": "AAAAAAAAAAAAAAAAAAAAAA==", "password": "p",
		}
		all[name] = content
		f := loadWith(t, text, all)
		require.NoError(t, f.Check(Options{}))
		_, err := f.CheckFiles(Options{})
		return err
	}
	require.NoError(t, check("unused", ""))
	assert.ErrorContains(t, check("key", contents(t, other.KeyFile)), "server.tls_cert")
	assert.ErrorContains(t, check("cert", contents(t, own.File)+"-----BEGIN CERTIFICATE"), "is cut off")
	assert.ErrorContains(t, check("junk.pub", "junk"), "server.curve_allow")
	assert.ErrorContains(t, check("users", "ann"), "stomp.plain_users_file")
	assert.ErrorContains(t, check("password", ""), "password_file")
	assert.ErrorContains(t, check("gossip", "junk"), "keys_file")
}
