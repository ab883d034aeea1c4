package jms

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/skeinmq/skein/internal/grace"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Backup writes a backup of the node to w, while the node keeps running. The backup has what the
// node had stored at one moment, including everything that was confirmed before the call. It lacks
// transient resources, and a node with no directory refuses with [ErrInvalid]. The caller needs
// [ActionAdminister], and [ActionConsume] for "queue:*", "topic:#" and each stored destination.
//
// The node first waits, for up to 20 seconds, until it has erased the messages that were purged or
// deleted with their queues. See [BackupInfo.HasPurged].
//
// Progress may be nil, and is otherwise called often, on the caller's goroutine. Backup checks what
// it writes, so w has a whole file if there is no error. After an error, w may have the start of a
// file, which [Restore] refuses. Backup does not sync w, and ctx does not interrupt a Write.
//
// A node makes at most two backups at once, and refuses more with [ErrInUse]. It abandons a backup
// if w takes nothing for a minute, if the link is lost, or if a replica set's leader changes. It
// also abandons a backup, with [ErrDiskFull], if it needs the space of messages that have been
// consumed meanwhile.
func (a *Admin) Backup(ctx context.Context, w io.Writer, progress func(BackupProgress)) (BackupInfo, error) {
	download, err := a.startDownload(ctx)
	if err != nil {
		return BackupInfo{}, err
	}
	defer download.close()
	download.copyTo = w
	return CheckBackup(ctx, download, progress)
}

// A download reads a backup from a node. It asks for a few pieces ahead, and for no more until
// those are read, so the node sends no faster than the reader reads. All its pieces come over one
// link, from one snapshot.
type download struct {
	ctx    context.Context
	conn   *conn
	id     string
	copyTo io.Writer // gets each piece as its reading begins

	asked   uint64
	pending []*call
	rest    []byte // of the current piece
	ended   bool   // the current piece is the last
}

// startDownload returns once the node has sent the first piece. Until then it follows a replica set
// to its next leader.
func (a *Admin) startDownload(ctx context.Context) (*download, error) {
	cl := a.client
	for {
		home, isReplicaSet, err := cl.resolveHome(ctx, a.target)
		if err != nil {
			return nil, err
		}
		if !wire.ValidID(home) {
			return nil, notAnID(home)
		}
		d := &download{ctx: ctx, id: rand.Text()}
		err = cl.locked(func() error {
			d.conn = cl.conns[home]
			if d.conn == nil {
				return linkLost(home)
			}
			return nil
		})
		if err == nil {
			d.askAhead(1)
			if err = cl.wait(ctx, d.pending[0]); err == nil {
				return d, nil
			}
			d.close()
		}
		if !isReplicaSet || !cl.mayAskNextLeader(ctx, err) {
			return nil, d.explain(cl, isReplicaSet, err)
		}
		_ = grace.Sleep(ctx, retryPause) // the next round says why ctx has ended
	}
}

func (d *download) request(op wire.BackupOp) wire.Op {
	return wire.Op{Kind: wire.Backup, Needs: []wire.Feature{wire.BacksUp}, Stream: d.id, Backup: &op}
}

// askAhead asks for pieces until window of them are pending.
func (d *download) askAhead(window int) {
	cl := d.conn.client
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for ; len(d.pending) < window; d.asked++ {
		d.pending = append(d.pending, d.conn.ask(d.request(wire.BackupOp{Piece: d.asked})))
	}
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		if d.ended {
			return 0, io.EOF
		}
		if err := d.nextPiece(); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

func (d *download) nextPiece() error {
	next := d.pending[0]
	if err := d.conn.client.wait(d.ctx, next); err != nil {
		return d.explain(d.conn.client, d.conn.isReplicaSet(), err)
	}
	if len(next.reply.Payloads) != 1 {
		return fmt.Errorf("node %s answered with no piece of the backup", d.conn.link.Node)
	}
	d.pending, d.rest, d.ended = d.pending[1:], next.reply.Payloads[0], !next.reply.More
	if !d.ended {
		d.askAhead(wire.BackupWindow)
	}
	_, err := d.copyTo.Write(d.rest)
	return err
}

// explain replaces an ErrOutcomeUnknown with a plain failure, since a backup changes nothing.
func (d *download) explain(cl *client, isReplicaSet bool, err error) error {
	switch {
	case !errors.Is(err, ErrOutcomeUnknown):
		return err
	case d.ctx.Err() != nil:
		return d.ctx.Err()
	case cl.Err() != nil:
		return cl.Err()
	case isReplicaSet:
		return errors.New("the backup was cut short, since the replica set's leader has changed or the link to it was lost: start it again")
	}
	return errors.New("the backup was cut short, since the link to the node was lost: start it again")
}

// close tells the node to release its snapshot, unless the node has sent the whole backup.
func (d *download) close() {
	if !d.ended && d.conn.link.Has(wire.BacksUp) {
		d.conn.link.Send(d.request(wire.BackupOp{Cancel: true}))
	}
}
