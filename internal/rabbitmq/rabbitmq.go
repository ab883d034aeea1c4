// Package rabbitmq prepares the commands that run RabbitMQ for tests and benchmarks: on
// loopback only, in a directory of their own, and with none of the system's settings.
//
// It imports no other package of Skein.
package rabbitmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Debian is Debian's rabbitmq-server. What that package puts on PATH is a wrapper, which
// changes to the system's user and writes to the system's logs.
const Debian = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// Find returns the path of the rabbitmq-server that is named, or else of the one on PATH.
func Find(named string) (string, error) {
	path, err := exec.LookPath(cmp.Or(strings.TrimSpace(named), "rabbitmq-server"))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(Debian); err == nil && sameFile(path, "/usr/sbin/rabbitmq-server") {
		return Debian, nil
	}
	return filepath.Abs(path)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// A Site is the installation, the directory and the port mapper that some RabbitMQ nodes
// share. Its command "epmd" must be running before the nodes start.
type Site struct {
	Program  string // from Find
	Dir      string // absolute, since the program may change its directory
	EpmdPort string
}

// NodeName returns Erlang's name for a node.
func NodeName(node string) string { return node + "@localhost" }

// WriteFiles enables the plugins, and writes the rabbitmq.conf of each node, by its name.
func (s Site) WriteFiles(settings map[string]string, plugins ...string) error {
	files := map[string]string{
		".erlang.cookie": rand.Text(), "plugins": "[" + strings.Join(plugins, ",") + "].", "env.conf": "", "advanced.config": "[].",
	}
	for node, text := range settings {
		files[node+".conf"] = text
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Command prepares a program of RabbitMQ's or Erlang's, preferring the one that is installed
// beside the server. The end of ctx kills it.
func (s Site) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	bin := filepath.Dir(s.Program)
	if beside, err := exec.LookPath(filepath.Join(bin, filepath.Base(program))); err == nil {
		program = beside
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = s.Dir, time.Second
	cmd.Env = []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + s.Dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + s.EpmdPort, "ERL_CRASH_DUMP_SECONDS=0",
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(s.Dir, "env.conf"),
	}
	return cmd
}

// Node prepares the server of one of the nodes that WriteFiles was given.
func (s Site) Node(ctx context.Context, node string) *exec.Cmd {
	in := func(name string) string { return filepath.Join(s.Dir, name) }
	cmd := s.Command(ctx, s.Program)
	cmd.Env = append(cmd.Env,
		"RUNNING_UNDER_SYSTEMD=true", // so that the script becomes the server, and a signal reaches that
		"RABBITMQ_NODENAME="+NodeName(node),
		// If RabbitMQ has to start Erlang's distribution, it first tries the port on every interface.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-sname "+NodeName(node),
		"RABBITMQ_MNESIA_BASE="+in(node), "RABBITMQ_LOG_BASE="+in(node), "RABBITMQ_LOGS=-",
		"RABBITMQ_CONFIG_FILE="+in(node+".conf"), "RABBITMQ_ADVANCED_CONFIG_FILE="+in("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+in("plugins"),
	)
	return cmd
}
