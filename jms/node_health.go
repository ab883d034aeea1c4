package jms

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// readyTimeout is within the one second that Kubernetes allows a probe by default.
	readyTimeout = 500 * time.Millisecond
	// maxStall is how long a write may take before the node is not ready. A replica set's leader
	// waits as long for its disk before it hands over.
	maxStall = 5 * time.Second
)

var (
	errStopping   = closedError("the node is stopping")
	errNodeClosed = closedError("the node is closed")
)

// A closedError is a [net.ErrClosed] whose text an operator can make sense of.
type closedError string

func (e closedError) Error() string { return string(e) }
func (closedError) Unwrap() error   { return net.ErrClosed }

// Healthy returns nil unless the node needs to be opened again: because its store has failed, or
// because Close has finished. A full or stalled disk, a drain and a replica set with no leader
// leave the node healthy, since a restart would mend none of those. Healthy never waits.
func (n *Node) Healthy() error {
	if err := n.Err(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	select {
	case <-n.closed:
		return errNodeClosed
	default:
		return nil
	}
}

// Ready returns nil if the node can take sends now. Otherwise it returns the cause: the node is
// stopping or has failed; it is draining; its disk is full ([ErrDiskFull]) or has not finished a
// write in 5 s; or it is a replica and has no link to a leader ([ErrNoLeader]). Ready says nothing
// about any one queue, or about the node's peers.
//
// Ready returns within half a second whatever the disk does, and its cost does not depend on the
// number of queues.
func (n *Node) Ready(ctx context.Context) error {
	if err := n.whyStopped(); err != nil {
		return err
	}
	// Even asking for the free space can hang. Callers share one check, so that they
	// do not pile up behind it.
	checked := n.readyChecks.DoChan("", func() (any, error) { return nil, n.whyNotReady() })
	limit := time.NewTimer(readyTimeout)
	defer limit.Stop()
	select {
	case result := <-checked:
		return result.Err
	case <-limit.C:
		return fmt.Errorf("the node has not answered in %v: its disk may be stalled", readyTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) whyStopped() error {
	if err := n.Healthy(); err != nil || n.Err() == nil {
		return err
	}
	return errStopping
}

// whyNotReady looks at the disk first, since a stalled disk may hold up the client's lock.
func (n *Node) whyNotReady() error {
	switch disk, _ := n.diskUsage(); {
	case disk.Stalled >= maxStall:
		return fmt.Errorf("the disk is stalled: a write has taken %v so far", disk.Stalled.Round(time.Second))
	case disk.Full() && n.replica != nil:
		return wire.DiskFull.Errorf("the disk is full at this replica, at the leader or at a majority of the replica set: free some space, or consume or purge a queue")
	case disk.Full():
		return wire.DiskFull.Errorf("the disk is full: free some space, or consume or purge a queue")
	}

	return n.client.whyNotReady()
}
