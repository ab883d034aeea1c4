package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
)

const (
	threeReplicas = "[node.replicas]\na = 'tcp://127.0.0.1:1'\nb = 'tcp://127.0.0.1:2'\nc = 'tcp://127.0.0.1:3'\n"
	replicaA      = "[node]\ndir = 'data'\nreplica = 'a'\n"
)

func TestAReplicasPlanIsTheSameHoweverItIsTyped(t *testing.T) {
	want := Plan{
		Dir: "d", Bind: []string{"tcp://127.0.0.1:2"}, Replica: "b",
		Replicas: map[string]string{"a": "tcp://127.0.0.1:1", "b": "tcp://127.0.0.1:2", "c": "tcp://127.0.0.1:3"},
	}
	for text, base := range map[string]jms.Config{
		"node.replica = ' B'\n" + strings.NewReplacer("a =", "A =", "tcp:", " TCP:").Replace(threeReplicas): {},
		replicaA + threeReplicas: {Replica: "B "},
		replicaA + strings.ReplaceAll(threeReplicas, "127.0.0.1", "elsewhere"): {
			Replica: "b", Replicas: map[string]string{"A": "TCP://127.0.0.1:1", "b": "tcp://127.0.0.1:2 ", "c": "tcp://127.0.0.1:3"},
		},
	} {
		f, err := read(text)
		require.NoError(t, err, text)
		base.Dir = "d"
		assert.Equal(t, want, f.Plan(Options{Node: base}), text)
		assert.NoError(t, f.Check(Options{Node: base}), text)
		assert.Empty(t, f.Warnings(Options{Node: base}), text)
	}
}

func TestASummaryListsTheReplicas(t *testing.T) {
	f, err := read("node.replica = 'A'\n" + threeReplicas)
	require.NoError(t, err)
	assert.Contains(t, f.Summary(), "node: replica=\"a\"\nnode.replicas.a: \"tcp://127.0.0.1:1\"\nnode.replicas.b: ")
}

func TestAMistakeInASetHasItsLine(t *testing.T) {
	const valid = replicaA + threeReplicas
	with := func(old, replacement string) string { return strings.Replace(valid, old, replacement, 1) }
	for text, want := range map[string]string{
		with("'a'", "'a b'"):      `:3: node.replica: "a b" is not a replica's name`,
		with("'a'", "'d'"):        `:3: node.replica: .*"d", is not among the replicas: those are a, b, c`,
		with("replica = 'a'", ""): `:4: node.replicas: say which of a, b, c this node is`,
		with("dir = 'data'", ""):  `:4: node.replicas: .*needs a directory`,
		with("c =", "'ç' ="):      `:7: node.replicas."ç": .*not a replica's name`,
		with("c =", "B ="):        `:7: node.replicas.B: line 6 has the same name`,
		with("c =", "# c ="):      `:4: node.replicas: .*3 to 7 replicas, not 2`,
		with("c = 'tcp://127.0.0.1:3", "C = 'TCP://127.0.0.1:2"): `:7: node.replicas.C: the replicas b and c are both at`,
		with("127.0.0.1:3", "*:3"):                               `:7: node.replicas.c: .*bind`,
		with("127.0.0.1:3", "0.0.0.0:3"):                         `:7: node.replicas.c: 0.0.0.0 is only for bind`,
		with("127.0.0.1:3", "127.0.0.1:*"):                       `:7: node.replicas.c: .*port`,
		with("b = 'tcp", "b = 'tpc"):                             `:6: node.replicas.b: unknown scheme "tpc"`,
		with("'tcp://127.0.0.1:2'", "''"):                        `:6: node.replicas.b: cannot be empty`,
		replicaA:                                                 `:3: node.replica: .*give \[node.replicas\]`,
		replicaA + "[node.replicas]":                             `:4: node.replicas: .*not 0`,
		replicaA + "replicas = ['a=tcp://h:1']":                  `:4: node.replicas: write a table`,
		threeReplicas + "replica = 'a'":                          `:5: node.replicas.replica: no scheme`,

		valid + "[server]\nplain_users_file = 'u'": `:8: server: .*need the client's side too`,
		valid + "[client]\n" + login:               `:8: client: .*need the server's side too`,
		strings.ReplaceAll(valid, "tcp:", "tls:") + "[server]\ntls_cert = 'c'\ntls_key = 'k'\ntls_ca = 'ca'": `:11: server.tls_ca: .*need a client certificate`,
	} {
		f, err := read(text)
		if err == nil {
			err = f.Check(Options{})
		}
		assert.Regexp(t, "^f"+want+"[^\n]*$", err, text)
	}
}

func TestAWeakReplicaSetGetsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		replicaA + threeReplicas + "d = 'tcp://127.0.0.1:4'":                              `:4: node.replicas: a replica set of 4 .*: run 3 or 5`,
		replicaA + strings.Replace(threeReplicas, "127.0.0.1:3", "192.0.2.1:3", 1):        `:5: node.replicas.a: replica a has a loopback address, which c cannot reach`,
		replicaA + "bind = 'tcp://127.0.0.1:2'\n" + threeReplicas:                         `:6: node.replicas.a: .*does not listen on that port`,
		replicaA + strings.Replace(threeReplicas, "tcp://127.0.0.1:3", "ipc://$RUN/c", 1): `:7: node.replicas.c: "\$RUN"`,
	} {
		f, err := read(text)
		require.NoError(t, err, text)
		warnings := f.Warnings(Options{})
		require.Len(t, warnings, 1, text)
		assert.Regexp(t, want, warnings[0])
	}
}

func TestAReplicaRefusesToDialWithAnotherServerKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(path, []byte(security.GenerateKey().Z85()), 0o600))
	text := fmt.Sprintf("[server]\ncurve_secret_file = '%s'\ncurve_allow_any = true\n[client]\ncurve_server = '%s'", path, security.GenerateKey().Public())
	_, err := load(t, replicaA+threeReplicas+text).Open(Options{})
	assert.ErrorContains(t, err, ":12: client.curve_server: this replica trusts one server key, which is not its own")
}

// setOf returns the table of a set whose endpoints belong to this test.
func setOf(t *testing.T) string {
	return strings.ReplaceAll(threeReplicas, "tcp://127.0.0.1:", "inproc://"+t.Name())
}

func TestAReplicaOpensAndClosesWithNoLeader(t *testing.T) {
	extra := "inproc://extra-" + t.Name()
	s := open(t, load(t, replicaA+"bind = ['"+extra+"1', '"+extra+"2']\n"+setOf(t)), Options{Queues: []string{"q"}})
	assert.Equal(t, []string{extra + "1", extra + "2"}, s.Node().Endpoints(), "and not its endpoint in the set")
	assert.Empty(t, s.Node().Stats().ReplicaSet.Leader)
}

func TestAReplicaDoesNotStartWithAQueueThatNoSetCouldHave(t *testing.T) {
	_, err := load(t, replicaA+setOf(t)).Open(Options{Queues: []string{"a\x00"}})
	assert.ErrorIs(t, err, jms.ErrInvalid)
}

func TestReplicasDeclareOnceTheSetFormsAndSurviveAConflict(t *testing.T) {
	t.Parallel()
	set := setOf(t) + "[server]\nplain_users_file = 'users.txt'\n[client]\n" + login
	var log testenv.Transcript
	dirs := map[string]string{"a": t.TempDir(), "b": t.TempDir(), "c": t.TempDir()}
	start := func(replica, resources string) *Service {
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
		return open(t, load(t, set+resources), Options{Node: jms.Config{Dir: dirs[replica], Replica: replica, Logger: logger}})
	}
	first, second := start("a", "[queues.q]"), start("b", "")
	start("c", "")
	require.NoError(t, second.Node().Send(t.Context(), jms.Queue("q"), codec.Text("tea")))
	require.NoError(t, second.Node().DeclareExchange("e", jms.ExchangeConfig{}))
	require.NoError(t, first.Close())

	first = start("a", "[exchanges.e]\nkind = 'topic'")
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "refused this replica's resources") }, time.Minute, time.Millisecond)
	assert.Regexp(t, `exchanges.e: exchange:e is stored with .*: skein admin delete exchange:e --peer inproc://\w+1"`, log.String())
	assert.NoError(t, first.Node().Send(t.Context(), jms.Queue("q"), codec.Text("more tea")))
	assert.NoError(t, first.Err())
}
