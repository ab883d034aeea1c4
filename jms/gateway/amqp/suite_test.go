package amqp_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

const suiteModule = "github.com/rabbitmq/amqp091-go"

var (
	suiteTest    = regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`)
	suiteVerdict = regexp.MustCompile(`(?m)^--- (PASS|FAIL|SKIP): (\w+)`)
)

func TestTheIntegrationSuiteOfAmqp091GoPasses(t *testing.T) {
	testenv.OnlyInCI(t, "compiles and runs another module's tests")
	t.Parallel()
	program, names := buildSuite(t)
	verdicts := map[string]string{}
	// Many of its tests allow the server only 200 ms, which a busy machine can take from any
	// server. So a test that fails has two more tries, each with a new node.
	for try := 0; try < 3 && len(names) > 0; try++ {
		cmd := clientCommand(t, program, "-test.v", "-test.timeout=2m", "-test.run", "^("+strings.Join(names, "|")+")$")
		// Every one of these tests dials AMQP_URL. One would run a rabbitmqctl that the environment named.
		cmd.Env = []string{"AMQP_URL=" + serveClients(t) + "/"}
		out, err := cmd.Output()
		for _, match := range suiteVerdict.FindAllStringSubmatch(string(out), -1) {
			verdicts[match[2]] = match[1]
		}
		names = slices.DeleteFunc(names, func(name string) bool { return verdicts[name] == "PASS" || verdicts[name] == "SKIP" })
		if len(names) > 0 {
			t.Logf("%s did not pass:\n%s", names, out)
		} else {
			require.NoError(t, err, "the suite has failed outside its tests:\n%s", out)
		}
	}

	counts := map[string]int{}
	for _, verdict := range verdicts {
		counts[verdict]++
	}
	assert.Empty(t, names)
	assert.Equal(t, map[string]int{"PASS": 76, "SKIP": 1}, counts, "as with RabbitMQ")
	assert.Equal(t, "SKIP", verdicts["TestConnection_Close_WhenMemoryAlarmIsActive"], "it needs rabbitmqctl")
}

// buildSuite returns the library's test program, and those of its tests that need only a server.
// The library and all that its tests import are among this module's requirements.
func buildSuite(t *testing.T) (program string, names []string) {
	goTool, program := testenv.Program(t, "go"), filepath.Join(t.TempDir(), "suite.test")
	clientOutput(t, clientCommand(t, goTool, "test", "-c", "-tags", "integration", "-o", program, suiteModule))
	module := clientOutput(t, clientCommand(t, goTool, "list", "-m", "-f", "{{.Version}}\n{{.Dir}}", suiteModule))
	require.Equal(t, "v1.17.0", module[0], "before running another version's tests, read what they dial")
	for _, file := range []string{"integration_test.go", "connection_test.go"} {
		source, err := os.ReadFile(filepath.Join(module[1], file))
		require.NoError(t, err)
		for _, match := range suiteTest.FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return program, names
}
