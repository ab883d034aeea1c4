package examples

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// outputs has the examples that need only Go, and log nothing.
var outputs = map[string]string{
	"curve": "friend: the key is under the mat\nstranger: rejected\n",
	"feed": "live: map[metal.gold:220000 metal.tin:90]\nstale: the connection to the publisher ended: the peer closed the connection: EOF\n" +
		"stale: the publisher has restarted\nlive: map[metal.gold:221000]\n",
	"orders": "shop: sent 8 orders, of which 0 were repeats\nshop: sent 15 orders, of which 8 were repeats\n" +
		"worker: order-1 failed, so ada's later orders wait for its retry\n" +
		"ada paid order-1 order-6 order-11\nalan paid order-2 order-7 order-12\nedsger paid order-3 order-8 order-13\n" +
		"grace paid order-4 order-9 order-14\nken paid order-5 order-10 order-15\n",
	"outbox":       "shop: posted 3 orders with the worker down, and stopped\nworker: tea\nworker: stopped\nworker: toast\nworker: jam\n",
	"pipeline":     "ALPACA COTTON FLAX MOHAIR SILK WOOL\n",
	"portfile":     "hello from the first server\nhello from the second server\n",
	"pricefeed":    "gold 230000\nplatinum 100000\nsilver 12600\nstale quotes skipped: 29997\n",
	"pubsub":       "prices.eu.gold 2210.50\nprices.eu.silver 26.35\n",
	"replicas":     "sent 100 orders\nkilled the leader\nsent 100 more\nreceived all 200 orders, once each and in order\n",
	"reqrep":       "hello -> HELLO\nworld -> WORLD\n",
	"routerdealer": "tea for ada\ntoast for ada\ncoffee for grace\n",
	"rpccodecs":    "json: 2 teas cost 500 cents\nprotobuf: tea brews for 3m0s\n",
}

// testedApart has the other examples. Each has a subtest below, or a test file of its own.
var testedApart = []string{"jupyter", "python", "rpc", "rpcpython"}

func TestEveryExampleRuns(t *testing.T) {
	bin := testenv.Build(t, testenv.Root(), "./examples/...")
	programs, err := os.ReadDir(bin)
	require.NoError(t, err)
	tested := slices.AppendSeq(slices.Clone(testedApart), maps.Keys(outputs))
	for _, program := range programs {
		assert.Contains(t, tested, strings.TrimSuffix(program.Name(), ".exe"), "every example needs a test")
	}

	for name, want := range outputs {
		t.Run(name, func(t *testing.T) {
			stdout, stderr := place{}.run(t, filepath.Join(bin, name))
			assert.Equal(t, want, stdout)
			assert.Empty(t, stderr)
		})
	}

	t.Run("rpc", func(t *testing.T) {
		stdout, stderr := place{}.run(t, filepath.Join(bin, "rpc"))
		assert.Equal(t, "2 teas: 500 cents\n50 teas: failed_precondition, with 10 left\none server has shut down\n"+
			"the order is packed\nthe order is shipped\nthe order is delivered\n", stdout)
		calls := regexp.MustCompile(`(?m)^time=\S+ level=INFO msg="call ended" method=(\S+) code=(\S+) .*`).ReplaceAllString(stderr, "$1 $2")
		assert.Equal(t, "shop.Place ok\nshop.Place failed_precondition\nshop.Track ok\n", calls)
	})

	t.Run("python", func(t *testing.T) {
		stdout, stderr := place{}.run(t, filepath.Join(bin, "python"), "-python", testenv.Python(t, "zmq", "msgpack"))
		assert.Equal(t, "750 cents in EUR\nerror: we have no soup\n", stdout)
		assert.Empty(t, stderr)
	})

	t.Run("jupyter", func(t *testing.T) {
		python := testenv.Python(t, "jupyter_client")
		client, err := filepath.Abs("jupyter/testdata/client.py")
		require.NoError(t, err)
		data := t.TempDir()
		home := place{dir: data, env: []string{"JUPYTER_DATA_DIR=" + data}}
		home.run(t, filepath.Join(bin, "jupyter"), "-install", data)
		for _, transport := range []string{"tcp", "ipc"} {
			stdout, stderr := home.run(t, python, client, transport)
			assert.Equal(t, "skein-echo\nok 1 'hello'\nok 2 'caf\\xe9\\n'\nping\nshutdown_reply\nexit 0\n", stdout)
			assert.Contains(t, stderr, "wrong signature")
		}
	})
}

// A place is a folder to run programs in, with additions to the environment.
type place struct {
	dir string
	env []string
}

// run fails the test unless the program succeeds.
func (p place) run(t *testing.T, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var out, errOut strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.dir, &out, &errOut, 5*time.Second
	cmd.Env = append(cmd.Environ(), p.env...)
	require.NoError(t, cmd.Run(), "%s\n%s%s", cmd, &out, &errOut)
	return out.String(), errOut.String()
}
