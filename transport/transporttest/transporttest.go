// Package transporttest checks that a [transport.Transport] behaves as sockets need.
// Skein's built-in schemes pass the same checks.
//
// Of Skein it imports transport, the sockets, and the internal packages duplex and zmtp.
package transporttest

import (
	"slices"
	"testing"
	"time"

	"github.com/skeinmq/skein/transport"
)

// stepTimeout is how long one step of a check may take.
const stepTimeout = 30 * time.Second

// Run checks tr, in a subtest for each thing that sockets rely on. A failure states the
// rule that was broken. A step that hangs fails after 30 seconds, and the check of an
// optional method is skipped if the connections lack it.
//
// The endpoint is one to bind, such as "own://127.0.0.1:*", and tr must be able to dial
// what it has bound. Run has one listener at a time, so the endpoint needs no wildcard.
//
// The connections carry a ZMTP greeting and then ZMTP frames, of up to 24 MiB.
func Run(t *testing.T, tr transport.Transport, bindEndpoint string) {
	t.Helper()
	bind, err := transport.ParseBind(bindEndpoint)
	if err != nil {
		t.Fatalf("transporttest: the endpoint %q: %v", bindEndpoint, err)
	}
	if tr == nil {
		t.Fatal("transporttest: the transport is nil")
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { c.run(&trial{t, tr, bind, stepTimeout}) })
	}
}

// A check tests one thing that sockets rely on.
type check struct {
	name string
	run  func(*trial)
}

// checks go from the simplest up, so that the first failure is the one to read.
var checks = slices.Concat(listenerChecks, connChecks, optionalChecks, socketChecks)
