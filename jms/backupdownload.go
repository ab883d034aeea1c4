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

// A download reads a backup from a node. It asks for a few pieces ahead, and for no more until
// those are read, so the reader sets the pace. All its pieces come over one link, from one snapshot.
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

// startDownload returns once the node has sent the first piece. Until then it follows a set
// to its next leader.
func (a *Admin) startDownload(ctx context.Context) (*download, error) {
	n := a.node
	for {
		home, isSet, err := n.awaitHomeBehind(ctx, a.target)
		if err != nil {
			return nil, err
		}
		if !wire.ValidID(home) {
			return nil, notAnID(home)
		}
		d := &download{ctx: ctx, id: rand.Text()}
		err = n.locked(func() error {
			d.conn = n.conns[home]
			if d.conn == nil {
				return linkLost(home)
			}
			return nil
		})
		if err == nil {
			d.askAhead(1)
			if err = n.wait(ctx, d.pending[0]); err == nil {
				return d, nil
			}
			d.close()
		}
		if !isSet || !n.mayAskNextLeader(ctx, err) {
			return nil, d.explain(n, isSet, err)
		}
		_ = grace.Sleep(ctx, askAgain) // the next round says why ctx has ended
	}
}

func (d *download) request(op wire.BackupOp) wire.Op {
	return wire.Op{Kind: wire.Backup, Needs: []wire.Feature{wire.BacksUp}, Stream: d.id, Backup: &op}
}

// askAhead asks for pieces until so many are pending.
func (d *download) askAhead(window int) {
	n := d.conn.node
	n.mu.Lock()
	defer n.mu.Unlock()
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
	if err := d.conn.node.wait(d.ctx, next); err != nil {
		return d.explain(d.conn.node, d.conn.isSet(), err)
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

// explain replaces an ErrOutcomeUnknown: a backup changes nothing, and has simply failed.
func (d *download) explain(n *Node, isSet bool, err error) error {
	switch {
	case !errors.Is(err, ErrOutcomeUnknown):
		return err
	case d.ctx.Err() != nil:
		return d.ctx.Err()
	case n.Err() != nil:
		return n.Err()
	case isSet:
		return errors.New("the backup was cut short, since the set's leader has changed or the link to it was lost: start it again")
	}
	return errors.New("the backup was cut short, since the link to the node was lost: start it again")
}

// close has the node release its snapshot, unless it has sent all.
func (d *download) close() {
	if !d.ended && d.conn.link.Has(wire.BacksUp) {
		d.conn.link.Send(d.request(wire.BackupOp{Cancel: true}))
	}
}
