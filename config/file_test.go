package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestTheManualsExampleDeclaresItsResources(t *testing.T) {
	f, err := read(example(t))
	require.NoError(t, err)
	require.NoError(t, f.Check(Options{}), "no key file exists")
	assert.Equal(t, jms.Resources{
		Queues: map[string]jms.QueueConfig{
			"orders":      {MaxBytes: 256 << 20, MaxDeliveries: 5, AckTimeout: 2 * time.Minute, DedupWindow: 10 * time.Minute, Ordered: true},
			"orders.café": {Storage: jms.Transient}, "ticker": {},
		},
		Topics:        map[string]jms.QueueConfig{"prices.#": {DropWhenFull: true}},
		Subscriptions: []jms.Subscription{{Name: "audit", Topic: "prices.*.oil", Selector: "price > 70"}},
		Exchanges:     map[string]jms.ExchangeConfig{"sorting": {Kind: jms.HeadersExchange}},
		Bindings: []jms.Binding{
			{Exchange: "sorting", Queue: "orders.café", Match: []jms.Condition{
				{Property: "shop", Value: codec.StringValue("café")}, {Property: "cups", Type: codec.TypeInt}, {Property: "table"},
			}},
			{Topic: "prices.eu.*", Queue: "ticker"},
		},
	}, f.Resources())
}

func TestEveryKeyOfAQueueReachesItsConfig(t *testing.T) {
	f := load(t, `queues.q = {storage="durable", exclusive=true, auto_delete=true, max_messages=1_000, max_bytes=7, drop_when_full=true,
		ack_timeout="None", max_deliveries="none", retry_delay="1m 30 s", retry_backoff=1.5, max_retry_delay="1h", dead_letters="d", keep_expired=true}`)
	assert.Equal(t, jms.QueueConfig{
		Storage: jms.Durable, Exclusive: true, AutoDelete: true, MaxMessages: 1000, MaxBytes: 7, DropWhenFull: true, AckTimeout: -1,
		MaxDeliveries: -1, RetryDelay: 90 * time.Second, RetryBackoff: 1.5, MaxRetryDelay: time.Hour, DeadLetters: "d", KeepExpired: true,
	}, f.Resources().Queues["q"])
}

func TestLimitsAndRoutingReachTheirConfigs(t *testing.T) {
	r := load(t, `queues.q = {max_length=1_000, max_length_bytes="1 KiB", overflow=" Reject_New", max_age="1d", max_priority=255,
			delete_unused_after="30m", single_active=true, dead_letter_exchange="exchange:retry", dead_letter_key=" again "}
		queues.zero = {max_length=0, max_length_bytes="0KiB", max_age=0, max_priority=0, drop_dead_letters=true}
		queues.none = {max_length="None", max_length_bytes=-1, max_age="none", delete_unused_after="none"}
		exchanges = {retry.internal=true, front={}}
		exchange_bindings = [{exchange="front", to_exchange="exchange:retry", key=" k "}]
		bindings = [{exchange="retry", queue="q", key=" e\u0301 ", exact_key=true}]`).Resources()
	assert.Equal(t, map[string]jms.QueueConfig{
		"q": {
			MaxLength: 1000, MaxLengthBytes: 1024, Overflow: jms.RejectNew, MaxAge: 24 * time.Hour, MaxPriority: 255,
			DeleteUnusedAfter: 30 * time.Minute, SingleActive: true, DeadLetterExchange: "retry", DeadLetterKey: "again",
		},
		"zero": {MaxLength: -1, MaxLengthBytes: -1, MaxAge: -1, MaxPriority: -1, DropDeadLetters: true},
		"none": {},
	}, r.Queues)
	assert.True(t, r.Exchanges["retry"].Internal)
	assert.Equal(t, []jms.Binding{{Exchange: "retry", Queue: "q", Key: " e\u0301 ", ExactKey: true}, {Exchange: "front", ToExchange: "retry", Key: "k"}}, r.Bindings)
}

func TestASocketHasItsOverflowAndMayAdmitAnyKey(t *testing.T) {
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(key, []byte(security.GenerateKey().Z85()), 0o600))
	s, err := load(t, "sockets.s = {bind='inproc://a', overflow='Keep_Latest', security={curve_allow_any=true, curve_secret_file='"+key+"'}}").Socket("s")
	require.NoError(t, err)
	assert.Equal(t, socket.KeepLatest, s.Config.Overflow)
	_, err = s.Config.Authorize(t.Context(), security.Client{Mechanism: "CURVE", Key: security.GenerateKey().Public()})
	assert.NoError(t, err)
}

func TestTheManualNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	for _, fact := range promise.Keys[document]("", "toml") {
		path, _, _ := strings.Cut(fact, ":")
		key := path[strings.LastIndex(path, ".")+1:]
		assert.True(t, strings.Contains(string(manual), "`"+key+"`") || strings.Contains(string(manual), "["+key), path)
	}
}

func TestTheFileKeepsItsPromises(t *testing.T) {
	facts := promise.Keys[document]("", "toml")
	for _, fact := range facts {
		// One value stands for a list of one, so a key that has become a list takes what it did.
		if key, isList := strings.CutSuffix(fact, ".curve_server: []string"); isList {
			facts = append(facts, key+".curve_server: string")
		}
	}
	promise.Keep(t, "file", facts)
}

func TestOrdinaryVariantsGiveTheSameResult(t *testing.T) {
	text := example(t)
	want, err := read(text)
	require.NoError(t, err)
	for variant, text := range map[string]string{
		"CRLF":       strings.ReplaceAll(text, "\n", "\r\n"),
		"BOM":        "\ufeff" + text,
		"decomposed": norm.NFD.String(text),
		"spacing":    strings.NewReplacer("\n", " \n\n\t", `"ticker"`, `" ticker "`, "queue:", " queue : ", "MiB", " MiB").Replace(text),
		"case": strings.NewReplacer("tcp:", "TCP:", "headers", "Headers", "transient", "TRANSIENT", `"send"`, `"Send"`,
			"queue:", "Queue:", `"int"`, `"INT"`, "MiB", "mib", "2m", "2M").Replace(text),
	} {
		got, err := read(text)
		require.NoError(t, err, variant)
		assert.Equal(t, want.Summary(), got.Summary(), variant)
		assert.Equal(t, want.Resources(), got.Resources(), variant)
	}
}

func TestAMistakeHasItsLineAndKey(t *testing.T) {
	const binding = "[[bindings]]\nqueue='q'\n"
	for text, want := range map[string]string{
		"[node]\ndir = data":     "f:2: dir: not valid TOML",
		"[node]\rdir = 'a'\r":    "f:1: not valid TOML: a line ends with CR alone",
		"[node]\ndir =\u00a0'a'": "f:2: dir: not valid TOML: U+00A0 is a special space",
		"[node]\ndir = “a”":      "f:2: dir: not valid TOML: “ is a typographic quote",
		"sockets.s = {bind = 'inproc://a', heartbeat_interval = '1us'}": "f:1: sockets.s.heartbeat_interval: write a duration of at least 1ms",
		"[queues.q]\n[queues.q]":                               "f:2: not valid TOML",
		"\xff\xfe[\x00":                                        "f:1: a zero byte",
		"\n[queue.q]":                                          `f:2: queue: unknown key: did you mean "queues"?`,
		"[queues.q]\nMax-Bytes = 1":                            `f:2: queues.q.Max-Bytes: unknown key: did you mean "max_bytes"?`,
		"[queues.orders.eu]":                                   "f:1: queues.orders.eu: unknown key: a name with a dot needs quotes",
		"[bindings]":                                           "f:1: bindings: write a list of tables",
		"[[node]]":                                             "f:1: node: write a table",
		"node.insecure = 'yes'":                                "f:1: node.insecure: write true or false",
		"node.dir = ' '":                                       "f:1: node.dir: cannot be empty",
		"node.peers = [\n'tcp://a:1',\n'tcp://b']":             "f:3: node.peers[2]: no port",
		"node.peers = ['tcp://a:1',\n'TCP://a:1']":             "f:2: node.peers[2]: tcp://a:1 is listed twice",
		"[exchanges.e]\nkind = 'fan'":                          `f:2: exchanges.e.kind: "fan" is not one of direct,`,
		"[exchanges.e]\nalternate = 'e'":                       "f:2: exchanges.e.alternate: exchange:e: it cannot",
		"[queues.q]\nmax_messages = -1":                        "f:2: queues.q.max_messages: write a whole number above zero",
		"[queues.q]\nmax_bytes = '9999999TiB'":                 "f:2: queues.q.max_bytes: write a whole size",
		"[queues.q]\nmax_length = 'many'":                      "f:2: queues.q.max_length: write a whole number, or",
		"[queues.q]\nmax_age = 30":                             "f:2: queues.q.max_age: write a duration",
		"[queues.q]\nmax_priority = 256":                       "f:2: queues.q.max_priority: write a whole number from 0 to 255",
		"[queues.q]\noverflow = 'drop-head'":                   "is not one of drop-oldest, reject-new,",
		"[queues.q]\ndead_letter_key = 'k'":                    "f:2: queues.q.dead_letter_key: queue:q: a dead-letter key needs",
		"[queues.q]\ndead_letters='d'\ndrop_dead_letters=true": "f:3: queues.q.drop_dead_letters: ",
		"[topics.t]\ndelete_unused_after = '1h'":               "f:2: topics.t.delete_unused_after: ",
		"[[exchange_bindings]]\nexchange='e'":                  "f:1: exchange_bindings[1]: needs the key to_exchange",
		"exchanges.e.kind='fanout'\n[[exchange_bindings]]\nexchange='e'\nto_exchange='f'\nkey='k'": "f:5: exchange_bindings[1].key: is for a direct",
		"[queues.q]\nack_timeout = 30":                                                "f:2: queues.q.ack_timeout: write a duration",
		"[queues.q]\nack_timeout = '1 5s'":                                            "f:2: queues.q.ack_timeout: write a duration",
		"[queues.q]\nretry_delay='2s'\nmax_retry_delay='1s'":                          "f:3: queues.q.max_retry_delay: ",
		"[topics.'a.#']\nexclusive = true":                                            `f:2: topics."a.#".exclusive: `,
		"[queues.q]\n[queues.' q']":                                                   `f:2: queues." q": line 1 has the same name`,
		"[queues.'é']\n[queues.\"e\\u0301\"]":                                         "line 1 has the same name",
		"[queues.'queue:q']":                                                          `write the bare name "q"`,
		"[[subscriptions]]\nname='s'\ntopic='t'\nselector='n>'":                       "f:4: subscriptions[1].selector: ",
		"[[subscriptions]]\nname='s'":                                                 "f:1: subscriptions[1]: needs the key topic",
		binding + "topic='t'\n" + binding:                                             "f:4: bindings[2]: the binding of queue:q",
		binding + "exchange='e'\nkey='k'\n[exchanges.e]\nkind='fanout'":               "f:4: bindings[1].key: is for a direct",
		binding + "exchange='e'\n[[bindings.match]]\nproperty='p'\nvalue=[1]":         "f:6: bindings[1].match[1].value: write a string",
		binding + "exchange='e'\nmatch=[\n{property='p'},\n{value=1}]":                "f:6: bindings[1].match[2]: needs the key property",
		"[server]\ncurve_secret_file='k'":                                             "f:2: server.curve_secret_file: a server needs curve_allow",
		"[server]\ncurve_allow_any=true":                                              "f:2: server.curve_allow_any: needs curve_secret_file",
		"[sockets.s]\nconnect='inproc://a'\nsecurity.curve_secret_file='k'":           "f:3: sockets.s.security.curve_secret_file: a server needs curve_allow",
		"[sockets.s]\nconnect='inproc://a'\noverflow='latest'":                        "f:3: sockets.s.overflow: \"latest\" is not one of",
		"[server]\ncurve_secret_file='k'\ncurve_allow=[]":                             "f:3: server.curve_allow: cannot be empty",
		"[server]\nplain_user='a'\nplain_password_file='p'":                           "f:2: server.plain_user: is for dialling",
		"[client]\ntls_cert='c'":                                                      "f:2: client.tls_cert: needs tls_key",
		"[[access]]\nusers=[]\nactions='*'":                                           "f:2: access[1].users: cannot be empty",
		"[[access]]\nactions='read'":                                                  "f:2: access[1].actions: ",
		"names.n = 'orders'":                                                          "f:1: names.n: destination",
		"[sockets.s]\nconnect='tcp://a:1'\n[sockets.s.security]\ntls_ca = 'ca.pem'":   "f:4: sockets.s.security.tls_ca: needs a tls://",
		"[discovery]\nseeds = ['a:1',\n'*:7946']":                                     `f:3: discovery.seeds[2]: "*:7946" has a wildcard`,
		"[discovery]\nadvertise = '0.0.0.0:7946'":                                     "f:2: discovery.advertise: ",
		"[discovery]\nseeds = 'tcp://a:1'":                                            "f:2: discovery.seeds: ",
		`node.dir = "C:\temp\new"`:                                                    "between single quotes",
		"node.dir = '~/data'":                                                         "f:1: node.dir: only a shell expands ~",
		"[discovery]\npace = '1ms'":                                                   "f:2: discovery.pace: ",
		"[topics.'prices.>']":                                                         `write "prices.#"`,
		"[queues.'/Queue/a']":                                                         `write the bare name "a"`,
		"[stomp]\nbind = '61613'":                                                     "f:2: stomp.bind",
		"[stomp]\nbind = 'a:1'\nmax_frame_size = '1GiB'":                              "f:3: stomp.max_frame_size: ",
		"[bridges.b]\nurl = 'http://a'":                                               "f:2: bridges.b.url: start it with",
		"[bridges.b]\nurl = 'amqp://a'":                                               "f:1: bridges.b: a bridge needs a route",
		"[bridges.b]\nurl = 'amqp://a'\n[[bridges.b.in]]\nfrom = 'q'\nto = 'queue:q'": "f:4: bridges.b.in[1].from: ",
		"[metrics]\nbind = '9400'":                                                    "f:2: metrics.bind: ",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestMistakesComeTogetherInOrderUpToALimit(t *testing.T) {
	_, err := read("zzz = 1\n" + strings.Repeat("[[bindings]]\n", 30))
	var first *Error
	require.ErrorAs(t, err, &first)
	assert.Equal(t, Error{File: "f", Line: 1, Key: "zzz", Err: first.Err}, *first)
	assert.Regexp(t, `\nf:20: bindings\[19\].*\nand 11 more$`, err.Error())
}

func TestWhatOnlyANodeCanCheckFailsWhenOpening(t *testing.T) {
	for text, want := range map[string]string{
		"queues.orders={}\ntopics.t={}\n[[bindings]]\ntopic='t'\nqueue='oders'":                                   `f:5: bindings[1].queue: "oders" is not declared: did you mean "orders"?`,
		"[[bindings]]\nqueue='q'\nexchange='e'":                                                                   "f:3: bindings[1].exchange: ",
		"[[subscriptions]]\nname='s'\ntopic='t'":                                                                  "f:3: subscriptions[1].topic: ",
		"exchanges.retry={}\ntopics.t.dead_letter_exchange='retyr'":                                               `f:2: topics.t.dead_letter_exchange: "retyr" is not declared: did you mean "retry"?`,
		"queues.q={dead_letter_exchange='amq.default', dead_letter_key='d'}":                                      "f:1: queues.q.dead_letter_key: ",
		"exchanges.e={}\n[[exchange_bindings]]\nexchange='e'\nto_exchange='f'":                                    "f:4: exchange_bindings[1].to_exchange: ",
		"exchanges.e.internal=true\nbridges.b={url='amqp://127.0.0.1:1', in=[{from='queue:q', to='exchange:e'}]}": `f:2: bridges.b.in[1].to: "e" is internal`,
		"exchanges.e.alternate='f'":                                                                               "f:1: exchanges.e.alternate: ",
		"queues.q.storage='durable'":                                                                              "f:1: queues.q.storage: durable needs a directory",
		"[server]\nplain_users_file='skein-absent'":                                                               "f:2: server.plain_users_file: open ",
		"[server]\ntls_ca='ca.pem'":                                                                               "f:2: server.tls_ca: needs a tls://",
	} {
		f, err := read(text)
		require.NoError(t, err, text)
		_, err = f.Open(Options{})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAFileOverTheLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("\n", maxFile+1)), 0o600))
	_, err := Load(path)
	assert.ErrorContains(t, err, "1 MiB")
}

func FuzzLoad(f *testing.F) {
	f.Add(example(f))
	f.Add("[[bindings]]\nqueue='q'\n[[bindings.match]]\nvalue=[[1],{a.b=2}]\n[queues]\n''={}")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := read(text)
		if err != nil {
			var mistake *Error
			require.ErrorAs(t, err, &mistake)
			assert.Positive(t, mistake.Line)
			assert.LessOrEqual(t, mistake.Line, 1+strings.Count(text, "\n"))
			return
		}
		resources := file.Resources()
		require.NoError(t, resources.Check())
		assert.NotContains(t, file.Summary(), "\x1b")
		for _, warning := range file.Warnings(Options{}) {
			assert.NotContains(t, warning.Error(), "\x1b")
		}
		if err := file.Check(Options{}); err != nil {
			assert.ErrorAs(t, err, new(*Error))
		}
	})
}
