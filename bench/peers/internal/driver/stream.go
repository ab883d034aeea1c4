package driver

// This file has the ways in which Skein sends and receives a stream.

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// batchLen is the most messages that one call receives, in the rows with batches.
const batchLen = 64

const destination = "queue:orders"

func skeinPut(ctx context.Context, t Task, push *pattern.Push) flow {
	payload := t.payload()
	if !t.Envelope {
		return func(n int) error {
			for range n {
				if err := push.Send(ctx, payload); err != nil {
					return err
				}
			}
			return nil
		}
	}
	ids, start := new([4096]string), time.Now().UnixMilli()
	for i := range ids {
		ids[i] = newID(1_000_000 + i)
	}
	return func(n int) error {
		m := codec.Bytes(payload)
		m.Destination, m.Type = destination, "order.placed"
		m.SetProperty("region", codec.StringValue("eu"))
		m.SetProperty("quantity", codec.IntValue(1200))
		for i := range n {
			if t.Clock {
				m.ID, m.Timestamp = newID(i), time.Now()
			} else {
				m.ID, m.Timestamp = ids[i%len(ids)], time.UnixMilli(start+int64(i))
			}
			if err := push.SendMessage(ctx, m); err != nil {
				return err
			}
		}
		return nil
	}
}

func newID(n int) string {
	var room [32]byte
	return string(strconv.AppendInt(append(room[:0], "node-7f3a-"...), int64(n), 10))
}

func skeinGetFrames(ctx context.Context, t Task, pull *pattern.Pull) flow {
	if t.Batch {
		return inBatches(ctx, pull.RecvBatch, func(m *socket.Msg) error { return t.check(m.Frames) })
	}
	if t.Fresh {
		return func(n int) error {
			for range n {
				m, err := pull.Recv(ctx)
				if err == nil {
					err = t.check(m.Frames)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
	}
	var m socket.Msg
	return func(n int) error {
		for range n {
			err := pull.RecvInto(ctx, &m)
			if err == nil {
				err = t.check(m.Frames)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func skeinGetEnvelopes(ctx context.Context, t Task, pull *pattern.Pull) flow {
	c := &envelopeChecker{size: t.Size}
	if t.Batch {
		return inBatches(ctx, pull.RecvMessageBatch, c.check)
	}
	m := new(codec.Message)
	return func(n int) (err error) {
		for ; n > 0 && err == nil; n-- {
			if t.Fresh {
				m, err = pull.RecvMessage(ctx)
			} else {
				err = pull.RecvMessageInto(ctx, m)
			}
			if err == nil {
				err = c.check(m)
			}
		}
		return err
	}
}

func inBatches[M any](ctx context.Context, recv func(context.Context, []M) (int, error), check func(*M) error) flow {
	batch := make([]M, batchLen)
	return func(n int) (err error) {
		for n > 0 && err == nil {
			var got int
			got, err = recv(ctx, batch[:min(n, len(batch))])
			n -= got
			for i := 0; i < got && err == nil; i++ {
				err = check(&batch[i])
			}
		}
		return err
	}
}

// An envelopeChecker checks the size of each body, and that each envelope is new.
type envelopeChecker struct {
	size   int
	lastID string
}

var errStale = errors.New("received an envelope with the last one's id, or with no destination")

func (c *envelopeChecker) check(m *codec.Message) error {
	if body, err := m.Bytes(); err != nil || len(body) != c.size {
		return errors.Join(err, errSize)
	}
	if m.ID == c.lastID || m.Destination != destination {
		return errStale
	}
	c.lastID = m.ID
	return nil
}
