package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// startLimit allows for a slow server on a busy machine.
const startLimit = 3 * time.Minute

// A Server is a process that listens on a port of the loopback address.
type Server struct {
	Port string
	Dir  string   // its working directory, which also gets its output
	Args []string // the program and its arguments
	Env  []string // if nil, the test's environment

	t       *testing.T
	process *os.Process
	exited  chan struct{}
}

// NewServer returns a Server with a free port and a directory, for the caller to give Args.
func NewServer(t *testing.T, ports Ports) *Server {
	return &Server{Port: ports.Free(t), Dir: t.TempDir(), t: t}
}

// Run starts s, and has it killed when the test ends. A test that fails shows the end
// of the server's output.
func (s *Server) Run() *Server {
	s.t.Helper()
	s.t.Cleanup(func() {
		s.Stop(os.Kill)
		if log, _ := os.ReadFile(s.output()); s.t.Failed() {
			s.t.Logf("%s wrote:\n%s", s.Args[0], log[max(0, len(log)-5000):])
		}
	})
	s.Start()
	return s
}

func (s *Server) output() string { return filepath.Join(s.Dir, "output") }

// Start starts a server that has been stopped, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.OpenFile(s.output(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s.t, err)
	defer log.Close()
	cmd := exec.Command(s.Args[0], s.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, s.Env, log, log
	require.NoError(s.t, cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // ProcessState tells how it ended
		close(exited)
	}()

	for limit := time.After(startLimit); !s.listens(); {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			s.t.Fatalf("%s ended before it listened: %v", s.Args[0], cmd.ProcessState)
		case <-limit:
			s.t.Fatalf("%s does not listen after %v", s.Args[0], startLimit)
		}
	}
}

func (s *Server) listens() bool {
	conn, err := net.Dial("tcp", "127.0.0.1:"+s.Port)
	return err == nil && conn.Close() == nil
}

// Stop sends a signal, and waits until the server has ended. It reports whether the
// server was still running.
func (s *Server) Stop(signal os.Signal) bool {
	if s.process == nil || s.process.Signal(signal) != nil {
		return false
	}
	<-s.exited
	return true
}

// Restart lets the server shut down, and starts it again.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop(syscall.SIGTERM)
	s.Start()
}
