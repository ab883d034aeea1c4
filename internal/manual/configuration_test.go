package manual

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// writeExample puts the page's example, and the files that it names, in a new
// directory. It returns that, and where the example's addresses went.
func writeExample(t *testing.T) (dir string, here func(string) string) {
	dir, here = t.TempDir(), relocator(t)
	for name, text := range map[string]string{
		"node.toml": here(samples(t, "configuration.md", "toml")[0]),
		"users.txt": "orders:sesame", "password.txt": "sesame", "gossip.keys": "MDEyMzQ1Njc4OWFiY2RlZg==",
	} {
		write(t, filepath.Join(dir, name), text)
	}
	return dir, here
}

func TestAProgramOpensTheFile(t *testing.T) {
	dir, here := writeExample(t)
	t.Chdir(dir)
	ctx := soon(t)

	file, err := config.Load("node.toml")
	require.NoError(t, err)
	service, err := file.Open(config.Options{Node: jms.Config{Logger: slog.Default()}})
	require.NoError(t, err)
	defer service.Close()
	orders, err := file.Destination("new-orders")
	require.NoError(t, err)
	err = service.Node().Send(ctx, orders, codec.Text("two teas"))
	require.NoError(t, err)
	assert.Equal(t, "two teas", textOf(t, next(t, service.Node(), "orders").Message))

	collector := kept(t, pattern.NewPull(socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"orders": "sesame"})}))
	_, err = collector.Bind(here("tcp://127.0.0.1:5556"))
	require.NoError(t, err)
	settings, err := file.Socket("telemetry")
	require.NoError(t, err)
	push := pattern.NewPush(settings.Config)
	defer push.Close()
	_, err = settings.Attach(push)
	require.NoError(t, err)
	require.NoError(t, push.Send(ctx, nil))
	assert.Equal(t, "orders", heard(t, collector).Peer.User)
}
