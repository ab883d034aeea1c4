package jms

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

var modelSeeds = flag.Uint64("model-seeds", uint64(testenv.Rounds(8, 40)), "how many runs to compare with the model of a queue")

const (
	modelSteps         = 250
	modelMaxDeliveries = 3
	// Every step takes whole ticks, and every deadline falls between two.
	modelTick       = 100 * time.Millisecond
	modelAckTimeout = 20*modelTick + modelTick/2
	modelWindow     = 40*modelTick + modelTick/2
	modelLife       = 50*modelTick + modelTick/4 // it may start between two ticks
)

// modelSelectors has one for each consumer. The last is the session's.
var modelSelectors = [...]string{"", "", "colour = 0", "colour = 1", ""}

const modelTransacted = len(modelSelectors) - 1

// TestQueueAgreesWithItsModel has a plain queue for a quarter of its seeds. The rest have
// a dedup window and a time to live, and are ordered: a third of them only from midway.
func TestQueueAgreesWithItsModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			cfg, kind := QueueConfig{AckTimeout: modelAckTimeout, MaxDeliveries: modelMaxDeliveries, RetryDelay: -1}, seed/2%4
			if kind > 0 {
				cfg.DedupWindow, cfg.TimeToLive, cfg.Ordered = modelWindow, modelLife, kind > 1
			}
			testenv.Bubble(t, func(t *testing.T) {
				r := &modelRun{t: t, random: rand.New(rand.NewPCG(seed, 0)), disk: newDisk(), remote: seed%2 == 1, model: newModelQueue(cfg)}
				r.start()
				steps := []func(){
					r.send, r.send, r.send, r.send, r.send, r.post, r.sendBack, r.stage, r.stage, r.finish,
					r.receive, r.receive, r.receive, r.receive, r.receive, r.receive, r.receive,
					r.settle, r.settle, r.settle, r.settle, r.disturb, r.administer,
				}
				for step := range modelSteps {
					if kind == 1 && step > modelSteps/4 && !r.model.Ordered {
						r.makeOrdered()
					}
					steps[r.random.IntN(len(steps))]()
					r.compare()
					r.advance(1)
					r.compare()
				}
			})
		})
	}
}

// A modelRun does each step to a real queue and to the model.
type modelRun struct {
	t      *testing.T
	random *rand.Rand
	disk   *disk
	remote bool // whether the client is another node than the home

	home, client *Node
	session      *Session
	consumers    [len(modelSelectors)]*Consumer

	model      *modelQueue
	made       []*modelMessage
	held, inTx []modelAttempt
	staged     []modelSend
}

func (r *modelRun) start() {
	r.home = startOn(r.t, r.disk, Config{
		Bind:      endpoint(r.t, "home"),
		Resources: queues(r.model.QueueConfig, "orders"),
	})
	r.client = r.home
	if r.remote {
		r.client = join(r.t, r.home)
	}
	var err error
	r.session, err = r.client.NewSession(SessionConfig{Mode: Transacted})
	require.NoError(r.t, err)
	for i := range modelTransacted {
		r.attach(i)
	}
	r.consumers[modelTransacted] = consume(r.t, r.session, orders, ConsumerConfig{Prefetch: -1})
}

func (r *modelRun) attach(i int) {
	r.consumers[i] = consume(r.t, r.client, orders, ConsumerConfig{Selector: modelSelectors[i], Prefetch: -1})
}

func (r *modelRun) advance(ticks int) {
	for range ticks {
		time.Sleep(modelTick)
		r.catchUp()
	}
}

func (r *modelRun) catchUp() {
	synctest.Wait()
	r.model.catchUp()
	r.model.learnOrder(func() []string { return browse(r.t, r.client, orders) })
}

func (r *modelRun) pause() time.Duration {
	return time.Duration(r.random.IntN(30))*modelTick + modelTick/2
}

func (r *modelRun) disturb() {
	switch r.random.IntN(5) {
	case 0:
		r.t.Log("restart")
		require.NoError(r.t, r.client.Close())
		synctest.Wait()
		require.NoError(r.t, r.home.Close())
		r.giveBack(slices.Concat(r.held, r.inTx)...)
		r.held, r.inTx, r.staged = nil, nil, nil
		r.model.catchUp()
		r.model.counts = Counts{}
		r.start()
		// What expired as it was given back may be counted by either node.
		synctest.Wait()
		r.model.counts.Expired = queueStats(r.home, "orders").Expired
	case 1, 2:
		i := r.random.IntN(modelTransacted)
		r.t.Log("replace consumer", i)
		require.NoError(r.t, r.consumers[i].Close())
		r.held = slices.DeleteFunc(r.held, func(a modelAttempt) bool {
			if a.consumer == i {
				r.giveBack(a)
			}
			return a.consumer == i
		})
		r.attach(i)
	default:
		ticks := r.random.IntN(30)
		r.t.Log("wait for", ticks, "ticks")
		r.advance(ticks)
	}
}

// administer redrives a dead letter or, now and then, purges the queue.
func (r *modelRun) administer() {
	admin := r.home.Admin(r.home.ID())
	if r.random.IntN(8) == 0 {
		r.t.Log("purge")
		dropped, err := admin.Purge(soon(r.t), orders)
		require.NoError(r.t, err)
		require.EqualValues(r.t, r.model.purge(), dropped)
	} else if dead := r.model.dead; len(dead) > 0 {
		m := dead[r.random.IntN(len(dead))]
		r.t.Log("redrive", m)
		moved, _, err := admin.Redrive(soon(r.t), deadLetters, "number = "+m.text)
		require.NoError(r.t, err)
		require.EqualValues(r.t, 1, moved)
		r.model.redrive(m)
	}
}

// makeOrdered does nothing while a consumer has a message of some group, since the
// queue would then wait for that.
func (r *modelRun) makeOrdered() {
	if slices.ContainsFunc(r.model.messages, func(m *modelMessage) bool { return m.held() && m.group != "" }) {
		return
	}
	r.t.Log("make ordered")
	r.model.makeOrdered()
	require.NoError(r.t, r.home.DeclareQueue("orders", r.model.QueueConfig))
	r.compare()
}

func (r *modelRun) compare() {
	r.catchUp()
	r.compareBrowse(modelSelectors[r.random.IntN(len(modelSelectors))])

	want, got := r.model.stats(), queueStats(r.home, "orders")
	want.Name, want.Durable, want.Consumers, want.Bytes, want.Oldest = "orders", true, len(r.consumers), got.Bytes, got.Oldest
	require.Equal(r.t, want, got)
	require.Equal(r.t, got.Messages == 0, got.Bytes == 0, "%d bytes", got.Bytes)
	require.EqualValues(r.t, len(r.model.dead), queueStats(r.home, "dead-letters").Messages)
	if len(r.model.dead) > 0 && r.random.IntN(10) == 0 {
		var texts []string
		for _, m := range r.model.dead {
			texts = append(texts, m.text)
		}
		require.ElementsMatch(r.t, texts, browse(r.t, r.home, deadLetters))
	}
}

func (r *modelRun) compareBrowse(selector string) {
	var got []string
	for m, err := range r.client.Browse(soon(r.t), orders, selector) {
		require.NoError(r.t, err)
		got = append(got, text(r.t, m))
	}
	require.Equal(r.t, r.model.browse(selector), got, "browsing with %q", selector)
}
