package jms

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/backup"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxUploads bounds the backups under way, since the snapshot of each holds memory and disk
	// space.
	maxUploads = 2
	// uploadIdleTimeout is how long a backup waits for its client to take the next piece.
	uploadIdleTimeout = time.Minute
	// eraseTimeout is how long a backup waits for purged messages to be erased. The command
	// gives up on a backup that makes no progress for 30 seconds.
	eraseTimeout = 20 * time.Second
	// congestionPoll is how often a backup checks whether its link has room again.
	congestionPoll = 5 * time.Millisecond
)

// uploads are the backups that a node is sending.
type uploads struct {
	mu   sync.Mutex // no other lock is taken under it
	open map[uploadKey]*upload
}

type uploadKey struct {
	conn *adminConn
	id   string
}

// An upload sends one backup, a piece for each request, on a goroutine of its own.
type upload struct {
	uploadKey
	cancel   context.CancelCauseFunc
	requests chan uint64 // the ids of the requests that await their pieces
	next     uint64      // the number of the piece that the next request must name
}

var (
	errUploadStalled  = wire.Stale.Errorf("the node gave the backup up, since no more of it was taken for %s: start it again", uploadIdleTimeout)
	errUploadUnknown  = wire.Stale.Errorf("the node no longer has the backup, which it gives up if no more of it is taken for %s: start it again", uploadIdleTimeout)
	errUploadCanceled = wire.Stale.Errorf("the backup was cancelled, or its link was lost")
)

// serveBackup passes a request to its upload, which it starts for the first piece.
func (c *adminConn) serveBackup(op, _ *wire.Op) error {
	s := c.server
	switch {
	case op.Backup == nil || !wire.ValidID(op.Stream) || op.ID == 0 && !op.Backup.Cancel:
		return wire.Invalid.Errorf("a backup needs an id, a stream and the number of a piece")
	case s.client.isReplica():
		return wire.NoLeader.Errorf("only the replica set's home makes its backups")
	}
	s.uploads.mu.Lock()
	defer s.uploads.mu.Unlock()
	key := uploadKey{c, op.Stream}
	u := s.uploads.open[key]
	switch {
	case s.linksAreEnding():
		return errRepliesLater // the link is about to end, which says more than a refusal
	case op.Backup.Cancel:
		if u != nil {
			u.cancel(errUploadCanceled)
		}
		return nil
	case u == nil && op.Backup.Piece > 0:
		return errUploadUnknown
	case u == nil && len(s.uploads.open) >= maxUploads:
		return wire.InUse.Errorf("node %s is making %d backups already: try again when one has ended", s.client.id, maxUploads)
	case u == nil:
		u = s.startUpload(key)
	}
	if op.Backup.Piece != u.next || len(u.requests) == cap(u.requests) {
		return wire.Invalid.Errorf("ask for a backup's pieces in order, and for at most %d at once: the next is %d", wire.BackupWindow, u.next)
	}
	u.next++
	u.requests <- op.ID
	return errRepliesLater
}

// linksAreEnding reports whether the node has stopped, or is a replica set's home whose term has
// ended.
func (s *adminServer) linksAreEnding() bool {
	return s.Err() != nil || s.term != nil && s.term.Context().Err() != nil
}

// startUpload starts the goroutine of a new upload. It is called with s.uploads.mu held.
func (s *adminServer) startUpload(key uploadKey) *upload {
	ctx, cancel := context.WithCancelCause(s.ctx)
	u := &upload{uploadKey: key, cancel: cancel, requests: make(chan uint64, wire.BackupWindow)}
	if s.uploads.open == nil {
		s.uploads.open = map[uploadKey]*upload{}
	}
	s.uploads.open[key] = u
	s.running.Go(func() {
		defer cancel(nil)
		u.run(ctx)
	})
	return u
}

// cancelUploads ends the backups of a link that has ended.
func (c *adminConn) cancelUploads() {
	c.server.uploads.mu.Lock()
	defer c.server.uploads.mu.Unlock()
	for key, u := range c.server.uploads.open {
		if key.conn == c {
			u.cancel(errUploadCanceled)
		}
	}
}

func (u *upload) run(ctx context.Context) {
	s, l := u.conn.server, u.conn.link
	reply := wire.Op{Kind: wire.Reply, ID: <-u.requests}
	size, err := u.send(ctx, &reply)
	if errors.Is(err, store.ErrNeedsSpace) {
		err = wire.DiskFull.Errorf("node %s gave the backup up: %v: free some space, or pause the consumers, and start it again", s.client.id, err)
	}
	if err != nil {
		s.log.Warn("a backup has failed", "node", l.Node, "user", l.User(), "bytes", size, "cause", err)
	} else {
		s.log.Info("sent a backup", "node", l.Node, "user", l.User(), "bytes", size)
	}

	s.uploads.mu.Lock()
	delete(s.uploads.open, u.uploadKey) // before the last reply, after which the client may start another
	close(u.requests)
	s.uploads.mu.Unlock()
	if err != nil && s.linksAreEnding() {
		return // the link is ending, and a replica set's client takes that for a failover
	}
	reply.Error = wire.Stale.Refusal(err)
	if reply.ID != 0 {
		l.Send(reply)
	}
	for id := range u.requests {
		l.Send(wire.Op{Kind: wire.Reply, ID: id, Error: wire.Stale.Errorf("the backup has ended")})
	}
}

// send sends every piece but the last, which it leaves in reply. On return, reply has the id of the
// next request to answer, or zero if there is none.
func (u *upload) send(ctx context.Context, reply *wire.Op) (size int64, _ error) {
	s, l := u.conn.server, u.conn.link
	if err := u.mayConsume(nil); err != nil {
		return 0, err
	}
	if err := s.awaitEmptyTrash(ctx); err != nil {
		return 0, err
	}
	description := backup.Description{Node: s.client.id, Time: time.Now().UTC().Truncate(time.Millisecond), StoreFormat: store.Version, Replicated: s.term != nil}
	snapshot, err := s.home.Snapshot()
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	stalled := time.AfterFunc(uploadIdleTimeout, func() { u.cancel(errUploadStalled) })
	defer stalled.Stop()
	file, throttle := backup.NewEncoder(snapshot, description), newUploadThrottle(s)
	for {
		piece, err := file.Next()
		if err == nil {
			err = u.mayConsume(piece.Reveals)
		}
		if err != nil {
			return size, err
		}
		size += int64(len(piece.Data))
		reply.Payloads, reply.More = [][]byte{piece.Data}, piece.More
		if !piece.More {
			return size, nil
		}
		l.Send(*reply)
		*reply = wire.Op{Kind: wire.Reply}
		stalled.Reset(uploadIdleTimeout)

		throttle.rest(ctx)
		for l.Congested() && ctx.Err() == nil { // the client is asking for pieces without reading them
			_ = grace.Sleep(ctx, congestionPoll)
		}
		select {
		case reply.ID = <-u.requests:
		case <-ctx.Done():
		}
		if err := context.Cause(ctx); err != nil {
			return size, err
		}
	}
}

// awaitEmptyTrash keeps purged messages out of a backup, unless erasing them takes too long.
func (s *adminServer) awaitEmptyTrash(ctx context.Context) error {
	for start := time.Now(); s.home.HasStoredTrash() && time.Since(start) < eraseTimeout; {
		if grace.Sleep(ctx, congestionPoll) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// mayConsume checks that the peer may consume every queue and topic. It is called for each piece,
// since the rules may be reloaded meanwhile. It also checks each stored destination once, because
// an Authorize may deny some destinations by name.
func (u *upload) mayConsume(stored []string) error {
	for _, destination := range append([]string{wire.QueuePrefix + "*", wire.TopicPrefix + "#"}, stored...) {
		if err := u.conn.server.access.guard(u.conn.link, wire.MayConsume, destination); err != nil {
			return wire.Denied.Errorf("a backup has every message, so it needs the action consume on everything: %v", err)
		}
	}
	return nil
}
