package driver

// This file is what the call rows do on every library. The deadlines, the
// values and the checks are here, so that no library is spared any of them.

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The roles of the call rows.
const (
	// Service echoes an order, and lists any number of them as a stream.
	Service = "service"
	// Callers has each of Peers goroutines make one call after another.
	Callers = "callers"
	// Lister receives one stream.
	Lister = "lister"
)

const (
	callTimeout = 5 * time.Second
	// listTimeout is longer than any run, since one stream lasts a whole run.
	listTimeout = 5 * time.Minute
)

var errWrongOrder = errors.New("received another order than the one that was sent")

// An echoFunc sends orders()[i] in a call, and returns the reply.
type echoFunc func(ctx context.Context, i int) (order, error)

// A listFunc asks for a stream of count orders, and passes each to receive.
type listFunc func(ctx context.Context, count int, receive func(order) error) error

// timeEchoes reports the rate of calls. Caller n uses echoes[n].
func timeEchoes(ctx context.Context, t Task, echoes []echoFunc) error {
	all := orders()
	return timeCallers(t, func(caller, n int) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		i := n % len(all)
		got, err := echoes[caller](ctx, i)
		if err == nil && got != all[i] {
			return errWrongOrder
		}
		return err
	})
}

// timeList reports the rate of a stream's items, from its call to its end.
func timeList(ctx context.Context, t Task, list listFunc) error {
	all := orders()
	return timeAfterWarmup(t, func(count int) error {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		received := 0
		err := list(ctx, count, func(got order) error {
			if got != all[received%len(all)] {
				return errWrongOrder
			}
			received++
			return nil
		})
		if err == nil && received != count {
			return fmt.Errorf("the stream had %d orders, not %d", received, count)
		}
		return err
	})
}

// sendList is the server's side of a listFunc.
func sendList[T any](all []T, count int, send func(T) error) error {
	for i := range count {
		if err := send(all[i%len(all)]); err != nil {
			return err
		}
	}
	return nil
}
