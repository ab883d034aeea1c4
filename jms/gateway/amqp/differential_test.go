package amqp_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/testenv/testrabbit"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

const diffDefaultSeeds, diffDefaultSteps = 12, 300

var (
	diffSeeds   = flag.Uint64("diff-seeds", diffDefaultSeeds, "how many seeds TestNodeAnswersAsRabbitMQDoes runs")
	diffFirst   = flag.Uint64("diff-first", 1, "its first seed")
	diffSteps   = flag.Int("diff-steps", diffDefaultSteps, "how many operations each of its seeds has")
	diffTimeout = flag.Duration("diff-timeout", 30*time.Second, "how long it waits for the two servers to agree")
)

// TestNodeAnswersAsRabbitMQDoes sends the same random operations to RabbitMQ and to a node.
// After each it waits until both are quiet, and compares all that they have sent on every
// channel, and the counts of every queue.
//
// The generator keeps clear of races within RabbitMQ, and of the differences that the manual
// lists. Its comments say where.
func TestNodeAnswersAsRabbitMQDoes(t *testing.T) {
	rabbit := "127.0.0.1:" + testrabbit.Start(t, testenv.TopologyPorts, testrabbit.Config{}).Port
	if version := newDiffServer(t, rabbit).conn(0).version; !strings.HasPrefix(version, "4.2.") {
		t.Skipf("the reference is RabbitMQ 4.2, and this is %s", version)
	}
	unseen := []string{
		"basic.deliver", "basic.get-ok", "Redelivered", "basic.return", "publisher: ack", "publisher: nack", "consumer: basic.cancel", "tx.commit-ok",
		`reason:"rejected"`, `reason:"expired"`, `reason:"maxlen"`, "x-delivery-count", "closed: channel.close", "closed: connection.close",
	}
	passed := 0
	for seed := *diffFirst; seed < *diffFirst+*diffSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newDiffRun(t, rabbit, seed)
			if err := r.play(); err != nil {
				t.Fatal(err)
			}
			passed++
			history := strings.Join(r.history, "\n")
			unseen = slices.DeleteFunc(unseen, func(event string) bool { return strings.Contains(history, event) })
		})
	}
	if *diffFirst == 1 && passed >= diffDefaultSeeds && *diffSteps >= diffDefaultSteps {
		require.Empty(t, unseen, "the generator no longer brings these about")
	}
	// Each fault changes what the node is asked, as if it had misread that.
	for name, fault := range map[string]func(protocol.Method) protocol.Method{
		"binding key": diffFault(func(m *protocol.QueueBind) { m.RoutingKey += "?" }),
		"requeue":     diffFault(func(m *protocol.BasicReject) { m.Requeue = !m.Requeue }),
		"mandatory":   diffFault(func(m *protocol.BasicPublish) { m.Mandatory = false }),
	} {
		t.Run("notices a wrong "+name, func(t *testing.T) {
			var err error
			for seed := uint64(1); err == nil && seed <= 8; seed++ {
				r := newDiffRun(t, rabbit, seed)
				r.node.fault, r.timeout = fault, 200*time.Millisecond
				err = r.play()
			}
			require.ErrorIs(t, err, errDiffers)
			require.ErrorContains(t, err, "-diff-first=")
			require.ErrorContains(t, err, "queue.declare")
		})
	}
}

// diffFault returns a function that changes a copy of each method of one type.
func diffFault[M any](change func(*M)) func(protocol.Method) protocol.Method {
	return func(m protocol.Method) protocol.Method {
		original, ok := any(m).(*M)
		if !ok {
			return m
		}
		changed := *original
		change(&changed)
		return any(&changed).(protocol.Method)
	}
}

var errDiffers = errors.New("the node differs from RabbitMQ")

// A diffRun is one seed, at a new node and at a RabbitMQ that is left as it was found.
type diffRun struct {
	seed         uint64
	rabbit, node *diffServer
	timeout      time.Duration
	history      []string
}

func newDiffRun(t *testing.T, rabbit string, seed uint64) *diffRun {
	node, err := jms.Open(jms.Config{Dir: t.TempDir(), Authorize: func(jms.Access) error { return nil }})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	listener, err := amqp.Listen(node, amqp.Config{Bind: []string{"127.0.0.1:0"}})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	_, address, _ := strings.Cut(listener.Endpoints()[0], "://")
	return &diffRun{seed: seed, rabbit: newDiffServer(t, rabbit), node: newDiffServer(t, address), timeout: *diffTimeout}
}

// play returns the first difference, with the operations that led to it.
func (r *diffRun) play() error {
	g := newDiffGenerator(r.seed, r.rabbit)
	defer g.clear()
	r.rabbit.hidesConsumers, r.node.hidesConsumers = g.features.has("quorum"), g.features.has("quorum")
	for op := range g.operations(*diffSteps) {
		r.history = append(r.history, fmt.Sprintf("%4d %v", len(r.history)+1, op))
		r.rabbit.send(op)
		r.node.send(op)
		if err := r.compare(op); err != nil {
			return fmt.Errorf("seed %d (run it alone with -diff-first=%[1]d -diff-seeds=1), with %v:\n%s\n%w",
				r.seed, g.features, strings.Join(r.history, "\n"), err)
		}
	}
	return nil
}

// compare polls until the servers agree. Two servers that are both still at work could agree
// by chance, so RabbitMQ, which does much in the background, must also stay the same.
func (r *diffRun) compare(op diffOp) error {
	var before []string
	for polls, deadline := 0, time.Now().Add(r.timeout); ; polls++ {
		want, got := r.rabbit.observe(op), r.node.observe(op)
		if err := errors.Join(r.rabbit.err, r.node.err); err != nil {
			return err
		}
		if polls > 0 && slices.Equal(want, before) && slices.Equal(want, got) && !r.rabbit.busy() {
			for _, event := range r.rabbit.events() {
				r.history[len(r.history)-1] += "\n       " + event
			}
			r.rabbit.forget()
			r.node.forget()
			return nil
		}
		if polls > 2 && time.Now().After(deadline) {
			return fmt.Errorf("%w\nRabbitMQ:\n%s\nthe node:\n%s", errDiffers, markMissing(want, got), markMissing(got, want))
		}
		before = want
	}
}

// markMissing returns the lines, and marks each line that the other lines lack.
func markMissing(lines, others []string) string {
	var marked []string
	for _, line := range lines {
		mark := "  "
		if !slices.Contains(others, line) {
			mark = "! "
		}
		marked = append(marked, mark+line)
	}
	return strings.Join(marked, "\n")
}
