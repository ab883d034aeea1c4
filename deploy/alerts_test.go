package deploy

import (
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestPromtoolPassesTheRulesAndTheirTests(t *testing.T) {
	t.Parallel()
	promtool := testenv.Program(t, "promtool")
	read(t, "alerts.yml") // so that Go's test cache sees the files that promtool reads
	read(t, "alerts_test.yml")
	run(t, promtool, "check", "rules", "--lint-fatal", "alerts.yml")
	run(t, promtool, "test", "rules", "alerts_test.yml")
}

func TestPromtoolPassesTheManualsFileAndANodesMetrics(t *testing.T) {
	t.Parallel()
	promtool, dir := testenv.Program(t, "promtool"), t.TempDir()
	write(t, filepath.Join(dir, "alerts.yml"), read(t, "alerts.yml"))
	write(t, filepath.Join(dir, "prometheus.yml"), matches("(?s)```yaml\n(.*?)```", read(t, manual))[0])
	run(t, promtool, "check", "config", filepath.Join(dir, "prometheus.yml"))

	check := exec.CommandContext(t.Context(), promtool, "check", "metrics")
	check.Stdin = strings.NewReader(scrapeAReplicaWithEveryPart(t))
	out, err := check.CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestEveryAlertHasATestAndALineInTheManual(t *testing.T) {
	alerts := matches(`alert: (\w+)`, read(t, "alerts.yml"))
	require.NotEmpty(t, alerts)
	assert.Equal(t, alerts, matches(`alertname="(\w+)"`, read(t, "alerts_test.yml")))
	assert.Equal(t, alerts, matches("(?m)^\\| \\**`(Skein\\w+)`", read(t, manual)))
}

// prometheusLabels are those that Prometheus adds to each series that it scrapes.
var prometheusLabels = []string{"instance", "job"}

// A selector is a metric's name, with any matchers between braces after it.
var selector = regexp.MustCompile(`\b((?:skein|process|go)_\w+)(?:\{(.*?)\})?`)

func TestTheRulesUseOnlyMetricsAndLabelsThatANodeHas(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the process's metrics differ between systems")
	}
	exposed := map[string][]string{} // the labels of each series, by metric
	for _, series := range regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? `).FindAllStringSubmatch(scrapeAReplicaWithEveryPart(t), -1) {
		exposed[series[1]] = append(exposed[series[1]], series[2])
	}
	labelsOf := func(metric string) []string {
		require.Contains(t, slices.Collect(maps.Keys(exposed)), metric)
		return matches(`(\w+)="`, exposed[metric][0])
	}

	for _, rule := range strings.Split(read(t, "alerts.yml"), "- alert: ")[1:] {
		name, known := strings.Fields(rule)[0], slices.Clone(prometheusLabels)
		for _, use := range selector.FindAllStringSubmatch(rule, -1) {
			metric, matchers := use[1], use[2]
			known = append(known, labelsOf(metric)...)
			assert.Subset(t, append(labelsOf(metric), prometheusLabels...), matches(`(\w+)[=!]~?=?"`, matchers), name)
			for _, exact := range matches(`(\w+!?="[^"]*")`, matchers) {
				if exact != `job="skein"` {
					assert.Contains(t, strings.Join(exposed[metric], " "), strings.Replace(exact, "!=", "=", 1), name)
				}
			}
		}
		assert.Subset(t, known, matches(`\$labels\.(\w+)`, rule), name)
		for _, list := range matches(`(?:by|without|on|ignoring) \((.*?)\)`, rule) {
			assert.Subset(t, known, matches(`(\w+)`, list), name)
		}
	}

	// A test of a rule shows nothing unless its series are like the real ones.
	for _, series := range selector.FindAllStringSubmatch(read(t, "alerts_test.yml"), -1) {
		labels := slices.DeleteFunc(matches(`(\w+)="`, series[2]), func(label string) bool { return slices.Contains(prometheusLabels, label) })
		assert.ElementsMatch(t, labelsOf(series[1]), labels, series[0])
	}
}

// scrapeAReplicaWithEveryPart returns the metrics of a replica that gossips, and has
// a bridge and an AMQP listener.
func scrapeAReplicaWithEveryPart(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "node.toml")
	write(t, path, fmt.Sprintf(`
		node = {dir = "data", replica = "a", replicas = {a = "inproc://%[1]s/a", b = "inproc://%[1]s/b", c = "inproc://%[1]s/c"}}
		metrics.bind = "127.0.0.1:*"
		amqp.bind = "127.0.0.1:*"
		discovery.bind = "127.0.0.1:*"
		[bridges.far]
		url = "stomp://%[2]s"
		out = [{from = "queue:q", to = "/queue/q"}]`, t.Name(), silentPort(t)))
	file, err := config.Load(path)
	require.NoError(t, err)
	service, err := file.Open(config.Options{})
	require.NoError(t, err)
	defer service.Close()
	status, body := get("http://" + service.Addresses()["metrics"] + "/metrics")
	require.Equal(t, http.StatusOK, status, body)
	return body
}
