package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

const onLoopback = "node.bind = 'tcp://127.0.0.1:*'\n"

// fileKeys returns each key of the sections, and each list or table of names.
func fileKeys() (keys []string) {
	for key, field := range keyFields(reflect.TypeFor[document]()) {
		kind := field.Type
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if kind.Kind() != reflect.Struct {
			keys = append(keys, key)
			continue
		}
		for inner := range keyFields(kind) {
			keys = append(keys, key+"."+inner)
		}
	}
	return keys
}

func TestEveryKeyReloadsOrNeedsARestartAsTheManualSays(t *testing.T) {
	// A row has a section, the keys that reload, and those that need a restart.
	rows := map[string][]string{}
	for line := range strings.Lines(contents(t, "../docs/reloading.md")) {
		if cells := strings.Split(line, "|"); len(cells) == 5 {
			for section := range strings.SplitSeq(cells[1], ",") {
				rows[strings.TrimSuffix(strings.Trim(section, " `[]"), ".NAME")] = cells[2:4]
			}
		}
	}
	keys := fileKeys()
	require.Greater(t, len(keys), 50)
	for _, key := range keys {
		class := classOf(key)
		require.NotZero(t, class, "give %s a class in keyClasses", key)
		section, inner, _ := strings.Cut(key, ".")
		require.Contains(t, rows, section)
		cell := rows[section][0]
		if class == needsRestart {
			cell = rows[section][1]
		}
		refused := section == "server" && (strings.HasPrefix(inner, "curve_server") || inner == "plain_user" || inner == "plain_password_file") ||
			section == "client" && (strings.HasPrefix(inner, "curve_allow") || inner == "plain_users_file" || inner == "origins")
		assert.True(t, refused || strings.Contains(cell, "All") || strings.Contains(cell, "`"+inner+"`"), "docs/reloading.md lacks %s", key)
	}
}

func TestAReloadOfTheSameValuesChangesNothing(t *testing.T) {
	first := files{"users": "ann:a", "node.toml": onLoopback + `server.plain_users_file = "users"
		node.peers = ["inproc://same-1", "inproc://same-2"]
		client = {plain_user = "ann", plain_password_file = "users"}
		access = [{users = ["ann", "bo"], actions = "send"}]
		queues.q = {max_deliveries = 3}
		exchanges.e = {kind = "fanout"}
		bindings = [{queue = "q", exchange = "e"}]`}
	s := openSite(t, first, Options{Stomp: []string{"127.0.0.1:0"}})
	respelt := strings.NewReplacer("\n", " # the same\r\n\r\n", `"ann", "bo"`, `" bo", "ann "`, "inproc://same-1", "INPROC://same-1")
	for _, text := range []string{first["node.toml"], "\ufeff" + respelt.Replace(first["node.toml"])} {
		report := s.change(files{"node.toml": text})
		report.Warnings = nil
		assert.Zero(t, report)
	}
	assert.Contains(t, s.log.String(), "msg=reloaded changed=0")
}

func TestWhatNeedsARestartIsNamedUntilThenAndTheRestApplies(t *testing.T) {
	s := openSite(t, files{"node.toml": onLoopback + "queues.q = {}"}, Options{})
	client := s.client(socket.Config{})
	changed := files{"users": "ann:a", "node.toml": `
		node = {bind = "tcp://127.0.0.1:1", dir = "data", set_user_id = true}
		server.plain_users_file = "users"
		stomp = {bind = "127.0.0.1:0", plain_users_file = "users"}
		metrics.bind = "127.0.0.1:0"
		queues = {q = {}, r = {}}`}
	want := []string{"metrics.bind", "node.bind", "node.dir", "node.set_user_id", "server.plain_users_file", "stomp.bind", "stomp.plain_users_file"}
	report := s.change(changed)
	assert.Equal(t, want, report.NeedsRestart)
	assert.Equal(t, []string{"queue:r: declared"}, report.Changed)
	assert.NoError(t, sendTo(t, client, "r"))
	assert.NoDirExists(t, filepath.Join(s.dir, "data"))

	assert.Equal(t, want, s.change(nil).NeedsRestart)
	report = s.change(files{"node.toml": onLoopback + "queues.q = {}"})
	assert.Equal(t, jms.ReloadResult{Undeclared: []string{"queue:r"}}, report)
	assert.EqualValues(t, 1, messagesIn(s.Node(), "r"))
}

func TestOptionsGoOnOverridingTheFile(t *testing.T) {
	o := Options{Node: jms.Config{Dir: t.TempDir(), Peers: []string{"inproc://overriding"}}, Metrics: "127.0.0.1:0", Queues: []string{"flag"}}
	s := openSite(t, files{"node.toml": "node = {dir = 'one', peers = 'inproc://overriding'}"}, o)
	o.Queues[0] = "later"
	assert.Zero(t, s.change(files{"node.toml": "node.dir = 'two'\nmetrics.bind = '127.0.0.1:9'"}))
	assert.Len(t, s.Node().Stats().Peers, 1)
}

func TestABadFileChangesNothing(t *testing.T) {
	const good = onLoopback + "server.plain_users_file = 'users'\nqueues.q = {}\nexchanges.e = {}\naccess = [{users = 'ann', actions = 'send'}]\n"
	// Each bad file would also revoke ann, her right, and add a peer and a queue.
	next := strings.NewReplacer("'users'", "'others'", "'ann'", "'bo'").Replace(good) + "node.peers = 'inproc://unwanted'\nqueues.new = {}\n"
	const bridge = "[bridges.b]\nurl = 'stomp://127.0.0.1:1'\n"
	s := openSite(t, files{"node.toml": good, "users": "ann:a", "others": "bo:b", "torn": "bo"}, Options{})
	ann := s.client(plain("ann", "a"))
	stop := keepSending(t, ann, "q")
	for text, want := range map[string]string{
		next + "[":          "not valid TOML",
		next + "colour = 1": "unknown key",
		"":                  "is empty",
		strings.Replace(next, "others", "missing", 1):                                                         "server.plain_users_file",
		strings.Replace(next, "others", "torn", 1):                                                            "write user:password",
		strings.Replace(next, "e = {}", "e = {kind = 'topic'}", 1):                                            "skein admin delete exchange:e --peer tcp://127.0.0.1:",
		next + "node.dir = 'data'\nqueues.d = {storage = 'durable'}":                                          "has no directory",
		next + "stomp = {bind = '127.0.0.1:0', plain_users_file = 'torn'}":                                    "stomp.plain_users_file",
		next + bridge + "user = 'u'\npassword_file = 'missing'\nout = [{from = 'queue:q', to = '/queue/q'}]":  "bridges.b.password_file",
		next + "topics.t = {}\n" + bridge + "out = [{from = 'topic:t', subscription = 's', to = '/queue/q'}]": "needs a directory",
	} {
		report, err := s.try(files{"node.toml": text})
		assert.ErrorContains(t, err, want)
		assert.Zero(t, report)
	}
	require.NoError(t, os.Remove(filepath.Join(s.dir, "node.toml")))
	_, err := s.try(nil)
	assert.ErrorIs(t, err, os.ErrNotExist)

	assert.Equal(t, stop(), messagesIn(s.Node(), "q"))
	assert.EqualValues(t, -1, messagesIn(s.Node(), "new"))
	assert.Len(t, s.Node().Stats().Peers, 1)
	assert.Equal(t, 1, s.links())
	assert.Contains(t, s.log.String(), "the reload was refused, and nothing has changed")
	assert.Empty(t, s.change(files{"node.toml": good}).Changed)
}

func TestResourcesAreDeclaredAndNeverDeleted(t *testing.T) {
	s := openSite(t, files{"node.toml": "node.dir = 'data'\nqueues = {old = {}, q = {}}\ntopics.t = {}"}, Options{})
	report := s.change(files{"node.toml": `node.dir = 'data'
		queues.q = {max_deliveries = 3}
		topics.t = {}
		exchanges = {e = {}, f = {kind = "fanout"}, h = {kind = "headers"}}
		subscriptions = [{name = "s", topic = "t"}]
		bindings = [{queue = "q", exchange = "e", key = "k"}, {queue = "q", exchange = "f"}, {queue = "q", topic = "t"}]`})
	assert.Equal(t, []string{
		"exchange:e: declared", "exchange:f: declared", "exchange:h: declared", "subscription:s: declared",
		`the binding of queue:q to exchange:e by "k": declared`, "the binding of queue:q to exchange:f: declared", "the binding of queue:q to topic:t: declared",
	}, report.Changed[:7])
	assert.Regexp(t, `^queue:q: max_deliveries.*10.*3$`, report.Changed[7])
	assert.Equal(t, []string{"queue:old"}, report.Undeclared)

	assert.Equal(t, []string{"queue:old"}, s.change(nil).Undeclared)
	require.NoError(t, s.Node().Delete(jms.Queue("old")))
	assert.Empty(t, s.change(nil).Undeclared)
}

func TestPeersComeAndGo(t *testing.T) {
	home := func(queue string) (*site, string) {
		s := openSite(t, files{"users": "ann:a", "node.toml": onLoopback + "server.plain_users_file = 'users'\nqueues." + queue + " = {}"}, Options{})
		return s, s.Node().Endpoints()[0]
	}
	a, atA := home("a")
	b, atB := home("b")
	peers := func(endpoints ...string) files {
		return files{"node.toml": "client = {plain_user = 'ann', plain_password_file = 'password'}\nnode.peers = ['" + strings.Join(endpoints, "', '") + "']"}
	}
	s := openSite(t, files{"node.toml": "queues.own = {}", "password": "a"}, Options{})
	report := s.change(peers(atA))
	assert.Equal(t, []string{"client.plain_password_file", "client.plain_user", "node.peers: added " + atA}, report.Changed, "a node that dialled nobody may choose a mechanism")
	stop := keepSending(t, s.Node(), "a")

	assert.Equal(t, []string{"node.peers: added " + atB}, s.change(peers(atB, atA)).Changed)
	require.NoError(t, sendTo(t, s.Node(), "b"))
	assert.Equal(t, []string{"node.peers: removed " + atB}, s.change(peers(atA)).Changed)
	eventually(t, func() bool { return len(b.Node().Stats().Peers) == 0 }, "the link ends")

	report = s.change(files{"node.toml": "node.peers = '" + atA + "'"})
	assert.Equal(t, []string{"client.plain_password_file", "client.plain_user"}, report.NeedsRestart)
	assert.Equal(t, stop(), messagesIn(a.Node(), "a"))
	assert.Equal(t, 1, a.links())
}

func TestOnlyTheBridgesThatDifferAreRestarted(t *testing.T) {
	far := openSite(t, files{"node.toml": "stomp.bind = '127.0.0.1:0'\nqueues = {a = {}, b = {}, c = {}}"}, Options{})
	bridge := func(from, to string) string {
		return fmt.Sprintf("[bridges.%s]\nurl = 'stomp://%s'\nout = [{from = 'queue:%[1]s', to = '/queue/%[3]s'}]\n", from, far.Addresses()["stomp"], to)
	}
	const queues = "queues = {x = {}, y = {}}\n"
	s := openSite(t, files{"node.toml": queues + bridge("x", "a")}, Options{Metrics: "127.0.0.1:0"})
	crosses := func(from, to string, total int64) {
		require.NoError(t, sendTo(t, s.Node(), from))
		eventually(t, func() bool { return messagesIn(far.Node(), to) == total && messagesIn(s.Node(), from) == 0 }, from+" to "+to)
	}
	scrape := func() string {
		response, err := http.Get("http://" + s.Addresses()["metrics"] + "/metrics")
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	crosses("x", "a", 1)
	assert.Equal(t, []string{"bridges.y: started"}, s.change(files{"node.toml": queues + bridge("y", "b") + bridge("x", "a")}).Changed)
	crosses("y", "b", 1)
	assert.Equal(t, []string{"bridges.y: restarted"}, s.change(files{"node.toml": queues + bridge("x", "a") + bridge("y", "c")}).Changed)
	crosses("y", "c", 1)
	assert.Contains(t, scrape(), `skein_bridge_up{bridge="y"} 1`)
	assert.Equal(t, []string{"bridges.y: stopped"}, s.change(files{"node.toml": queues + bridge("x", "a")}).Changed)
	assert.NotContains(t, scrape(), `bridge="y"`)
	crosses("x", "a", 2)
	eventually(t, func() bool { return strings.Contains(scrape(), `skein_bridge_sent_total{bridge="x"} 2`) }, "x has kept its counters")
}

func TestABridgeThatAHomeWouldRefuseIsRefused(t *testing.T) {
	home := openSite(t, files{"node.toml": onLoopback + "queues.q = {}\naccess = [{actions = 'send'}]"}, Options{})
	peer := "node.peers = '" + home.Node().Endpoints()[0] + "'\n"
	s := openSite(t, files{"node.toml": peer}, Options{})
	require.NoError(t, sendTo(t, s.Node(), "q"))
	_, err := s.try(files{"node.toml": peer + "queues.new = {}\n[bridges.b]\nurl = 'stomp://127.0.0.1:1'\nout = [{from = 'queue:q', to = '/queue/q'}]"})
	assert.ErrorIs(t, err, jms.ErrDenied)
	assert.ErrorContains(t, err, "bridges.b.out[1]")
	assert.EqualValues(t, -1, messagesIn(s.Node(), "new"))
}

func TestAReloadDoesNotEmptyABridgesSubscription(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	const node = "node.dir = 'data'\ntopics.t = {}\n"
	with := func(selector string) files {
		return files{"node.toml": node + "[bridges.b]\nurl = 'stomp://" + silent.Addr().String() + "'\nout = [{from = 'topic:t', subscription = 's', to = '/topic/t', selector = '" + selector + "'}]"}
	}
	s := openSite(t, with("a IS NULL"), Options{})
	require.NoError(t, s.Node().Send(soon(t), jms.Topic("t"), codec.Text("tea")))
	_, err = s.try(with("b IS NULL"))
	assert.ErrorContains(t, err, "would empty the subscription s")
	assert.Equal(t, []string{"subscription:s of the client id bridge:b"}, s.change(files{"node.toml": node}).Undeclared)
	_, err = s.try(with("b IS NULL"))
	assert.ErrorContains(t, err, "would empty the subscription s", "also one that an earlier bridge has left")
	assert.Equal(t, []string{"bridges.b: started"}, s.change(with("a IS NULL")).Changed)
	assert.EqualValues(t, 1, messagesIn(s.Node(), subscriptionQueue("bridge:b", "s")))
}

func TestANodeReloadsWhileItsOwnConsumersKeepItBusy(t *testing.T) {
	s := openSite(t, files{"node.toml": "topics.t = {}"}, Options{})
	ctx, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	var load sync.WaitGroup
	defer load.Wait()
	for range 8 {
		consumer, err := s.Node().Consume(soon(t), jms.Topic("t"), jms.ConsumerConfig{})
		require.NoError(t, err)
		load.Go(func() {
			for d, err := consumer.Receive(ctx); err == nil; d, err = consumer.Receive(ctx) {
				_ = d.Ack(ctx) // only the load matters
			}
		})
	}
	large := codec.Text(strings.Repeat("x", 2<<20))
	load.Go(func() {
		for ctx.Err() == nil {
			_ = s.Node().Send(ctx, jms.Topic("t"), large)
		}
	})
	for ctx.Err() == nil {
		s.change(nil)
	}
}

func TestAReloadThatIsInterruptedLogsNoError(t *testing.T) {
	s := openSite(t, files{"node.toml": "queues.q = {}"}, Options{})
	ctx, cancel := context.WithCancel(t.Context())
	s.inForce.options.Reread = func(*File) (Options, error) {
		cancel()
		return Options{}, nil
	}
	_, err := s.Reload(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotContains(t, s.log.String(), "level=ERROR")
}

func TestReloadsTakeTurnsAndEndWithTheService(t *testing.T) {
	var running, calls atomic.Int32
	o := Options{Node: jms.Config{Authorize: func(jms.Access) error { return nil }}}
	o.Reread = func(*File) (Options, error) {
		defer running.Add(-1)
		assert.EqualValues(t, 1, running.Add(1))
		calls.Add(1)
		return o, nil
	}
	s := openSite(t, files{"node.toml": onLoopback}, o)
	admin := s.client(socket.Config{}).Admin(s.Node().ID())
	var asking sync.WaitGroup
	for range 8 {
		asking.Go(func() {
			_, err := s.Reload(soon(t))
			_, adminErr := admin.Reload(soon(t))
			assert.NoError(t, errors.Join(err, adminErr))
		})
	}
	asking.Wait()
	assert.EqualValues(t, 16, calls.Load())
	asking.Go(func() {
		var err error
		for err == nil {
			_, err = s.Reload(soon(t))
		}
	})
	require.NoError(t, s.Close())
	asking.Wait()
	_, err := s.Reload(soon(t))
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestEachReplicaReloadsWithOrWithoutALeader(t *testing.T) {
	t.Parallel()
	old, next, own, newOwn, ann := security.GenerateKey(), security.GenerateKey(), security.GenerateKey(), security.GenerateKey(), security.GenerateKey()
	replica := func(name, more string) string {
		return "access = [{actions = ['send', 'administer'" + more + "]}]\nqueues.q = {}\nserver = {curve_secret_file = 'key', curve_allow = 'allowed'}\n" +
			"client = {curve_secret_file = 'own', curve_server_file = 'servers'}\n[node]\ndir = 'data'\nreplica = '" + name + "'\n" + setOf(t)
	}
	var replicas []*site
	join := func(name string) {
		replicas = append(replicas, openSite(t, files{
			"node.toml": replica(name, ", 'consume'"), "key": secretKey(old), "own": secretKey(own), "servers": publicKeys(old), "allowed": publicKeys(own, ann),
		}, Options{}))
	}
	join("a")
	client := replicas[0].client(socket.Config{Security: security.CurveClient{Secret: ann, Servers: []security.PublicKey{old.Public(), next.Public()}}})
	replicas[0].write(files{"node.toml": replica("a", ", 'consume'") + "[queues.early]"})
	report, err := client.Admin(replicas[0].Node().ID()).Reload(soon(t))
	require.NoError(t, err)
	assert.Contains(t, report.Warnings, "the resources will be declared once the replica set has a leader")
	join("b")
	join("c")
	require.NoError(t, sendTo(t, client, "early"))

	// Both of the replicas' keys are rotated, one replica at a time.
	stop := keepSending(t, client, "q")
	for _, step := range []files{
		{"servers": publicKeys(old, next), "allowed": publicKeys(own, newOwn, ann)},
		{"key": secretKey(next), "own": secretKey(newOwn)},
		{"servers": publicKeys(next), "allowed": publicKeys(newOwn, ann)},
	} {
		for _, m := range replicas {
			assert.Empty(t, m.change(step).NeedsRestart)
		}
	}
	assert.Contains(t, replicas[0].log.String(), "no longer trusted")
	for _, m := range replicas {
		require.NoError(t, sendTo(t, m.Node(), "early"))
	}
	stop()

	consumer, err := client.Consume(soon(t), jms.Queue("early"), jms.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, consumer.WaitHomes(soon(t), 1))
	for i, m := range replicas {
		m.change(files{"node.toml": replica("abc"[i:i+1], "")})
	}
	for err == nil {
		_, err = consumer.Receive(soon(t))
	}
	assert.ErrorIs(t, err, jms.ErrDenied, "the set's home has the new rules")
	for _, m := range replicas {
		m.change(files{"allowed": publicKeys(newOwn)})
	}
	awaitRefusal(t, client, "rejected")
}
