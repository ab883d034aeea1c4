//go:build unix

package manual

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
)

func TestTheOperationsPageUnderLoad(t *testing.T) {
	testenv.OnlyInCI(t, "keeps several nodes under load for ten seconds")
	installSkein(t)
	testenv.Program(t, "curl")
	o := &operator{t: t, here: relocator(t), steps: steps(t, "operations.md")}
	o.nodes = map[string]string{"a": o.here("tcp://127.0.0.1:7401"), "b": o.here("tcp://127.0.0.1:7402"), "c": o.here("tcp://127.0.0.1:7403")}
	t.Chdir(t.TempDir())
	o.shell = newShell(t)
	defer o.showLogsOnFailure()

	o.section("Start three nodes")
	worker := o.startLoad()
	seen := o.section("Look at the nodes")
	assert.Regexp(t, `\norders .* app `, seen, "a consumer under its key's name")
	assert.Regexp(t, `app .* linked +\S{40}\n`, seen, "a link with its name and its key")
	assert.Contains(t, seen, "skein_queue_messages{")

	o.backUpAndRestore()
	assert.Contains(t, o.section("Reload"), "queue:archive")
	o.move()
	o.revoke()
	o.drainAndSwitchOff()
	o.rotate()

	o.load.stopSending()
	o.load.senders.Wait()
	for range 8 { // which share their syncs
		o.load.consume(worker, "invoices")
		o.load.consume(worker, "archive")
	}
	o.awaitEmptyQueues()
	o.load.assertExactlyOnce(func(sender string) bool { return strings.HasPrefix(sender, "payments") })
	assert.Len(t, o.load.received["page"], 100, "the page's own invoices")

	o.load = nil
	o.section("Stop")
	assert.Empty(t, o.steps, "blocks that this test does not run")
}

// startLoad returns the consumers' node. Nobody consumes the invoices until the end, so
// that there is a backlog to back up, to move and to drain.
func (o *operator) startLoad() (worker *jms.Node) {
	o.apps = []*config.Service{o.link("app", "a", "b", "c"), o.link("app", "a", "b", "c")}
	shop, worker := o.apps[0].Node(), o.apps[1].Node()
	o.load = newLoad(o.t)
	for _, queue := range []string{"orders", "orders", "payments", "payments", "payments"} {
		o.load.consume(worker, queue)
	}
	for queue, senders := range map[string]int{"orders": 2, "invoices": 1, "payments": 12} {
		for i := range senders {
			o.load.send(shop, queue, fmt.Sprint(queue, "-", i))
		}
	}
	o.load.awaitProgress("the start")
	return worker
}

// requireStartsWith requires that all has the messages of first, and in their order.
func requireStartsWith(t *testing.T, all, first []string, what string) {
	t.Helper()
	require.NotEmpty(t, first, what)
	require.Equal(t, first, all[:min(len(all), len(first))], what)
}

func (o *operator) backUpAndRestore() {
	before := o.holds("a", "invoices")
	o.section("Back up and restore")
	after := o.holds("a", "invoices")

	restored, err := jms.Open(jms.Config{Dir: "a-restored"})
	require.NoError(o.t, err)
	defer restored.Close()
	has := o.texts(restored, "invoices")
	requireStartsWith(o.t, has, before, "the restored node has all that came before the backup")
	requireStartsWith(o.t, after, has, "the restored node has nothing else")
	id, err := o.apps[0].Node().WaitPeer(soon(o.t), o.nodes["a"])
	require.NoError(o.t, err)
	assert.Equal(o.t, id, restored.ID())
}

func (o *operator) move() {
	before := o.holds("a", "invoices")
	o.section("Move messages")
	requireStartsWith(o.t, o.holds("b", "archive"), before, "the target has what the source had")
}

func (o *operator) revoke() {
	laptop := o.link("laptop", "a", "b", "c")
	defer laptop.Close()
	assert.Contains(o.t, o.section("Revoke a key"), "the laptop is refused")
	require.Eventually(o.t, func() bool {
		return !slices.ContainsFunc(laptop.Node().Stats().Peers, func(p jms.PeerStats) bool { return p.Linked })
	}, time.Minute, 5*time.Millisecond, "the revoked key's links end")
}

func (o *operator) drainAndSwitchOff() {
	const heading = "Drain a node, and switch it off"
	before := o.holds("c", "invoices")
	require.NotEmpty(o.t, before)
	assert.Regexp(o.t, `skein_queue_enqueued_total{.*"payments"} [1-9]`, o.shell.run(o.here("curl -s http://127.0.0.1:9403/metrics")), "c has groups to hand over")
	o.step(heading)
	assert.Subset(o.t, slices.Concat(o.holds("a", "invoices"), o.holds("b", "invoices")), before, "the other homes have what c had")
	o.shell.run(`if kill -0 $(cat c.pid); then exit 1; fi`)
	o.step(heading)
	o.awaitUse("c")
}

func (o *operator) rotate() {
	old, err := security.ReadSecretKey("c.key")
	require.NoError(o.t, err)
	o.section("Rotate a key")
	o.awaitUse("c")

	trusted, err := security.ReadPublicKeys("nodes")
	require.NoError(o.t, err)
	assert.NotContains(o.t, trusted, old.Public())
	secret, err := security.ReadSecretKey("c.key")
	require.NoError(o.t, err)
	for _, app := range o.apps {
		require.Eventually(o.t, func() bool {
			return slices.ContainsFunc(app.Node().Stats().Peers, func(p jms.PeerStats) bool { return p.Key == secret.Public().String() })
		}, time.Minute, 5*time.Millisecond, "a link with c's new key")
	}
}
