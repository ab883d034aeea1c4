package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) {
	driver.Main()
	m.Run()
}

func brief(rows string, libraries ...string) options {
	return options{Rounds: 1, Duration: time.Millisecond, Rows: []string{rows}, Libraries: libraries}
}

// prepared returns every row of one library, or ends the test.
func prepared(t *testing.T, name string) *comparison {
	t.Helper()
	var notes strings.Builder
	c, err := brief("*", name).prepare(t.Context(), t.TempDir(), &notes)
	if strings.Contains(notes.String(), "skipping "+name) {
		testenv.Missing(t, "%s", &notes)
	}
	require.NoError(t, err)
	return c
}

func TestEveryDriverRunsEveryRowThatItCan(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.name, func(t *testing.T) {
			c := prepared(t, lib.name)
			for _, ce := range c.plan() {
				ce.count = 70 // past one window, and not a multiple of it
				s, err := c.run(t.Context(), ce, "")
				require.NoError(t, err, ce.row)
				assert.Positive(t, s.Rate, ce.row)
				if (row{Workload: ce.Workload}).latency() {
					assert.Positive(t, s.P50, ce.row)
					assert.IsNonDecreasing(t, []float64{s.P50, s.P99, s.P999}, ce.row)
				}
			}
		})
	}
}

func TestEachLibraryOfCallsHasItsRows(t *testing.T) {
	want := map[string][]string{
		"req-64":      {driver.Skein},
		"call-64":     {driver.Skein, driver.GRPC, driver.DRPC, driver.NATS},
		"call-1":      {driver.Skein, driver.GRPC, driver.DRPC, driver.NATS},
		"call-stream": {driver.Skein, driver.GRPC, driver.DRPC},
	}
	got := map[string][]string{}
	for _, ce := range (&comparison{rows: rows, libraries: libraries}).plan() {
		if want[ce.row] != nil {
			got[ce.row] = append(got[ce.row], ce.library)
		}
	}
	assert.Equal(t, want, got)
}

func TestEveryDriverRefusesAMessageOfTheWrongSize(t *testing.T) {
	for _, lib := range libraries {
		if _, ok := lib.adapt(stream(64)); !ok {
			continue
		}
		t.Run(lib.name, func(t *testing.T) {
			l := prepared(t, lib.name).launchers[lib.name]
			command := l.command
			l.command = func(task driver.Task) (argv, env []string) {
				if task.Role == task.Client {
					task.Size++
				}
				return command(task)
			}
			for _, w := range []driver.Workload{stream(64), envelopes(stream(64)), envelopes(inBatches)} {
				w, _ = lib.adapt(w)
				_, _, err := l.run(t.Context(), driver.Task{Workload: w, Library: lib.name, Count: minCount})
				assert.ErrorContains(t, err, "wrong size")
			}
		})
	}
}

func TestMissingToolsAreNamedAndLeftOut(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var out, notes strings.Builder
	require.NoError(t, brief("REQ*", driver.Raw, libzmq).run(t.Context(), nil, &out, &notes))
	assert.Contains(t, notes.String(), "libzmq3-dev")
	assert.Contains(t, notes.String(), "install taskset")
	assert.Contains(t, out.String(), "round trip, p50")
	assert.NotContains(t, out.String(), "one core")
}

func TestProfileCoversBothSkeinProcesses(t *testing.T) {
	o := brief("dealer", driver.Skein, driver.Raw)
	o.Profile = filepath.Join(t.TempDir(), "new")
	require.NoError(t, o.run(t.Context(), nil, io.Discard, io.Discard))
	for _, name := range []string{"dealer-1-dealer.pprof", "dealer-1-router.pprof"} {
		profile, err := os.ReadFile(filepath.Join(o.Profile, name))
		require.NoError(t, err)
		assert.NotEmpty(t, profile)
	}
}

func TestBadOptionsSayWhatToChange(t *testing.T) {
	for want, change := range map[string]func(*options){
		"--rounds":                func(o *options) { o.Rounds = 0 },
		"--duration":              func(o *options) { o.Duration = 0 },
		"choose from envelope-64": func(o *options) { o.Rows = []string{"nope"} },
		"choose from skein":       func(o *options) { o.Libraries = []string{"["} },
		"can run these rows":      func(o *options) { o.Rows = []string{"curve-*"} },
		"--docs":                  func(o *options) { o.Write, o.Docs = true, t.TempDir() },
		"without --profile":       func(o *options) { o.Write, o.Profile = true, t.TempDir() },
	} {
		o := brief("req", driver.Raw)
		change(&o)
		assert.ErrorContains(t, o.run(t.Context(), nil, io.Discard, io.Discard), want)
	}
}
