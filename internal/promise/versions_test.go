package promise

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// This test builds the command of each release from git, and runs it with the current one.
// The scenarios use only what the first release had, so they serve for every later one.
func TestEveryReleaseWorksWithTheCurrentVersion(t *testing.T) {
	testenv.OnlyInCI(t, "builds the command of each release")
	current := command(testenv.BuildSkein(t, testenv.Root()))
	eachRelease(t, func(t *testing.T, released fs.FS) {
		source := t.TempDir()
		require.NoError(t, os.CopyFS(source, released))
		old := command(testenv.BuildSkein(t, source))

		for name, scenario := range map[string]func(t *testing.T, client, server command){
			"a queue":                            useAQueue,
			"a durable subscription":             useADurableSubscription,
			"administration":                     administer,
			"a node that dials a home":           linkToAHome,
			"a node that a home dials":           acceptALinkFromAHome,
			"a node that finds a home by gossip": discoverAHome,
			"sockets":                            useSockets,
		} {
			t.Run(name+"/old client and current server", func(t *testing.T) { scenario(t, old, current) })
			t.Run(name+"/current client and old server", func(t *testing.T) { scenario(t, current, old) })
		}
		t.Run("a feature that the old node lacks", func(t *testing.T) { refuseNewFeatures(t, old, current, released) })
		for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
			t.Run(fmt.Sprint("an upgrade after the old node got the signal ", signal), func(t *testing.T) { upgrade(t, old, current, signal) })
		}
	})
}

// homeSettings make a node the home of a queue and of some topics.
const homeSettings = "[queues.orders]\n[topics.'prices.#']\n"

func useAQueue(t *testing.T, user, home command) {
	c := client{user, home.startNode(t, t.TempDir(), homeSettings)}
	many := numbered(2000) // more than a consumer prefetches, so that credit must flow
	c.do(many, "put queue:orders")
	c.do("chosen\n", "put queue:orders --priority 8 --property region=eu")
	c.do("urgent\n", "put queue:orders --priority 9")
	c.awaitQueue(queueRow{Name: "orders", Messages: 2002})

	assert.Equal(t, "urgent\nchosen\n"+many, c.do("", "browse queue:orders"))
	// The chosen message is not the first, so a home that ignored the selector would deliver another.
	assert.Equal(t, "chosen\n", c.do("", "browse queue:orders --selector", "region = 'eu'"))
	envelope := c.do("", "get queue:orders --count 1 -f envelope --selector", "region = 'eu'")
	for _, part := range []string{`"persistent":true`, `"priority":8`, `"properties":{"region":"eu"}`, `"body":"chosen"`} {
		assert.Contains(t, envelope, part)
	}
	assert.Equal(t, "urgent\n"+many, c.do("", "get queue:orders --count 2001"))
	c.awaitQueue(queueRow{Name: "orders", Acknowledged: 2002})
}

func numbered(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func useADurableSubscription(t *testing.T, user, home command) {
	c := client{user, home.startNode(t, t.TempDir(), homeSettings)}
	const get = "get topic:prices.eu.* --subscription audit --count "
	attached := user.start(t, c.args(get+"1")...)
	attached.announced("attached to")
	c.do("live\n", "put topic:prices.eu.gold")
	assert.Equal(t, "live\n", attached.output())

	// The subscription collects while it has no consumer, from publishers of both versions.
	c.do("unwanted\n", "put topic:prices.us.gold")
	c.do("first\n", "put topic:prices.eu.gold")
	client{home, c.node}.do("second\n", "put topic:prices.eu.tin")
	assert.Equal(t, "first\nsecond\n", c.do("", get+"2"))

	assert.Contains(t, c.do("", "admin list queues"), "audit")
	c.do("", "unsubscribe audit")
	assert.NotContains(t, c.do("", "admin list queues"), "audit")
}

func administer(t *testing.T, user, home command) {
	c := client{user, home.startNode(t, t.TempDir(), homeSettings)}
	c.do("", "admin create queue invoices --max-deliveries 3")
	c.do("", "admin create exchange billing")
	c.do("", "admin bind exchange:billing queue:invoices --key due")
	resources := c.do("", "admin list")
	for _, want := range []string{`queue:invoices .*max_deliveries=3 `, `queue:orders `, `topic:prices\.# `, `exchange:billing `} {
		assert.Regexp(t, want, resources)
	}
	assert.Regexp(t, `billing.*invoices.*due`, c.do("", "admin list bindings"))

	c.do("1\n2\n", "put exchange:billing --key due")
	c.awaitQueue(queueRow{Name: "invoices", Messages: 2})
	assert.Contains(t, c.do("", "top --count 1 --json"), `"node":"`+c.node.id+`"`)
	c.do("", "admin purge queue:invoices")
	c.awaitQueue(queueRow{Name: "invoices"})
	c.do("", "admin delete queue:invoices")
	assert.NotContains(t, c.do("", "admin list"), "invoices")
}

func linkToAHome(t *testing.T, user, home command) {
	h := home.startNode(t, t.TempDir(), homeSettings)
	u := user.startNode(t, t.TempDir(), "peers = '"+h.endpoint+"'\n"+stompSettings)
	client{user, u}.awaitLink(h)
	useTheOtherNodesQueue(client{user, u}, client{home, h})
}

func acceptALinkFromAHome(t *testing.T, user, home command) {
	u := user.startNode(t, t.TempDir(), stompSettings)
	h := home.startNode(t, t.TempDir(), "peers = '"+u.endpoint+"'\n"+homeSettings)
	client{user, u}.awaitLink(h)
	useTheOtherNodesQueue(client{user, u}, client{home, h})
}

// In discoverAHome neither node has a peer. The user knows only the home's gossip address.
func discoverAHome(t *testing.T, user, home command) {
	const gossip = "[discovery]\nbind = '127.0.0.1:*'\n"
	h := home.startNode(t, t.TempDir(), homeSettings+gossip)
	u := user.startNode(t, t.TempDir(), stompSettings+gossip+"seeds = '"+h.announced("discovery at")+"'\n")
	useTheOtherNodesQueue(client{user, u}, client{home, h})
}

// useTheOtherNodesQueue has the user's node send a persistent message to the home's queue,
// and then receive and acknowledge that message.
func useTheOtherNodesQueue(user, home client) {
	t := user.node.t
	stomp := user.node.connectSTOMP()
	stomp.write("SUBSCRIBE\nid:1\ndestination:/queue/orders\nack:client-individual\nreceipt:1\n\n")
	stomp.read("RECEIPT")
	stomp.write("SEND\ndestination:/queue/orders\nregion:eu\n\ntwo teas")
	headers, body := stomp.read("MESSAGE")
	assert.Equal(t, "two teas", body)
	assert.Equal(t, "eu", headers["region"])
	assert.Equal(t, "true", headers["persistent"])
	home.awaitQueue(queueRow{Name: "orders", Messages: 1})

	stomp.write("ACK\nid:" + headers["ack"] + "\nreceipt:2\n\n")
	stomp.read("RECEIPT")
	home.awaitQueue(queueRow{Name: "orders", Acknowledged: 1})
	home.awaitLink(user.node)
}

// envelopes has one envelope of each kind, as the command prints them.
const envelopes = `{"header":{"destination":"topic:prices.eu"},"properties":{"count":2,"price":2.5,"urgent":true},"kind":"text","body":"café"}
{"header":{},"properties":{},"kind":"bytes","body":{"$bytes":"AP8="}}
{"header":{},"properties":{},"kind":"map","body":{"tea":2}}
{"header":{},"properties":{},"kind":"stream","body":[1,"two",3.5]}
{"header":{},"properties":{},"kind":"object","body":42}
`

func useSockets(t *testing.T, dialer, listener command) {
	for _, bind := range []string{anyPort, "ws://127.0.0.1:*/zmq"} {
		pull := listener.start(t, "recv", "pull", "-f", "envelope", "--count", "5", "--bind", bind)
		dialer.run(t, envelopes, "send", "push", "-f", "envelope", "--connect", pull.announced("listening on"))
		assert.Equal(t, envelopes, pull.output(), bind) //nolint:testifylint // these are several JSON values, and 2 must not become 2.0
	}

	sub := listener.start(t, "recv", "sub", "-f", "frames", "--subscribe", "news", "--count", "1", "--bind", anyPort)
	dialer.run(t, "weather\train\nnews\t\\xff\n", "send", "pub", "-f", "frames", "--connect", sub.announced("listening on"))
	assert.Equal(t, "news\t\\xff\n", sub.output())

	keys, keyFile := listener.run(t, "", "keygen"), filepath.Join(t.TempDir(), "server.key")
	require.NoError(t, os.WriteFile(keyFile, []byte(keys), 0o600))
	_, public, _ := strings.Cut(keys, "public ")
	rep := listener.start(t, "reply", "--echo", "--curve-secret-file", keyFile, "--bind", anyPort)
	assert.Equal(t, "hello\n", dialer.run(t, "", "request", "hello", "--timeout", timeout.String(),
		"--curve-server="+strings.Fields(public)[0], "--connect", rep.announced("listening on")))
}

// refuseNewFeatures asks an old node for what it cannot do. An old node ignores fields that it
// does not know, so the danger is that it would do a part: purge a whole queue, for example.
func refuseNewFeatures(t *testing.T, old, current command, released fs.FS) {
	record, err := fs.ReadFile(released, "api/command.txt")
	require.NoError(t, err)
	c := client{current, old.startNode(t, t.TempDir(), homeSettings)}
	c.do("kept\n", "put queue:orders")
	before := c.do("", "admin list")

	for _, use := range []struct {
		feature, line string
		recorded      string // in api/command.txt of each release that has the feature
	}{
		{"groups", "admin create queue new --ordered", "admin create queue: --ordered"},
		{"dedup", "admin create queue new --dedup-window 1m", "admin create queue: --dedup-window"},
		{"ttl", "admin create queue new --time-to-live 1m", "admin create queue: --time-to-live"},
		{"inspect", "admin purge queue:orders --selector a=1", "admin purge: --selector"},
		{"move", "admin drain", "admin drain:"},
		{"reload", "admin reload", "admin reload:"},
	} {
		if strings.Contains(string(record), use.recorded) {
			continue
		}
		_, stderr, err := current.try(t, "", c.args(use.line)...)
		assert.Error(t, err, use.line)
		assert.Contains(t, stderr, fmt.Sprintf("node %s does not have the feature %q: upgrade that node", c.node.id, use.feature))
	}
	assert.Equal(t, before, c.do("", "admin list"))
	assert.Equal(t, "kept\n", c.do("", "browse queue:orders"))
}

// upgrade stops an old node with a signal, and starts the current version in its directory.
// No file declares the resources, so the current node can have them only from the store.
func upgrade(t *testing.T, old, current command, signal os.Signal) {
	dir := t.TempDir()
	was := client{old, old.startNode(t, dir, "")}
	was.do("", "admin create queue orders --max-deliveries 3")
	was.do("", "admin create topic prices.#")
	was.do("", "admin create subscription audit --topic prices.#")
	was.do("", "admin create exchange shop")
	was.do("", "admin bind exchange:shop queue:orders --key order")
	was.do("1\n2\n3\n", "put queue:orders --property region=eu")
	assert.Equal(t, "1\n", was.do("", "get queue:orders --count 1"))
	was.do("gold\n", "put topic:prices.eu")
	stored := was.do("", "browse queue:orders -f envelope")
	require.NoError(t, was.node.cmd.Process.Signal(signal))
	err := was.node.cmd.Wait()
	require.Equal(t, signal == os.Kill, err != nil, "the old node ended with %v", err)

	now := client{current, current.startNode(t, dir, "")}
	assert.Equal(t, was.node.id, now.node.id)
	assert.Regexp(t, `queue:orders .*max_deliveries=3 `, now.do("", "admin list"))
	assert.Equal(t, stored, client{old, now.node}.do("", "browse queue:orders -f envelope"))
	now.do("4\n", "put exchange:shop --key order")
	now.do("tin\n", "put topic:prices.eu")
	assert.Equal(t, "2\n3\n4\n", now.do("", "get queue:orders --count 3"))
	assert.Equal(t, "gold\ntin\n", now.do("", "get topic:prices.# --subscription audit --count 2"))
}
