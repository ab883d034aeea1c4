package bridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/internal/grace"
)

// StallTime is how long messages may stand still before their link counts as down.
const StallTime = 5 * time.Second

// A faultKind is one of the things that can stop a link's messages. Each kind is set and
// cleared independently, and Stats shows the first kind that is present.
type faultKind int

const (
	// notStoring says that the Importer cannot store. It outlasts connections.
	notStoring faultKind = iota
	// blocked says that a healthy connection is waiting. It ends with that connection.
	blocked
	// failed is the last failure to connect or to send.
	failed
	faultKinds
)

// A Link is one connection of a bridge, together with all the connections that replace it
// after failures.
type Link struct {
	bridge *Bridge
	name   string
	log    *slog.Logger
	moved  atomic.Bool // it has settled a message since it last connected

	mu     sync.Mutex
	faults [faultKinds]error
}

// NewLink adds a link to b. All calls must come before b is shared.
func (b *Bridge) NewLink(name string) *Link {
	l := &Link{bridge: b, name: name, log: b.log.With("route", name)}
	l.faults[failed] = errors.New("not connected yet")
	b.links = append(b.links, l)
	return l
}

// Keep runs connect in the background, again and again until Close. Each call
// makes a connection, and uses it until that fails or ctx ends.
func (l *Link) Keep(connect func(context.Context) error) {
	ctx := l.bridge.ctx
	l.bridge.running.Go(func() {
		for pause := minPause; ; pause = min(2*pause, maxPause) {
			began := time.Now()
			err := connect(ctx)
			if ctx.Err() != nil {
				return
			}
			l.report(failed, err)
			l.report(blocked, nil)
			if l.moved.Swap(false) || time.Since(began) > 2*DialTimeout {
				pause = minPause
			}
			if grace.Sleep(ctx, pause/2+rand.N(pause/2)) != nil {
				return
			}
		}
	})
}

// Up says that the connection is ready.
func (l *Link) Up() { l.report(failed, nil) }

// Blocked reports why the other system takes nothing from a healthy connection. A nil cause
// reports that it takes messages again.
func (l *Link) Blocked(cause error) { l.report(blocked, cause) }

// AwaitServer calls wait. If wait takes over StallTime, the link counts as blocked, with the
// given cause, until wait has succeeded.
func (l *Link) AwaitServer(cause error, wait func() error) error {
	return l.await(blocked, func() error { return cause }, wait)
}

// await calls wait. If wait takes over StallTime, the link gets the fault that explain
// returns. The fault is cleared if wait succeeds.
func (l *Link) await(kind faultKind, explain, wait func() error) error {
	reported := make(chan struct{})
	timer := time.AfterFunc(StallTime, func() {
		defer close(reported)
		l.report(kind, explain())
	})
	err := wait()
	if !timer.Stop() {
		<-reported
		if err == nil {
			l.report(kind, nil)
		}
	}
	return err
}

// localPort matches the local port in an error's text, which differs from one connection to
// the next.
var localPort = regexp.MustCompile(`:\d+->`)

// report sets one kind of fault, or clears it if cause is nil. It logs the change, unless the
// cause is the same as the last.
func (l *Link) report(kind faultKind, cause error) {
	gist := func(err error) string { return localPort.ReplaceAllString(err.Error(), "") }
	l.mu.Lock()
	last := l.faults[kind]
	l.faults[kind] = cause
	up := cmp.Or(l.faults[:]...) == nil
	l.mu.Unlock()
	switch {
	case up && last != nil:
		l.log.Info("a bridge is up")
	case cause != nil && (last == nil || gist(last) != gist(cause)):
		l.log.Warn("a bridge is down, and keeps trying", "cause", cause)
	}
}

// fault returns why the link's messages are not moving, or nil.
func (l *Link) fault() error {
	if l.bridge.ctx.Err() != nil {
		return errors.New("the bridge is closed")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.faults[:]...)
}

// Drop counts a message that no route takes.
func (l *Link) Drop() { l.bridge.dropped.Add(1) }
