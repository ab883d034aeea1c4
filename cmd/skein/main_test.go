package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
)

// TestMain lets the test binary stand in for the command, which runs itself
// as a second process.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
	}
	testenv.OverlapWaits()
	goleak.VerifyTestMain(m)
}

type outcome struct {
	status         int
	stdout, stderr string
}

func skein(ctx context.Context, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := run(ctx, args, strings.NewReader(""), &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

func TestHelpSucceedsAndRunsNothing(t *testing.T) {
	for want, args := range map[string][]string{
		"Commands:":             {"--help"},
		"skein bench --connect": {"bench", "--help"},
	} {
		got := skein(t.Context(), args...)
		assert.Equal(t, exitOK, got.status)
		assert.Contains(t, got.stdout, want)
		assert.Empty(t, got.stderr)
	}
}

func TestAFailureIsOneLineThatNamesTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"":                                    "send",
		"bnch":                                `did you mean "bench"`,
		"bench --sizes 1.5k":                  `"1.5k" is not a size`,
		"bench --sizes 1GiB":                  "size 1024 MiB is out of range",
		"bench --patterns pair":               `unknown pattern "pair"`,
		"bench --envelopes maybe":             "choose off, on or both",
		"bench --count 0":                     "--count cannot be zero",
		"bench --duration=-1s":                "duration -1s is out of range",
		"bench --count 1 --duration 1s":       "can't be used together",
		"bench --data-port 1":                 "--data-port needs --bind",
		"bench --bind inproc://x --json":      "--json is for the client",
		"bench --bind tcp://127.0.0.1":        "port",
		"bench --connect tcp://127.0.0.1":     "port",
		"bench --connect inproc://x --child ": "--child needs --bind",
	} {
		got := skein(t.Context(), strings.Fields(line)...)
		assert.NotEqual(t, exitOK, got.status, line)
		assert.Empty(t, got.stdout, line)
		assert.Contains(t, got.stderr, want, line)
		assert.Regexp(t, `^(\[1/\d+\] .*\n)?skein: .*\n$`, got.stderr, "%s: bench may first name its row", line)
	}
}

func TestAnErrorCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	printError(&out, errors.New("µ \"peer\"\x1b[2J\r\nsaid"))
	assert.Equal(t, `skein: µ "peer"\x1b[2J\r\nsaid`+"\n", out.String())
}
