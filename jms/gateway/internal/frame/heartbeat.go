package frame

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Heartbeats returns how often to send a heart-beat, and how long to wait for the peer's.
// Header is the peer's heart-beat header, and least is the interval that this side offered for
// both directions. A result of zero means never.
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
			_ = send([]byte{'\n'}) // after a failure, the next read fails too
		case <-ctx.Done():
			return
		}
	}
}
