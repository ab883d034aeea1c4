//go:build unix

package manual

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// A sender pauses between messages, and keeps only a lead over its consumer, so that
// the test's time does not depend on which of the two is faster.
const (
	pause = 5 * time.Millisecond
	lead  = 10
)

// A load is senders and consumers that work until they are stopped, with a record of every
// message. A message's text is its sender's name and its number, as in "orders-1 17".
type load struct {
	t                  *testing.T
	stopSending        context.CancelFunc
	sending, consuming context.Context
	senders, consumers sync.WaitGroup

	mu        sync.Mutex
	confirmed map[string]int   // by sender, how many
	received  map[string][]int // by sender, the numbers in the order of their arrival
	failures  []error
}

func newLoad(t *testing.T) *load {
	l := &load{t: t, confirmed: map[string]int{}, received: map[string][]int{}}
	var stopConsuming context.CancelFunc
	l.consuming, stopConsuming = context.WithCancel(t.Context())
	l.sending, l.stopSending = context.WithCancel(l.consuming)
	t.Cleanup(func() {
		stopConsuming()
		l.senders.Wait()
		l.consumers.Wait()
	})
	return l
}

func (l *load) fail(what string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, fmt.Errorf("%s: %w", what, err))
}

// send starts a sender, which never tries a message twice. Its messages are one group.
func (l *load) send(node *jms.Node, queue, sender string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.confirmed[sender] = 0
	l.senders.Go(func() {
		pace := time.NewTicker(pause)
		defer pace.Stop()
		for number := 0; l.sending.Err() == nil; number++ {
			m := codec.Text(fmt.Sprint(sender, " ", number))
			m.SetProperty("JMSXGroupID", codec.StringValue(sender))
			ctx, cancel := patient(l.t)
			err := node.Send(ctx, jms.Queue(queue), m)
			cancel()
			if err != nil {
				l.fail("a send of "+sender, err)
				return
			}
			l.mu.Lock()
			l.confirmed[sender]++
			l.mu.Unlock()
			for <-pace.C; l.isFarAhead(sender) && l.sending.Err() == nil; {
				<-pace.C
			}
		}
	})
}

// isFarAhead reports whether a sender should wait for its consumer, if it has one.
func (l *load) isFarAhead(sender string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	received := len(l.received[sender])
	return received > 0 && l.confirmed[sender] > received+lead
}

// consume starts a consumer.
func (l *load) consume(node *jms.Node, queue string) {
	consumer, err := node.Consume(l.consuming, jms.Queue(queue), jms.ConsumerConfig{})
	require.NoError(l.t, err)
	l.consumers.Go(func() {
		for {
			d, err := consumer.Receive(l.consuming)
			if err == nil {
				l.record(d.Message)
				err = d.Ack(l.consuming)
			}
			if l.consuming.Err() != nil {
				return
			}
			if err != nil {
				l.fail("a consumer of "+queue, err)
				return
			}
		}
	})
}

func (l *load) record(m *codec.Message) {
	text, _ := m.Text()
	sender, digits, found := strings.Cut(text, " ")
	if !found { // the page's own, from seq
		sender, digits = "page", text
	}
	number, _ := strconv.Atoi(digits)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.received[sender] = append(l.received[sender], number)
}

// await waits until done, which is called with the lock held. A failure ends the test.
func (l *load) await(what string, done func() bool) {
	l.t.Helper()
	inTime := assert.Eventually(l.t, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.failures) > 0 || done()
	}, time.Minute, 5*time.Millisecond, what)
	l.mu.Lock()
	failures := slices.Clone(l.failures)
	l.mu.Unlock()
	require.Empty(l.t, failures, what)
	if !inTime {
		l.t.FailNow()
	}
}

// awaitProgress waits until each sender has had more messages confirmed, and each
// that has a consumer has had them received.
func (l *load) awaitProgress(step string) {
	l.t.Helper()
	const more = 5
	l.mu.Lock()
	before := maps.Clone(l.confirmed)
	l.mu.Unlock()
	l.await("progress after "+step, func() bool {
		for sender, n := range before {
			if received := len(l.received[sender]); l.confirmed[sender] < n+more || received > 0 && received <= n {
				return false
			}
		}
		return true
	})
}

// assertExactlyOnce judges the record, once the senders have stopped and the queues are empty.
func (l *load) assertExactlyOnce(inOrder func(sender string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	assert.Empty(l.t, l.failures)
	for sender, n := range l.confirmed {
		times := map[int]int{}
		for _, number := range l.received[sender] {
			times[number]++
		}
		var lost, repeated []int
		for number := range n {
			switch {
			case times[number] == 0:
				lost = append(lost, number)
			case times[number] > 1:
				repeated = append(repeated, number)
			}
		}
		assert.Empty(l.t, lost, "lost, of %s", sender)
		assert.Empty(l.t, repeated, "repeated, of %s", sender)
		assert.Len(l.t, times, n, "received, of %s", sender)
		assert.True(l.t, !inOrder(sender) || slices.IsSorted(l.received[sender]), "%s is out of order", sender)
	}
	l.t.Logf("confirmed: %v", l.confirmed)
}
