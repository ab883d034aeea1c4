package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A site is a service with a directory of files that a test edits.
type site struct {
	*Service
	t   *testing.T
	dir string
	log testenv.Transcript
}

// files are contents by name. The node's own is node.toml.
type files map[string]string

func openSite(t *testing.T, first files, o Options) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	s.write(first)
	s.start(o)
	return s
}

func (s *site) start(o Options) {
	f, err := Load(filepath.Join(s.dir, "node.toml"))
	require.NoError(s.t, err)
	o.Node.Logger = slog.New(slog.NewTextHandler(&s.log, nil))
	s.Service = open(s.t, f, o)
}

func (s *site) write(changes files) {
	for name, content := range changes {
		require.NoError(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	}
}

func (s *site) try(changes files) (jms.ReloadResult, error) {
	s.write(changes)
	return s.Reload(soon(s.t))
}

func (s *site) change(changes files) jms.ReloadResult {
	s.t.Helper()
	report, err := s.try(changes)
	require.NoError(s.t, err)
	return report
}

// client returns a node that dials the site.
func (s *site) client(secure socket.Config) *jms.Node {
	secure.RedialMax = 20 * time.Millisecond
	n, err := jms.Open(jms.Config{Peers: s.Node().Endpoints(), Client: secure})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, n.Close()) })
	return n
}

func (s *site) links() int { return strings.Count(s.log.String(), "msg=linked") }

func soon(t *testing.T) context.Context { return testenv.Within(t, time.Minute) }

func eventually(t *testing.T, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 2*time.Millisecond, what)
}

func sendTo(t *testing.T, n *jms.Node, queue string) error {
	return n.Send(soon(t), jms.Queue(queue), codec.Text("tea"))
}

// awaitRefusal waits until n has no link, and its dial fails for a cause.
func awaitRefusal(t *testing.T, n *jms.Node, cause string) {
	t.Helper()
	eventually(t, func() bool {
		return slices.ContainsFunc(n.Stats().Peers, func(p jms.PeerStats) bool { return !p.Linked && strings.Contains(p.Error, cause) })
	}, "a refusal with "+cause)
}

// keepSending sends to a queue until stop is called, and fails the test if a send does.
func keepSending(t *testing.T, n *jms.Node, queue string) (stop func() (sent int64)) {
	require.NoError(t, sendTo(t, n, queue))
	done, sent := make(chan struct{}), int64(1)
	var sending sync.WaitGroup
	sending.Go(func() {
		for assert.NoError(t, sendTo(t, n, queue)) {
			sent++
			select {
			case <-done:
				return
			case <-time.After(200 * time.Microsecond):
			}
		}
	})
	stop = sync.OnceValue(func() int64 {
		close(done)
		sending.Wait()
		return sent
	})
	t.Cleanup(func() { stop() })
	return stop
}

func messagesIn(n *jms.Node, queue string) int64 {
	for _, q := range n.Stats().Queues {
		if q.Name == queue {
			return q.Messages
		}
	}
	return -1
}

func plain(user, password string) socket.Config {
	return socket.Config{Security: security.PlainClient{User: user, Password: password}}
}

func curve(own security.SecretKey, server security.SecretKey) socket.Config {
	return socket.Config{Security: security.CurveClient{Secret: own, Server: server.Public()}}
}

func publicKeys(keys ...security.SecretKey) (lines string) {
	for _, key := range keys {
		lines += key.Public().String() + "\n"
	}
	return lines
}

func secretKey(key security.SecretKey) string { return key.Z85() }

func contents(t *testing.T, paths ...string) (all string) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		all += string(text)
	}
	return all
}
