package driver

import (
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"
)

// A flow sends, or receives and checks, n messages. The loop is inside it, so
// that no library pays for an indirect call on each message.
type flow func(n int) error

// together runs n calls of f at once, and returns as soon as one fails: the
// others may then wait for ever, and the process is about to exit.
func together(n int, f func(i int) error) error {
	errs := make(chan error, n)
	for i := range n {
		go func() { errs <- f(i) }()
	}
	for range n {
		if err := <-errs; err != nil {
			return err
		}
	}
	return nil
}

func sendAll(count int, puts []flow) error {
	return together(len(puts), func(i int) error { return puts[i](count) })
}

// timeStreams reports the rate from the first message of any stream to the
// last of all.
func timeStreams(count int, gets ...flow) error {
	first := make([]time.Time, len(gets))
	err := together(len(gets), func(i int) error {
		if err := gets[i](1); err != nil {
			return err
		}
		first[i] = time.Now()
		return gets[i](count - 1)
	})
	if err != nil {
		return err
	}
	return reportRate(len(gets)*(count-1), slices.MinFunc(first, time.Time.Compare))
}

// timeWindow reports the rate of echoes. It waits for step of them at a time,
// and then fills the window again.
func timeWindow(count, step int, put, get flow) error {
	// One untimed echo keeps the handshake out of the figure.
	if err := put(1); err != nil {
		return err
	}
	if err := get(1); err != nil {
		return err
	}
	start := time.Now()
	for sent, got := 0, 0; got < count; got += step {
		limit := min(count, got+window)
		if err := put(limit - sent); err != nil {
			return err
		}
		sent = limit
		if err := get(min(step, count-got)); err != nil {
			return err
		}
	}
	return reportRate(count, start)
}

// timeAfterWarmup reports the rate of run, which does the work of all peers. The
// warm-up keeps connecting, and the growth of buffers, out of the figure.
func timeAfterWarmup(t Task, run flow) error {
	if err := run(t.Peers * Warmup(t.Count)); err != nil {
		return err
	}
	start := time.Now()
	if err := run(t.Peers * t.Count); err != nil {
		return err
	}
	return reportRate(t.Peers*t.Count, start)
}

// timeCallers reports the rate of calls from t.Peers goroutines. They draw each
// call's number n from one counter, so that all are busy until the end.
func timeCallers(t Task, call func(caller, n int) error) error {
	return timeAfterWarmup(t, func(calls int) error {
		var drawn atomic.Int64
		return together(t.Peers, func(caller int) error {
			for n := int(drawn.Add(1)); n <= calls; n = int(drawn.Add(1)) {
				if err := call(caller, n); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func reportRate(n int, start time.Time) error {
	return report(Result{Rate: float64(n) / time.Since(start).Seconds()})
}

func timeTrips(count int, trip func() error) error {
	return timeEach(count, func() (time.Duration, error) {
		start := time.Now()
		err := trip()
		return time.Since(start), err
	})
}

// timeArrivals reports how long after its due time each message of pace came.
func timeArrivals(t Task, recv func() ([][]byte, error)) error {
	return timeEach(t.Count, func() (time.Duration, error) {
		frames, err := recv()
		if err != nil {
			return 0, err
		}
		if err := t.check(frames); err != nil {
			return 0, err
		}
		due := int64(binary.NativeEndian.Uint64(frames[0]))
		return time.Duration(time.Now().UnixNano() - due), nil
	})
}

func timeEach(count int, next func() (time.Duration, error)) error {
	us := make([]float64, Warmup(count)+count)
	start := time.Now()
	for i := range us {
		d, err := next()
		if err != nil {
			return err
		}
		us[i] = float64(d) / 1e3
	}
	rate := float64(len(us)) / time.Since(start).Seconds()
	us = us[Warmup(count):]
	slices.Sort(us)
	return report(Result{Rate: rate, P50: us[count/2], P99: us[count*99/100], P999: us[count*999/1000]})
}

// pace stamps each message with the time at which it was due, so that a send
// which stalls is charged for the messages behind it. It watches the clock,
// since a sleep can overshoot by more than the latency to be measured.
func pace(t Task, send func([]byte) error) error {
	payload := t.payload()
	start := time.Now().UnixNano()
	for i := range int64(Warmup(t.Count) + t.Count) {
		due := start + i*int64(time.Second)/int64(t.Rate)
		for time.Now().UnixNano() < due {
			yield()
		}
		binary.NativeEndian.PutUint64(payload, uint64(due))
		if err := send(payload); err != nil {
			return err
		}
	}
	return nil
}
