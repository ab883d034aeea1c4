package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skeinmq/skein/bench/internal/child"
	"github.com/skeinmq/skein/bench/internal/durable"
	"github.com/skeinmq/skein/bench/peers/internal/rig"
)

// The servers, by the names that a second process is started with.
const (
	skein        = "skein"
	natsSync     = "jetstream-sync"
	natsUnsynced = "jetstream-default"

	// For these, the second process only starts and stops the replicas.
	skeinSet      = "skein-set"
	natsCluster   = "jetstream-cluster"
	rabbitCluster = "rabbitmq-cluster"

	skeinReplica = "skein-replica"
	natsReplica  = "jetstream-replica"

	idle = "idle" // see measureRabbitMQ

	serveArgument = "serve"
)

// replicaNames names the three replicas of every system that has replicas.
var replicaNames = []string{"a", "b", "c"}

// serveIfAsked does not return in a second process, which serves until its
// standard input ends.
func serveIfAsked() {
	if len(os.Args) < 4 || os.Args[1] != serveArgument {
		return
	}
	// Ctrl-C reaches this process too, and must leave it time to stop the replicas.
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent has gone
		cancel()
	}()
	last := len(os.Args) - 1
	if err := serve(ctx, os.Args[2], os.Args[3:last], os.Args[last], func(addr string) { fmt.Println(addr) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(ctx context.Context, name string, args []string, dir string, ready func(addr string)) error {
	switch {
	case name == idle:
		ready(idle)
		<-ctx.Done()
		return nil
	case name == skein:
		return durable.Serve(ctx, dir, ready)
	case name == natsSync, name == natsUnsynced:
		return serveJetStream(ctx, natsOptions(dir, name == natsSync), ready)
	case name == skeinSet:
		return serveReplicas(ctx, skeinReplica, dir, ready)
	case name == natsCluster:
		return serveReplicas(ctx, natsReplica, dir, ready)
	case name == rabbitCluster && len(args) == 1:
		return serveRabbitMQ(ctx, args[0], dir, ready)
	case name == skeinReplica && len(args) == 1+len(replicaNames):
		return serveSkeinReplica(ctx, args[0], args[1:], dir, ready)
	case name == natsReplica && len(args) == 1+len(replicaNames):
		return serveJetStreamReplica(ctx, args[0], args[1:], dir, ready)
	}
	return fmt.Errorf("no server %q takes the arguments %q", name, args)
}

// serveReplicas runs a process for each replica, until ctx ends or one of them does. Each is
// given its name, and the ports on which the replicas reach each other. The address that
// ready gets is those of the replicas, separated by spaces.
func serveReplicas(ctx context.Context, server, dir string, ready func(addr string)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ports, err := rig.FreePorts(len(replicaNames))
	if err != nil {
		return err
	}
	g := rig.NewGroup(ctx)
	bound := make(chan string, len(replicaNames))
	for _, name := range replicaNames {
		argv := slices.Concat([]string{self, serveArgument, server, name}, ports, []string{filepath.Join(dir, name)})
		g.Start("replica "+name, func() error { return child.Run(g.Context, argv, func(addr string) { bound <- addr }) })
	}
	var addrs []string
	for range replicaNames {
		select {
		case addr := <-bound:
			addrs = append(addrs, addr)
		case <-g.Context.Done():
			return g.Wait()
		}
	}
	ready(strings.Join(addrs, " "))
	return g.Wait()
}

// startLimit is how long a system may take to become ready. It is under the stall limit of
// [durable.System.Measure], whose error would not say what was being waited for.
const startLimit = 27 * time.Second
