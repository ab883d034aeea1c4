package promise

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

const (
	anyPort = "tcp://127.0.0.1:*"
	// timeout ends a step that hangs. It allows for a busy machine.
	timeout = 2 * time.Minute
)

// A command is the path of the skein command of one version.
type command string

// try runs the command to its end.
func (c command) try(t *testing.T, stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := exec.CommandContext(testenv.Within(t, timeout), string(c), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

// run runs the command, which must succeed, and returns its standard output.
func (c command) run(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	stdout, stderr, err := c.try(t, stdin, args...)
	require.NoError(t, err, "skein %s: %s", strings.Join(args, " "), stderr)
	return stdout
}

// A process is a command that runs beside its test, and is killed when the test ends.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout strings.Builder // may be read only after the process has ended
	log    string          // the file that receives its standard error
}

func (c command) start(t *testing.T, args ...string) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	p := &process{t: t, cmd: exec.CommandContext(testenv.Within(t, 2*timeout), string(c), args...), log: log.Name()}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, log
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		_ = p.cmd.Wait() // the test has waited already, or its context has killed the process
		if text, _ := os.ReadFile(p.log); t.Failed() {
			t.Logf("%s wrote:\n%s", p.cmd, text)
		}
	})
	return p
}

// announced waits until the process has printed a line with some words, such as
// "listening on", and returns the word that follows them.
func (p *process) announced(words string) (value string) {
	p.t.Helper()
	line := regexp.MustCompile(`(?m)^skein: ` + words + ` (\S+)\n`)
	require.Eventually(p.t, func() bool {
		text, _ := os.ReadFile(p.log) // a file that cannot be read has no match
		match := line.FindSubmatch(text)
		if match != nil {
			value = string(match[1])
		}
		return match != nil
	}, timeout, 5*time.Millisecond, "waiting for %q", words)
	return value
}

// output waits for the process to succeed, and returns its standard output.
func (p *process) output() string {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Wait())
	return p.stdout.String()
}

// A node is a process of "skein node".
type node struct {
	*process
	id, endpoint string
}

// startNode starts a durable node in dir, which anyone may administer. The settings are more
// lines of its file, and begin in the table [node].
func (c command) startNode(t *testing.T, dir, settings string) node {
	t.Helper()
	file := filepath.Join(dir, "node.toml")
	text := fmt.Sprintf("[[access]]\nactions = '*'\n[node]\ndir = 'data'\nbind = '%s'\n%s", anyPort, settings)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	p := c.start(t, "node", "--config", file)
	return node{p, p.announced("node"), p.announced("listening on")}
}

// A client runs the commands of one version against a node.
type client struct {
	command
	node node
}

// do runs a command line, which must succeed, and returns its standard output.
func (c client) do(stdin, line string, more ...string) string {
	c.node.t.Helper()
	return c.run(c.node.t, stdin, c.args(line, more...)...)
}

func (c client) args(line string, more ...string) []string {
	return append(append(strings.Fields(line), more...), "--peer", c.node.endpoint)
}

// A queueRow has some of the keys that "skein admin list queues --json" prints.
type queueRow struct {
	Name         string `json:"name"`
	Messages     int    `json:"messages"`
	Acknowledged int    `json:"acknowledged"`
}

// A peerRow has some of the keys that "skein admin list peers --json" prints.
type peerRow struct {
	Node   string `json:"node"`
	Linked bool   `json:"linked"`
}

// awaitQueue waits until the node reports a queue with these counts.
func (c client) awaitQueue(want queueRow) { awaitRow(c, "queues", want) }

// awaitLink waits until the node reports a link to the other node.
func (c client) awaitLink(other node) { awaitRow(c, "peers", peerRow{other.id, true}) }

func awaitRow[Row any](c client, list string, want Row) {
	t := c.node.t
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		stdout, stderr, err := c.try(t, "", c.args("admin list --json", list)...)
		require.NoError(check, err, stderr)
		var rows []Row
		require.NoError(check, json.Unmarshal([]byte(stdout), &rows))
		assert.Contains(check, rows, want)
	}, timeout, 20*time.Millisecond)
}

// stompSettings are the lines of a node's file that let a stompClient connect.
const stompSettings = "[stomp]\nbind = '127.0.0.1:*'\n"

// A stompClient makes a node send and receive. The command's nodes use the destinations of
// other nodes only on behalf of such clients.
type stompClient struct {
	t      *testing.T
	conn   net.Conn
	frames *bufio.Reader
}

func (n node) connectSTOMP() stompClient {
	t := n.t
	t.Helper()
	conn, err := net.Dial("tcp", n.announced("stomp at"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(timeout)))
	c := stompClient{t, conn, bufio.NewReader(conn)}
	c.write("CONNECT\naccept-version:1.2\nhost:localhost\n\n")
	c.read("CONNECTED")
	return c
}

func (c stompClient) write(frame string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, frame+"\x00")
	require.NoError(c.t, err)
}

// read returns the next frame, which must be of the given kind.
func (c stompClient) read(kind string) (headers map[string]string, body string) {
	c.t.Helper()
	frame, err := c.frames.ReadString(0)
	require.NoError(c.t, err)
	head, body, _ := strings.Cut(strings.Trim(frame, "\n\x00")+"\n\n", "\n\n")
	fields := strings.Split(head, "\n")
	require.Equal(c.t, kind, fields[0], frame)
	headers = map[string]string{}
	for _, field := range fields[1:] {
		name, value, _ := strings.Cut(field, ":")
		headers[name] = value
	}
	return headers, strings.TrimSuffix(body, "\n\n")
}
