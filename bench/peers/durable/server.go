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

	// For these, the second process only starts and stops the members.
	skeinSet      = "skein-set"
	natsCluster   = "jetstream-cluster"
	rabbitCluster = "rabbitmq-cluster"

	skeinMember = "skein-member"
	natsMember  = "jetstream-member"

	idle = "idle" // see measureRabbitMQ

	serveArgument = "serve"
)

// members names the three members of every system that has replicas.
var members = []string{"a", "b", "c"}

// serveIfAsked does not return in a second process, which serves until its
// standard input ends.
func serveIfAsked() {
	if len(os.Args) < 4 || os.Args[1] != serveArgument {
		return
	}
	// Ctrl-C reaches this process too, and must leave it time to stop the members.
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
		return serveMembers(ctx, skeinMember, dir, ready)
	case name == natsCluster:
		return serveMembers(ctx, natsMember, dir, ready)
	case name == rabbitCluster && len(args) == 1:
		return serveRabbitMQ(ctx, args[0], dir, ready)
	case name == skeinMember && len(args) == 1+len(members):
		return serveSkeinMember(ctx, args[0], args[1:], dir, ready)
	case name == natsMember && len(args) == 1+len(members):
		return serveJetStreamMember(ctx, args[0], args[1:], dir, ready)
	}
	return fmt.Errorf("no server %q takes the arguments %q", name, args)
}

// serveMembers runs a process for each member, until ctx ends or one of them does. Each is
// given its name, and the ports on which the members reach each other. The address that
// ready gets is those of the members, separated by spaces.
func serveMembers(ctx context.Context, server, dir string, ready func(addr string)) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ports, err := rig.FreePorts(len(members))
	if err != nil {
		return err
	}
	g := rig.NewGroup(ctx)
	bound := make(chan string, len(members))
	for _, name := range members {
		argv := slices.Concat([]string{self, serveArgument, server, name}, ports, []string{filepath.Join(dir, name)})
		g.Start("member "+name, func() error { return child.Run(g.Context, argv, func(addr string) { bound <- addr }) })
	}
	var addrs []string
	for range members {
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

// startLimit is how long a system may take to become ready. It is under the patience of
// [durable.System.Measure], whose error would not say what was being waited for.
const startLimit = 27 * time.Second
