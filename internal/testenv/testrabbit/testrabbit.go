// Package testrabbit starts RabbitMQ for tests.
//
// Of Skein's packages it imports only testenv and internal/rabbitmq.
package testrabbit

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/rabbitmq"
	"github.com/skeinmq/skein/internal/testenv"
)

const node = "test"

// Program returns the rabbitmq-server that is the reference for AMQP: the one that
// SKEIN_TEST_RABBITMQ names, or else the RabbitMQ 4 that .ci/run has installed.
func Program(t *testing.T) string {
	t.Helper()
	named := os.Getenv("SKEIN_TEST_RABBITMQ")
	if named == "" {
		cache, _ := os.UserCacheDir() // without one, nothing is found
		named = filepath.Join(cache, "skein-ci", "rabbitmq-4.2.5", "bin", "rabbitmq-server")
	}
	program, err := rabbitmq.Find(named)
	if err != nil {
		testenv.Missing(t, "needs RabbitMQ 4 (.ci/run installs it, or SKEIN_TEST_RABBITMQ names its rabbitmq-server): %v", err)
	}
	return program
}

// Config says how a Broker differs from the reference RabbitMQ with its default settings.
type Config struct {
	Program  string // if empty, the result of [Program]
	Settings string // lines of rabbitmq.conf
	Plugins  []string
}

// A Broker is a RabbitMQ node, whose Port is for AMQP.
type Broker struct {
	*testenv.Server
	site rabbitmq.Site
}

// Start returns a Broker that lasts as long as the test. A test that calls Start runs
// only in CI.
func Start(t *testing.T, ports testenv.Ports, cfg Config) *Broker {
	t.Helper()
	testenv.OnlyInCI(t, "starts RabbitMQ")
	if cfg.Program == "" {
		cfg.Program = Program(t)
	}
	epmd, server := testenv.NewServer(t, ports), testenv.NewServer(t, ports)
	site := rabbitmq.Site{Program: cfg.Program, Dir: server.Dir, EpmdPort: epmd.Port}
	settings := "listeners.tcp.1 = 127.0.0.1:" + server.Port + "\n" + cfg.Settings
	require.NoError(t, site.WriteFiles(map[string]string{node: settings}, cfg.Plugins...))
	run(epmd, site.Command(t.Context(), "epmd"))
	run(server, site.Node(t.Context(), node))
	return &Broker{server, site}
}

func run(s *testenv.Server, cmd *exec.Cmd) {
	s.Args, s.Env = cmd.Args, cmd.Env
	s.Run()
}

// URL returns the address of the default virtual host, with the default login.
func (b *Broker) URL() string { return "amqp://guest:guest@127.0.0.1:" + b.Port + "/" }

// Control runs rabbitmqctl. It does not use the test's context, so a cleanup may call it.
func (b *Broker) Control(t *testing.T, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out, err := b.site.Command(ctx, "rabbitmqctl", append([]string{"--node", rabbitmq.NodeName(node)}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
