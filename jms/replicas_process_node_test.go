package jms

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

// nodeProcessVariable holds the nodeProcessConfig of a test binary that is to run a node.
const nodeProcessVariable = "SKEIN_TEST_NODE"

func init() {
	if config := os.Getenv(nodeProcessVariable); config != "" {
		if err := serveNodeProcess(config); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

type nodeProcessConfig struct {
	Dir, Replica string
	Replicas     map[string]string
	Peers        []string
}

// A nodeRequest asks a node's process to send a text to orders, or to try to receive one
// from there. The zero request only asks for the replica set's statistics.
type nodeRequest struct {
	Send    string
	Receive bool
	Timeout time.Duration
}

type nodeAnswer struct {
	ReplicaSet               *ReplicaSetStats
	Received, Error          string
	NoLeader, OutcomeUnknown bool
}

// serveNodeProcess answers requests on its input, and closes the node when that ends.
func serveNodeProcess(config string) error {
	var cfg nodeProcessConfig
	if err := json.Unmarshal([]byte(config), &cfg); err != nil {
		return err
	}
	var resources Resources
	if cfg.Replica != "" {
		resources = faultResources()
	}
	n, err := Open(Config{
		Dir: cfg.Dir, Replica: cfg.Replica, Replicas: cfg.Replicas, Peers: cfg.Peers, Resources: resources,
		Insecure:  true, // for the hosts of a testenv.Network
		Authorize: allowAll, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	server := nodeServer{node: n}
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); n.Err() == nil; {
		var request nodeRequest
		if in.Decode(&request) != nil {
			return n.Close()
		}
		var answer nodeAnswer
		if answer.Received, err = server.do(request); err != nil {
			answer.Error, answer.NoLeader, answer.OutcomeUnknown = err.Error(), errors.Is(err, ErrNoLeader), errors.Is(err, ErrOutcomeUnknown)
		}
		answer.ReplicaSet = n.Stats().ReplicaSet
		if err := out.Encode(answer); err != nil {
			return err
		}
	}
	return n.Err()
}

type nodeServer struct {
	node     *Node
	consumer *Consumer
}

func (s *nodeServer) do(request nodeRequest) (received string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), request.Timeout)
	defer cancel()
	if request.Send != "" {
		return "", s.node.Send(ctx, orders, codec.Text(request.Send))
	}
	if !request.Receive {
		return "", nil
	}
	if s.consumer == nil {
		if s.consumer, err = s.node.Consume(ctx, orders, ConsumerConfig{Prefetch: -1}); err != nil {
			return "", err
		}
	}
	d, err := s.consumer.TryReceive(ctx)
	if err != nil {
		return "", err
	}
	if received, err = d.Text(); err != nil {
		return "", err
	}
	return received, d.Ack(ctx)
}

// A nodeProcess is a node in a process of its own.
type nodeProcess struct {
	tb  testing.TB
	cmd *exec.Cmd
	in  io.WriteCloser
	out *json.Decoder
}

// startNodeProcess runs a node on a host or, if that is nil, beside the test. What the node
// logs is added to a file.
func startNodeProcess(tb testing.TB, host *testenv.Host, cfg nodeProcessConfig, logPath string) *nodeProcess {
	self, err := os.Executable()
	require.NoError(tb, err)
	command := []string{self}
	if host != nil {
		command = host.Command(self)
	}
	config, err := json.Marshal(cfg)
	require.NoError(tb, err)
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(tb, err)
	defer log.Close()

	p := &nodeProcess{tb: tb, cmd: exec.Command(command[0], command[1:]...)}
	// A process that is killed has no exit status with which to report a race.
	p.cmd.Env = append(os.Environ(), nodeProcessVariable+"="+string(config), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.cmd.Stderr = log
	p.in, err = p.cmd.StdinPipe()
	require.NoError(tb, err)
	out, err := p.cmd.StdoutPipe()
	require.NoError(tb, err)
	p.out = json.NewDecoder(out)
	require.NoError(tb, p.cmd.Start())
	return p
}

// request does not wait for the answer.
func (p *nodeProcess) request(request nodeRequest) {
	require.NoError(p.tb, json.NewEncoder(p.in).Encode(request), "the process has ended")
}

func (p *nodeProcess) answer() (answer nodeAnswer) {
	require.NoError(p.tb, p.out.Decode(&answer), "the process has ended")
	return answer
}

func (p *nodeProcess) ask(request nodeRequest) nodeAnswer {
	p.request(request)
	return p.answer()
}

func (p *nodeProcess) stats() ReplicaSetStats {
	stats := p.ask(nodeRequest{}).ReplicaSet
	require.NotNil(p.tb, stats, "the replica has stopped")
	return *stats
}

func (p *nodeProcess) crash() (wait func()) {
	assert.NoError(p.tb, p.cmd.Process.Kill())
	return func() {
		assert.Error(p.tb, p.cmd.Wait())
		// Windows gives a killed process the status 1.
		assert.True(p.tb, !p.cmd.ProcessState.Exited() || runtime.GOOS == "windows", "the process had ended by itself")
	}
}

func (p *nodeProcess) stop() {
	require.NoError(p.tb, p.in.Close())
	require.NoError(p.tb, p.cmd.Wait())
}

// A processSet is a faultSet of processes, which talk over TCP.
type processSet struct {
	*faultSet
	// root has a directory and a log for each replica.
	root string
	// hosts has the replicas that do not run beside the test.
	hosts map[string]*testenv.Host
}

// newProcessSet returns a replica set of which no replica runs yet.
func newProcessSet(tb testing.TB, names ...string) *processSet {
	s, endpoints := &processSet{root: tb.TempDir(), hosts: map[string]*testenv.Host{}}, map[string]string{}
	for _, name := range names {
		endpoints[name] = "tcp://127.0.0.1:" + testenv.ReplicaPorts.Free(tb)
	}
	tb.Cleanup(s.showLogsOnFailure)
	s.faultSet = newFaultSet(tb, endpoints, func(name string) faultReplica {
		cfg := nodeProcessConfig{Dir: s.dir(name), Replica: name, Replicas: s.endpoints}
		return startNodeProcess(tb, s.hosts[name], cfg, s.dir(name)+".log")
	})
	return s
}

func (s *processSet) dir(name string) string { return filepath.Join(s.root, name) }

func (s *processSet) process(name string) *nodeProcess { return s.running[name].(*nodeProcess) }

func (s *processSet) showLogsOnFailure() {
	if !s.tb.Failed() {
		return
	}
	paths, err := filepath.Glob(filepath.Join(s.root, "*.log"))
	require.NoError(s.tb, err)
	for _, path := range paths {
		log, err := os.ReadFile(path)
		require.NoError(s.tb, err)
		from := max(0, len(log)-8000)
		if cause := regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic:|fatal error:)`).FindIndex(log); cause != nil {
			from = cause[0]
		}
		s.tb.Logf("from %s:\n%s", filepath.Base(path), log[from:min(from+8000, len(log))])
	}
}
