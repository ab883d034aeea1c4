package amqp_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// amqpTools runs the programs of rabbitmq-c, which have no confirms and no direct reply-to.
type amqpTools struct {
	t   *testing.T
	url string
}

func (a amqpTools) command(name string, args ...string) *exec.Cmd {
	return clientCommand(a.t, testenv.Program(a.t, "amqp-"+name), append([]string{"--url", a.url}, args...)...)
}

func (a amqpTools) run(name string, args ...string) []string {
	a.t.Helper()
	return clientOutput(a.t, a.command(name, args...))
}

// consume returns once amqp-consume is a consumer of a queue, with a function that waits for its output.
func (a amqpTools) consume(queue string, args ...string) (wait func() string) {
	var out strings.Builder
	cmd := a.command("consume", append([]string{"--queue", queue}, args...)...)
	cmd.Stdout = &out
	require.NoError(a.t, cmd.Start())
	a.t.Cleanup(func() { _ = cmd.Wait() }) // if wait was not called, the test's context has killed it

	conn, err := amqp091.Dial(a.url)
	require.NoError(a.t, err)
	defer conn.Close()
	require.Eventually(a.t, func() bool {
		channel, err := conn.Channel()
		if err != nil {
			return false
		}
		defer channel.Close()
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		return err == nil && state.Consumers == 1
	}, clientTimeout, 20*time.Millisecond)
	return func() string {
		require.NoError(a.t, cmd.Wait())
		return out.String()
	}
}

func TestAmqpToolsDoWorkQueuesTopicsAndRPC(t *testing.T) {
	t.Parallel()
	url := serveClients(t)

	t.Run("work", func(t *testing.T) {
		tools := amqpTools{t, url}
		assert.Equal(t, []string{"tasks"}, tools.run("declare-queue", "--durable", "--queue", "tasks"))
		publish := tools.command("publish", "--routing-key", "tasks", "--persistent", "--line-buffered")
		publish.Stdin = strings.NewReader("a\nb\nc\nd\n")
		clientOutput(t, publish)

		// A task whose command fails is not acknowledged.
		assert.Equal(t, []string{"a"}, tools.run("consume", "--queue", "tasks", "--count", "1", "--", "sh", "-c", "cat; false"))
		assert.ElementsMatch(t, []string{"a", "b", "c", "d"}, tools.run("consume", "--queue", "tasks", "--count", "4", "--prefetch-count", "1", "cat"))
		const empty = "exit status 2"
		assert.EqualError(t, tools.command("get", "--queue", "tasks").Run(), empty)
		assert.Equal(t, []string{"0"}, tools.run("delete-queue", "--queue", "tasks"))
	})

	t.Run("topics", func(t *testing.T) {
		tools := amqpTools{t, url}
		europe := tools.consume("europe", "--exchange", "amq.topic", "--routing-key", "*.eu", "--count", "2", "cat")
		oil := tools.consume("oil", "--exchange", "amq.topic", "--routing-key", "oil.#", "--count", "2", "cat")
		for _, key := range []string{"tea.us", "oil.eu", "oil", "tea.eu"} {
			tools.run("publish", "--exchange", "amq.topic", "--routing-key", key, "--body", key+" ")
		}
		assert.ElementsMatch(t, []string{"oil.eu", "tea.eu"}, strings.Fields(europe()))
		assert.ElementsMatch(t, []string{"oil.eu", "oil"}, strings.Fields(oil()))
	})

	// amqp-consume does not pass a request's reply-to on, so the server is told where to answer.
	t.Run("rpc", func(t *testing.T) {
		tools := amqpTools{t, url}
		tools.run("declare-queue", "--queue", "requests")
		replies := tools.run("declare-queue", "--queue", "")[0]
		server := tools.consume("requests", "--count", "1", "--", "sh", "-c", `tr a-z A-Z | amqp-publish --url "$0" --routing-key "$1"`, url, replies)
		tools.run("publish", "--routing-key", "requests", "--reply-to", replies, "--body", "tea")
		assert.Equal(t, []string{"TEA"}, tools.run("consume", "--queue", replies, "--count", "1", "cat"))
		assert.Empty(t, server())
	})
}
