package config

import (
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

const (
	// awkwardKey is a public key with all that a variable, a wildcard or a list has.
	awkwardKey  = "0${ab}$HOME0%abc%0*#000{{a}}000000000000"
	plainServer = "server.plain_users_file = 'users'\n"
	curveServer = "server = {curve_secret_file = 'key', curve_allow_any = true}\n"
)

func bound(kind, binding string) string {
	return fmt.Sprintf("queues.q = {}\nexchanges.e.kind = %q\nbindings = [{exchange = 'e', queue = 'q', %s}]", kind, binding)
}

func rule(keys string) string { return "access = [{actions = '*', " + keys + "}]" }

func trusting(user string) string { return "node = {set_user_id = true, gateways = '" + user + "'}\n" }

func route(keys string) string {
	return "bridges.b = {url = 'amqp://a', out = [{to = 'exchange:x', " + keys + "}]}"
}

func TestALikelyMistakeLoadsWithOneWarning(t *testing.T) {
	const subscription = "[[subscriptions]]\nname = 's'\n"
	cases := map[string]string{
		"\n":                                 "f:1: the file is empty",
		"\nnode.dir = '$STATE/skein'":        `f:2: node.dir: "$STATE" is taken as it stands`,
		"node.dir = '%APPDATA%'":             `node.dir: "%APPDATA%"`,
		"node.dir = ':memory:'":              "node.dir: \":memory:\" is the name of a file or a directory",
		"node.dir = 'file:///var/skein'":     "node.dir: \"file://\" starts a relative path",
		"client.tls_ca = 'None'":             `client.tls_ca: "None" is the name`,
		"client.tls_ca = 'roots/*.pem'":      "* is no wildcard",
		"discovery.keys_file = '${DIR}/k'":   `discovery.keys_file: "${DIR}"`,
		"discovery.name = 'web-$HOSTNAME'":   `discovery.name: "$HOSTNAME"`,
		"node.bind = 'ipc://~/skein.sock'":   "node.bind: \"~/skein.sock\" starts with a directory named ~",
		"node.peers = ['ipc://$run/a']":      `node.peers[1]: "$run"`,
		"[queues.'jobs-{{ env }}']":          `"{{ env }}"`,
		"server.origins = 'https://a.test/'": `server.origins[1]: "https://a.test/" admits no page`,

		"[queues.'jobs.*']":    "only topics have wildcards",
		"[exchanges.'mail.#']": "only topics have wildcards",
		"[queues.'a,b']":       "is one value, comma and all",
		"[topics.'news*']":     `topics."news*": in "news*", "news*" matches only itself`,
		"[topics.'news/#']":    `"news/#" matches only itself`,
		"[topics.'a.+.b']":     `"+" matches only itself`,
		"[topics.'news.']":     `write "news.#"`,
		"names.n = 'topic:a*'": "names.n: ",

		"queues.q.dead_letters = 'OFF'":                            `queues.q.dead_letters: "OFF" is the name of a queue`,
		"topics.t.dead_letters = 'none'":                           "topics.t.dead_letters: ",
		"queues.q.max_length = 0":                                  "queues.q.max_length: 0 is a limit of zero",
		"topics.t.max_age = '0s'":                                  "topics.t.max_age: 0 is a limit of zero",
		"queues.q = {overflow = 'reject-new', max_messages = 5}":   "queues.q.overflow: it has no effect",
		"queues.q.dead_letter_exchange = 'e'":                      `"e" is not a declared exchange`,
		"queues.q.dead_letters = 'q'":                              "its own dead-letter queue",
		"queues = {failed = {}, q.dead_letters = 'fialed'}":        `did you mean "failed"?`,
		"queues = {dead-q = {}, q.dead_letters = 'dead_q'}":        `did you mean "dead-q"?`,
		"queues.orders = {}\nnames.n = 'queue:Orders'":             `did you mean "orders"?`,
		"queues.q = {retry_delay = 'none', retry_backoff = 3}":     "queues.q.retry_delay: with no first pause",
		subscription + "topic = 'a#'":                              "subscriptions[1].topic: ",
		subscription + "topic = 't'\nclient_id = 'none'":           "subscriptions[1].client_id: ",
		subscription + "topic = 't'\nselector = 'none'":            "subscriptions[1].selector: ",
		subscription + "topic = 't'\nselector = 'region = \"eu\"'": "is the name of a property",

		"queues.q.dead_letters = 'failed'":                      `queues.q.dead_letters: "failed" is not a declared queue`,
		"topics.t.dead_letters = 'dead_letters'":                `did you mean "dead-letters"?`,
		"queues.order-log.dead_letters = 'order-logs'":          "is not a declared queue",
		"queues = {dead1 = {}, q.dead_letters = 'dead2'}":       "is not a declared queue",
		"topics.t.dedup_window = '10ms'":                        "topics.t.dedup_window: an id is forgotten after 10ms",
		"queues.q = {time_to_live = '1m', retry_delay = '60s'}": "queues.q.time_to_live: a rejected message expires",

		plainServer + "node.gateways = 'edge'":            "f:2: node.gateways: gateways have no effect",
		"node = {bind = 'tcp://a:1', set_user_id = true}": "node.set_user_id: no peer has a user",
		trusting("edge"):                                        "node.gateways[1]: never matches, since no peer has a user",
		curveServer + trusting("edge"):                          "is its public key",
		plainServer + trusting("*"):                             "no wildcard",
		plainServer + trusting("a,b"):                           "comma and all",
		plainServer + trusting("egde") + rule("users = 'edge'"): `did you mean "edge"?`,
		plainServer + trusting("edge") + rule("users = 'ann'"):  `no access rule lets "edge" send`,

		bound("direct", "key = 'a.*'"):                                                         `f:3: bindings[1].key: "a.*" matches only itself, since the exchange is direct`,
		bound("topic", "key = 'a*'"):                                                           "a wildcard is a whole word",
		bound("topic", "key = 'a.>'"):                                                          "a wildcard is a whole word",
		bound("topic", "any = false"):                                                          "with no key",
		bound("headers", "match = [{property = 'x-match', value = 'any'}]"):                    "is a property like any other",
		bound("headers", "match = [{property = 'JMSType', value = 'a'}]"):                      "is a header",
		bound("headers", "match = [{property = 'p', value = '*'}]"):                            "give no value",
		bound("headers", "match = [{property = 'p', value = 1}, {property = 'p', value = 2}]"): "cannot have two values",
		route("from = 'queue:q', key = 'a.#'"):                                                 "bridges.b.out[1].key: ",
		route("from = 'topic:t', subscription = 'none'"):                                       "bridges.b.out[1].subscription: ",
		route("from = 'topic:t*'"):                                                             "bridges.b.out[1].from: ",

		rule("users = 'ann'"):                                           "access[1].users[1]: never matches, since no peer has a user",
		curveServer + rule("users = 'ann'"):                             "is its public key",
		plainServer + rule("users = ['ann', 'worker-*']"):               `access[1].users[2]: "worker-*" is one name`,
		plainServer + rule("users = '$USER'"):                           `"$USER"`,
		"node.peers = 'tcp://a:1'\n" + rule("peers = 'tcp://a:2'"):      "tcp://a:2 is not among the peers",
		rule("destinations = 'queue:jobs.#'"):                           "takes just one *, at its end",
		rule("destinations = 'exchange:*.eu'"):                          "takes just one *, at its end",
		rule("destinations = 'topic:news*'"):                            "matches only itself",
		"topics.'a.#' = {}\n" + rule("destinations = 'topic:*'"):        `write "topic:#"`,
		"queues.orders = {}\n" + rule("destinations = ['queue:oders']"): `did you mean "orders"?`,
		"node.peers = 'tcp://a:1'\naccess = [{actions = 'send'}]":       "the action host",
	}
	if runtime.GOOS != "windows" {
		cases[`node.dir = 'C:\data'`] = "is written for Windows"
	}
	for text, want := range cases {
		f, err := read(text)
		require.NoError(t, err, text)
		if warnings := f.Warnings(Options{}); assert.Len(t, warnings, 1, text) {
			assert.ErrorContains(t, warnings[0], want, text)
			assert.ErrorAs(t, warnings[0], new(*Error), text)
		}
	}
}

func TestASoundFileHasNoWarning(t *testing.T) {
	sound := []string{
		"node.dir = './none'",
		"discovery.status = 'costs $five'",
		"queues = {'C#' = {}, '#general' = {}, 'Outer$Inner' = {}, 'caf%C3%A9' = {}}",
		"topics = {'#' = {}, 'a.*.b.#' = {}, 'c++' = {}}",
		"queues = {none = {}, q.dead_letters = 'none'}",
		"queues = {orders.dead_letters = 'failed', failed = {}, q.dead_letters = 'dead-letters'}",
		"queues.q = {ordered = true, dedup_window = '1s', time_to_live = '500ms'}",
		plainServer + "node = {bind = 'tcp://a:1', set_user_id = true, gateways = 'edge'}\n" + rule("users = 'edge'"),
		curveServer + "node = {set_user_id = true, gateways = '" + awkwardKey + "'}",
		"node.set_user_id = true\nstomp = {bind = 'a:1', plain_users_file = 'users'}",
		"queues.failed = {dead_letters = 'failed', max_deliveries = 'none'}",
		"[[subscriptions]]\nname = 's'\ntopic = 't'\n" + `selector = """a LIKE '%sale%' AND b = '="x"' AND c = "content-type" AND $d"""`,
		bound("direct", "key = 'C#'"), bound("topic", "key = ''"), bound("topic", "key = '*.a.#'"),
		bound("headers", "any = true, match = [{property = 'p', value = '$USD'}, {property = 'p', value = 2}, {property = 'JMSXGroupID'}]"),
		curveServer + rule("users = ['*', '"+awkwardKey+"']"),
		"client.curve_server = '" + awkwardKey + "'",
		"stomp = {bind = 'a:1', plain_users_file = 'users', origins = ['*.a.test', 'https://b.test:8443']}\n" + rule("users = 'ann'"),
		"discovery = {}\n" + rule("peers = 'tcp://a:1'"),
		"queues.orders = {}\n" + rule("destinations = ['queue:order*', 'queue:*', 'queue:elsewhere', 'topic:#']"),
	}
	for _, page := range []string{"configuration", "bridges", "discovery"} {
		manual, err := os.ReadFile("../docs/" + page + ".md")
		require.NoError(t, err)
		_, text, _ := strings.Cut(string(manual), "```toml")
		text, _, _ = strings.Cut(text, "```")
		sound = append(sound, text)
	}
	for _, text := range sound {
		f, err := parse("f", "/srv/$odd", []byte(text), Options{})
		require.NoError(t, err, text)
		assert.Empty(t, f.Warnings(Options{}), text)
	}
}

func TestOptionsCanMakeARuleSound(t *testing.T) {
	f, err := read(rule("users = 'ann', peers = 'tcp://a:1'"))
	require.NoError(t, err)
	assert.Len(t, f.Warnings(Options{}), 2)
	assert.Empty(t, f.Warnings(Options{Node: jms.Config{Peers: []string{"TCP://a:1"}, Server: socket.Config{Authorize: security.AllowAnyKey()}}}))
}

func TestOpenLogsTheWarningsAndGoesOn(t *testing.T) {
	var log strings.Builder
	s := open(t, load(t, "[topics.'news*']"), Options{Node: jms.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}})
	require.NoError(t, s.Close())
	assert.Regexp(t, `level=WARN .*node.toml:1: topics.*matches only itself`, log.String())
}
