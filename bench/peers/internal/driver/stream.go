package driver

// This file has the ways in which Skein sends and receives a stream.

import (
	"context"
	"strconv"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// batchLen is the most messages that one call receives, in the rows with batches.
const batchLen = 64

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
	return func(n int) error {
		m := codec.Bytes(payload)
		m.Destination, m.Type = "queue:orders", "order.placed"
		m.SetProperty("region", codec.StringValue("eu"))
		m.SetProperty("quantity", codec.IntValue(1200))
		id := append(make([]byte, 0, 32), "node-7f3a-"...)
		for i := range n {
			m.ID, m.Timestamp = string(strconv.AppendInt(id, int64(i), 10)), time.Now()
			if err := push.SendMessage(ctx, m); err != nil {
				return err
			}
		}
		return nil
	}
}

func skeinGetFrames(ctx context.Context, t Task, pull *pattern.Pull) flow {
	ms := make([]socket.Msg, batchLen)
	return func(n int) (err error) {
		for got := 1; n > 0; n -= got {
			switch {
			case t.Batch:
				got, err = pull.RecvBatch(ctx, ms[:min(n, len(ms))])
			case t.Fresh:
				ms[0], err = pull.Recv(ctx)
			default:
				err = pull.RecvInto(ctx, &ms[0])
			}
			if err != nil {
				return err
			}
			for i := range got {
				if err := t.check(ms[i].Frames); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func skeinGetEnvelopes(ctx context.Context, t Task, pull *pattern.Pull) flow {
	ms := make([]codec.Message, batchLen)
	return func(n int) (err error) {
		for got, m := 1, &ms[0]; n > 0; n -= got {
			switch {
			case t.Batch:
				got, err = pull.RecvMessageBatch(ctx, ms[:min(n, len(ms))])
			case t.Fresh:
				m, err = pull.RecvMessage(ctx)
			default:
				err = pull.RecvMessageInto(ctx, m)
			}
			for i := 0; i < got && err == nil; i++ {
				if t.Batch {
					m = &ms[i]
				}
				err = t.checkEnvelope(m)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (t *Task) checkEnvelope(m *codec.Message) error {
	body, err := m.Bytes()
	if err == nil && len(body) != t.Size {
		return errSize
	}
	return err
}
