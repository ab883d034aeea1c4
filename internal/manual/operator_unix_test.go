//go:build unix

package manual

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/jms"
)

// An operator follows docs/operations.md, one block at a time, while applications work.
type operator struct {
	t     *testing.T
	here  func(string) string
	shell *shell
	steps []step            // those yet to run
	nodes map[string]string // the endpoints, by name

	load *load
	apps []*config.Service
}

// step runs the next block. The applications then reload, as the page asks after a
// change of keys, and must get on with their work.
func (o *operator) step(heading string) (printed string) {
	o.t.Helper()
	require.NotEmpty(o.t, o.steps, heading)
	require.Equal(o.t, heading, o.steps[0].heading)
	printed = o.shell.run(o.here(o.steps[0].script))
	o.steps = o.steps[1:]
	o.t.Logf("%s:\n%s", heading, printed)
	if o.load != nil {
		for _, app := range o.apps {
			_, err := app.Reload(soon(o.t))
			require.NoError(o.t, err)
		}
		o.load.awaitProgress(heading)
	}
	return printed
}

// section runs the blocks under the next heading.
func (o *operator) section(heading string) string {
	o.t.Helper()
	printed := []string{o.step(heading)}
	for len(o.steps) > 0 && o.steps[0].heading == heading {
		printed = append(printed, o.step(heading))
	}
	return strings.Join(printed, "")
}

// link opens a client with someone's key, and waits for its links to the nodes named.
func (o *operator) link(who string, nodes ...string) *config.Service {
	var peers []string
	for _, name := range nodes {
		peers = append(peers, o.nodes[name])
	}
	write(o.t, "client-"+who+".toml", fmt.Sprintf("client = {curve_secret_file = '%s.key', curve_server_file = 'nodes'}", who))
	file, err := config.Load("client-" + who + ".toml")
	require.NoError(o.t, err)
	service, err := file.Open(config.Options{Node: jms.Config{Peers: peers}})
	require.NoError(o.t, err)
	o.t.Cleanup(func() { _ = service.Close() })
	for _, peer := range peers {
		_, err := service.Node().WaitPeer(soon(o.t), peer)
		require.NoError(o.t, err)
	}
	return service
}

// texts returns the messages of a queue at the one node that viewer is, or is linked to.
func (o *operator) texts(viewer *jms.Node, queue string) (texts []string) {
	for m, err := range viewer.Browse(soon(o.t), jms.Queue(queue), "") {
		require.NoError(o.t, err)
		text, err := m.Text()
		require.NoError(o.t, err)
		texts = append(texts, text)
	}
	return texts
}

// holds returns the messages of a queue at a running node.
func (o *operator) holds(node, queue string) []string {
	viewer := o.link("ops", node)
	defer viewer.Close()
	return o.texts(viewer.Node(), queue)
}

// awaitUse waits until the load's sends reach a node that was empty.
func (o *operator) awaitUse(node string) {
	viewer := o.link("ops", node)
	defer viewer.Close()
	for ctx := soon(o.t); len(o.texts(viewer.Node(), "invoices")) == 0; o.load.awaitProgress("the return of " + node) {
		require.NoError(o.t, ctx.Err(), "%s takes no sends", node)
	}
}

// awaitEmptyQueues waits until no node has a message, so that no repeat can be yet to come.
func (o *operator) awaitEmptyQueues() {
	viewer := o.link("ops", "a", "b", "c").Node()
	for name, endpoint := range o.nodes {
		id, err := viewer.WaitPeer(soon(o.t), endpoint)
		require.NoError(o.t, err)
		require.EventuallyWithT(o.t, func(t *assert.CollectT) {
			stats, err := viewer.Admin(id).Stats(o.t.Context())
			require.NoError(t, err)
			for _, q := range stats.Queues {
				assert.Zero(t, q.Messages, "%s at %s", q.Name, name)
			}
		}, time.Minute, 20*time.Millisecond)
	}
}

func (o *operator) showLogsOnFailure() {
	for name := range o.nodes {
		if log, err := os.ReadFile(name + ".log"); err == nil && o.t.Failed() {
			o.t.Logf("%s.log:\n%s", name, log)
		}
	}
}
