package amqp_test

import (
	"context"
	"flag"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/testenv/testrabbit"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp"
)

var clientsOnRabbitMQ = flag.Bool("clients-on-rabbitmq", false, "give the real clients RabbitMQ in place of a node, to check the tests themselves")

// clientTimeout bounds a run of a client's program.
const clientTimeout = 3 * time.Minute

// serveClients returns the URL of a new node, at which anyone may declare.
func serveClients(t *testing.T) string {
	if *clientsOnRabbitMQ {
		// To amqp-tools, a last slash names the virtual host "".
		return strings.TrimSuffix(testrabbit.Start(t, testenv.AMQPPorts, testrabbit.Config{}).URL(), "/")
	}
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	node, err := jms.Open(jms.Config{Dir: t.TempDir(), Logger: logger, Authorize: func(jms.Access) error { return nil }})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, node.Close()) })
	listener, err := amqp.Listen(node, amqp.Config{Bind: []string{"127.0.0.1:0"}, Logger: logger})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	_, address, _ := strings.Cut(listener.Endpoints()[0], "://")
	return "amqp://guest:guest@" + address
}

// clientCommand prepares a program, whose standard error goes to the test's log.
func clientCommand(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), clientTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.WaitDelay = t.Output(), 30*time.Second
	return cmd
}

// clientOutput runs a program that must succeed, and returns its lines.
func clientOutput(t *testing.T, cmd *exec.Cmd) []string {
	t.Helper()
	out, err := cmd.Output()
	require.NoError(t, err, "%s wrote:\n%s", cmd, out)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// clientScenarios has what the programs for pika and amqplib must see. Each publishes with confirms.
var clientScenarios = map[string][]string{
	"work": {
		"quitter has task 0", "3 ready for 1",
		"worker has task 1", "worker has task 2", "worker has task 1 again", "worker has task 2 again", "worker has task 3",
		"worker has task 0 again", "0 left",
	},
	"topics": {"tea.us.down is returned with 312", "*.eu.* has oil.eu.up tea.eu.down", "oil.# has oil.eu.up oil", "#.up has oil.eu.up up"},
	"rpc":    {"TEA for tea", "OIL for oil"},
	"direct": {"TEA for tea", "OIL for oil"},
}

func playScenarios(t *testing.T, interpreter, script string) {
	url := serveClients(t)
	for scenario, want := range clientScenarios {
		t.Run(scenario, func(t *testing.T) {
			assert.Equal(t, want, clientOutput(t, clientCommand(t, interpreter, script, url, scenario)))
		})
	}
}

func TestPikaDoesWorkQueuesTopicsAndRPC(t *testing.T) {
	t.Parallel()
	playScenarios(t, testenv.Python(t, "pika"), "testdata/pika_client.py")
}

func TestAmqplibDoesWorkQueuesTopicsAndRPC(t *testing.T) {
	t.Parallel()
	playScenarios(t, testenv.Node(t, "amqplib"), "testdata/amqplib_client.js")
}

// Programs connect again when NotifyClose gives an error.
func TestAmqp091GoSeesNoErrorWhenItCloses(t *testing.T) {
	url := serveClients(t)
	for range 20 {
		conn, err := amqp091.Dial(url)
		require.NoError(t, err)
		closed := conn.NotifyClose(make(chan *amqp091.Error, 1))
		require.NoError(t, conn.Close())
		require.Nil(t, <-closed)
	}
}
