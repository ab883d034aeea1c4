package amqp_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestCeleryRunsTasksWithResultsRetriesAndCountdowns(t *testing.T) {
	testenv.OnlyInCI(t, "starts Celery workers")
	t.Parallel()
	program := testenv.Python(t, "celery")
	url := serveClients(t)
	python := func(args ...string) *exec.Cmd {
		cmd := clientCommand(t, program, append([]string{"-B", "-u"}, args...)...)
		cmd.Dir, cmd.Env = "testdata", append(cmd.Environ(), "CELERY_BROKER_URL="+url)
		return cmd
	}
	celery := func(args ...string) *exec.Cmd {
		return python(append([]string{"-m", "celery", "--app", "celery_tasks"}, args...)...)
	}

	workers := []string{"a@test", "b@test"}
	for _, name := range workers {
		var log strings.Builder
		worker := celery("worker", "--hostname", name, "--concurrency", "1", "--loglevel", "info")
		worker.Stdout, worker.Stderr = &log, &log
		worker.Cancel = func() error { return worker.Process.Signal(syscall.SIGTERM) } // so that it stops its children
		require.NoError(t, worker.Start())
		t.Cleanup(func() {
			_ = worker.Wait() // it reports the end of the test's context
			// A worker gets over most of a broker's faults by connecting again.
			assert.Equal(t, 1, strings.Count(log.String(), "Connected to amqp://"), "connections")
			assert.Regexp(t, "mingle: (all alone|sync complete)", log.String())
			if t.Failed() {
				t.Logf("%s wrote:\n%s", name, &log)
			}
		})
	}

	assert.Equal(t, []string{
		"mingle is answered by a@test b@test",
		"sums 0 2 4 6 8",
		"failure ValueError('no tea')",
		"retries 2",
		"countdown is kept True",
		"sum behind the countdowns 42",
	}, clientOutput(t, python(append([]string{"celery_tasks.py"}, workers...)...)))
	assert.Contains(t, clientOutput(t, celery("inspect", "ping", "--timeout", "120", "--destination", strings.Join(workers, ","))), "2 nodes online.")
}
