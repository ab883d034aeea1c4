package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

const libzmq = "libzmq"

//go:embed libzmq/zmqperf.c
var zmqperf string

// A library is a column of the tables.
type library struct {
	name, title string
	// adapt clears the options that mean nothing to the library, so that rows
	// which differ only in those share their runs. It also tells whether the
	// library can do the workload.
	adapt func(driver.Workload) (driver.Workload, bool)
	// prepare makes the library's driver, in dir if it needs files.
	prepare func(ctx context.Context, dir string) (program, error)
}

// A program is a driver that is ready to run.
type program struct {
	version string
	command func(driver.Task) (argv, env []string)
}

var libraries = []library{
	{driver.Skein, "Skein", func(w driver.Workload) (driver.Workload, bool) {
		w.NoCopy = false
		return w, true
	}, goDriver(skeinVersion)},
	{libzmq, "libzmq", func(w driver.Workload) (driver.Workload, bool) {
		return bare(w), forSocketRivals(w) && !w.Shared
	}, compileZMQPerf},
	{driver.GoZMQ, "go-zeromq", func(w driver.Workload) (driver.Workload, bool) {
		w.NoCopy = false
		return bare(w), forSocketRivals(w) && !w.Curve
	}, goDriver(moduleVersion("github.com/go-zeromq/zmq4"))},
	{driver.Raw, "Raw TCP", func(w driver.Workload) (driver.Workload, bool) {
		return bare(w), forSocketRivals(w) && w.Client != "" && !w.Curve && !w.Shared
	}, goDriver(runtime.Version)},
	{driver.Protobuf, "protobuf", func(w driver.Workload) (driver.Workload, bool) {
		return w, w.Server == driver.Object
	}, goDriver(moduleVersion("google.golang.org/protobuf"))},
	{driver.GRPC, "gRPC", func(w driver.Workload) (driver.Workload, bool) {
		return w, w.Server == driver.Service
	}, goDriver(moduleVersion("google.golang.org/grpc"))},
	{driver.DRPC, "drpc", func(w driver.Workload) (driver.Workload, bool) {
		return w, w.Server == driver.Service
	}, goDriver(moduleVersion("storj.io/drpc"))},
	{driver.NATS, "NATS", func(w driver.Workload) (driver.Workload, bool) {
		return w, w.Client == driver.Callers
	}, goDriver(natsVersion)},
}

// forSocketRivals tells whether w is one that other socket libraries might do.
func forSocketRivals(w driver.Workload) bool {
	r := row{Workload: w}
	return r.sockets() && !r.skeinOnly()
}

// bare returns w for a library that sends only the payload, and has one way to receive.
func bare(w driver.Workload) driver.Workload {
	w.Envelope, w.Clock, w.Fresh, w.Batch = false, false, false, false
	return w
}

// goDriver runs this same program again, as a driver.
func goDriver(version func() string) func(context.Context, string) (program, error) {
	return func(context.Context, string) (program, error) {
		self, err := os.Executable()
		return program{version(), func(t driver.Task) (argv, env []string) {
			task, _ := json.Marshal(t) // it has only strings, integers and booleans
			return []string{self}, []string{driver.Env + "=" + string(task)}
		}}, err
	}
}

func skeinVersion() string {
	out, err := exec.Command("git", "describe", "--tags", "--always", "--dirty").Output()
	if err != nil {
		return "(unknown version)"
	}
	return strings.TrimSpace(string(out))
}

func natsVersion() string {
	return moduleVersion("github.com/nats-io/nats-server/v2")() + " with nats.go " + moduleVersion("github.com/nats-io/nats.go")()
}

func moduleVersion(path string) func() string {
	return func() string {
		if info, ok := debug.ReadBuildInfo(); ok {
			for _, dep := range info.Deps {
				if dep.Path == path {
					return dep.Version
				}
			}
		}
		return "(unknown version)"
	}
}

func compileZMQPerf(ctx context.Context, dir string) (program, error) {
	bin := filepath.Join(dir, "zmqperf")
	cc := exec.CommandContext(ctx, "cc", "-O2", "-o", bin, "-x", "c", "-", "-lzmq", "-lpthread")
	cc.Stdin = strings.NewReader(zmqperf)
	if out, err := cc.CombinedOutput(); err != nil {
		return program{}, fmt.Errorf("install a C compiler and libzmq's headers "+
			"(apt install gcc libzmq3-dev, dnf install gcc zeromq-devel, or brew install zeromq): %w\n%s", err, out)
	}
	version, err := exec.CommandContext(ctx, bin, "version", "-", "8", "2").Output()
	flag := map[bool]string{false: "0", true: "1"}
	return program{strings.TrimSpace(string(version)), func(t driver.Task) (argv, env []string) {
		return []string{bin, t.Role, t.Endpoint, strconv.Itoa(t.Size), strconv.Itoa(t.Count)},
			[]string{"PEERS=" + strconv.Itoa(t.Peers), "RATE=" + strconv.Itoa(t.Rate),
				"CURVE=" + flag[t.Curve], "NOCOPY=" + flag[t.NoCopy], "HWM="}
	}}, err
}
