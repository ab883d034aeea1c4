package frame

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// Heartbeats returns how often to send, and how long to wait for the peer, given
// its heart-beat header and that this side offered least both ways. Zero is never.
func Heartbeats(header string, least time.Duration) (send, wait time.Duration, err error) {
	if header == "" {
		return 0, 0, nil
	}
	sends, wants, _ := strings.Cut(header, ",")
	var intervals [2]time.Duration
	for i, text := range []string{sends, wants} {
		millis, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil {
			return 0, 0, fmt.Errorf("heart-beat is %.40q: write two numbers of milliseconds, such as 10000,10000", header)
		}
		if millis != 0 {
			intervals[i] = max(least, time.Duration(millis)*time.Millisecond)
		}
	}
	return intervals[1] / 2, intervals[0] * 3, nil
}

// Beat calls send at an interval, until ctx ends.
func Beat(ctx context.Context, interval time.Duration, send func([]byte) error) {
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
			_ = send([]byte{'\n'}) // the reader will learn of a failure
		case <-ctx.Done():
			return
		}
	}
}

// ErrSilent is the error of a read that has run out of patience.
var ErrSilent = errors.New("no heart-beat")

// A Conn fails a read that the peer leaves waiting for too long. Time spent not
// reading is not held against the peer.
type Conn struct {
	net.Conn
	patience atomic.Int64
}

// SetPatience sets how long a read may wait. Zero is for ever.
func (c *Conn) SetPatience(d time.Duration) { c.patience.Store(int64(d)) }

func (c *Conn) Read(p []byte) (int, error) {
	patience := time.Duration(c.patience.Load())
	if patience == 0 {
		return c.Conn.Read(p)
	}
	_ = c.SetReadDeadline(time.Now().Add(patience)) // if that fails, so does the read
	n, err := c.Conn.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("%w for %v", ErrSilent, patience)
	}
	return n, err
}
