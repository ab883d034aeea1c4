package interop

import (
	"bufio"
	"context"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

// pythonPrelude comes before each Python program, and puts the program's arguments in args.
const pythonPrelude = `
import datetime, itertools, sys, time
import msgpack, zmq
from client import Client, Error

args = sys.argv[1:]

def stock(kind):
    sock = zmq.Context.instance().socket(kind)
    sock.linger = 0
    return sock

def failure(function, *args, **options):
    try:
        function(*args, **options)
    except Error as e:
        return e
    raise AssertionError("the call succeeded")

def pause(line):
    print(line)
    input()
`

// A python is a program that runs beside its test, and can import the client of
// examples/rpcpython. It makes its own assertions.
type python struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
}

func startPython(t *testing.T, program string, args ...string) *python {
	dir := filepath.Join(testenv.Root(), "examples", "rpcpython")
	_, err := os.Stat(filepath.Join(dir, "client.py")) // so that the test cache knows of it
	require.NoError(t, err)
	cmd := exec.CommandContext(testContext(t), testenv.Python(t, "zmq", "msgpack"), append([]string{"-Buc", pythonPrelude + program}, args...)...)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "PYTHONPATH="+dir, "PYTHONOPTIMIZE="), t.Output()
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it, if it was still running
	return &python{t, cmd, stdin, bufio.NewReader(stdout)}
}

func (p *python) line() string {
	p.t.Helper()
	line, err := p.stdout.ReadString('\n')
	require.NoError(p.t, err)
	return strings.TrimSpace(line)
}

func (p *python) expect(line string) {
	p.t.Helper()
	require.Equal(p.t, line, p.line())
}

// resume ends a pause.
func (p *python) resume() {
	_, err := io.WriteString(p.stdin, "\n")
	require.NoError(p.t, err)
}

func (p *python) succeeds() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Wait())
}

// startServer returns a server whose methods "echo" and "echoes" return what they are
// given, and whose "address" returns its endpoint.
func startServer(t *testing.T, cfg rpc.ServerConfig) (*rpc.Server, string) {
	s := rpc.NewServer(cfg)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	addr, err := s.Bind(anyTCP)
	require.NoError(t, err)
	rpc.Method[any, any]{Name: "echo"}.Handle(s, func(_ context.Context, v any) (any, error) { return v, nil })
	rpc.Method[struct{}, string]{Name: "address"}.Handle(s, func(context.Context, struct{}) (string, error) { return addr, nil })
	rpc.BidiStream[any, any]{Name: "echoes"}.Handle(s, func(_ context.Context, items iter.Seq2[any, error], send func(any) error) error {
		for item, err := range items {
			if err == nil {
				err = send(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	rpc.Method[struct{}, int]{Name: "fail"}.Handle(s, func(context.Context, struct{}) (int, error) {
		return 0, rpc.Detail[int]{Name: "left"}.Attach(rpc.Errorf(rpc.NotFound, "no soup"), 3)
	})
	return s, addr
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-testContext(t).Done():
		require.FailNow(t, "nothing came")
	}
	return value
}
