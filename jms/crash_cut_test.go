package jms

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/store"
)

var cutSeeds = flag.Uint64("cut-seeds", uint64(testenv.Rounds(1, 5)), "how many runs of mixed work TestEveryCut makes")

// The nodes of a cut test. The sender links to both homes, and is a home too.
const (
	cutSender = iota
	cutHomeA
	cutHomeB
	cutNodes
)

// TestEveryCutKeepsWhatWasConfirmedAndStoresNothingTwice records mixed work. It
// then starts the nodes again from each moment of the record: with all that they
// had written, as after a kill, and with less, as after a power cut.
func TestEveryCutKeepsWhatWasConfirmedAndStoresNothingTwice(t *testing.T) {
	for seed := range *cutSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tryEveryCut(t, seed, cutScenario{config: cutConfig, work: (*cutWork).runMixed, judge: judgeMixed})
		})
	}
	for seed := range (*cutSeeds + 1) / 2 {
		t.Run(fmt.Sprint("limits and a dead-letter exchange, seed ", seed), func(t *testing.T) {
			tryEveryCut(t, seed, cutScenario{config: cutBoundedConfig, work: (*cutWork).runMixed, judge: judgeMixed})
		})
		t.Run(fmt.Sprint("groups and repeats, seed ", seed), func(t *testing.T) {
			o := &cutOrders{senderIsHome: seed%3 == 1, opening: int(seed)}
			tryEveryCut(t, seed, cutScenario{config: o.config, work: o.run, judge: o.judge})
		})
	}
}

// A cutScenario is some work, and what must hold after any cut of it.
type cutScenario struct {
	// config returns a node's. Limit is for any queues that are limited.
	config func(t *testing.T, node int, limit int64) Config
	work   func(*cutWork)
	// judge returns how the recovered nodes differ from the facts, if they do.
	judge func(t *testing.T, nodes [cutNodes]*Node, facts []cutFact) (fault string)
}

func tryEveryCut(t *testing.T, seed uint64, scenario cutScenario) {
	random, record := rand.New(rand.NewPCG(seed, 0)), &cutRecord{cutScenario: scenario}
	testenv.Bubble(t, func(t *testing.T) { scenario.work(newCutWork(t, random, record)) })
	cuts := record.cuts(random)
	for _, c := range cuts {
		var fault string
		testenv.Bubble(t, func(t *testing.T) { fault = record.recoverFrom(t, c) })
		if fault != "" {
			t.Fatalf("with %v batches kept, in %s: %s", c.kept, c.step, fault)
		}
	}
	t.Logf("%d cuts of %d, %d and %d batches", len(cuts), len(record.batches[0]), len(record.batches[1]), len(record.batches[2]))
}

// A cutRecord is all that some nodes wrote, and what their users were told, in order.
type cutRecord struct {
	cutScenario
	mu      sync.Mutex
	batches [cutNodes][]*store.Batch
	facts   []cutFact
	now     cutMoment
	moments []cutMoment
}

// A cutMoment says how much of a cutRecord there was at one time.
type cutMoment struct {
	written, synced [cutNodes]int
	facts           int
	step            string
	at              time.Time
}

// change makes a new moment.
func (r *cutRecord) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	r.now.at = time.Now()
	r.moments = append(r.moments, r.now)
}

func (r *cutRecord) learn(f cutFact) {
	r.change(func() { r.facts, r.now.facts = append(r.facts, f), len(r.facts)+1 })
}

// A recordedDisk is one node's. Its syncs take a while, so that the other nodes
// can get ahead of what it has synced.
type recordedDisk struct {
	*disk
	record *cutRecord
	node   int
}

const cutSyncTime = time.Millisecond

func (d recordedDisk) Apply(b *store.Batch) error {
	if r := d.record; !b.Empty() {
		r.change(func() {
			r.batches[d.node] = append(r.batches[d.node], b.Clone())
			r.now.written[d.node]++
		})
	}
	return d.disk.Apply(b)
}

func (d recordedDisk) Sync() error {
	r := d.record
	r.mu.Lock()
	covered := r.now.written[d.node]
	r.mu.Unlock()
	time.Sleep(cutSyncTime)
	r.change(func() { r.now.synced[d.node] = max(r.now.synced[d.node], covered) })
	return nil
}

// A cut is a crash of all the nodes at one moment, which each survives with its
// first batches.
type cut struct {
	cutMoment
	kept [cutNodes]int
}

// cuts returns, for each moment, the cuts that keep the most, the least, and
// something between. Of those that keep the same it returns the last, when the
// most had been promised.
func (r *cutRecord) cuts(random *rand.Rand) (cuts []cut) {
	index := map[[cutNodes]int]int{}
	for _, m := range r.moments {
		var between [cutNodes]int
		for node := range cutNodes {
			between[node] = m.synced[node] + random.IntN(m.written[node]-m.synced[node]+1)
		}
		for _, kept := range [][cutNodes]int{m.written, m.synced, between} {
			if i, seen := index[kept]; seen {
				cuts[i].cutMoment = m
			} else {
				index[kept], cuts = len(cuts), append(cuts, cut{m, kept})
			}
		}
	}
	return cuts
}

// recoverFrom starts the nodes from a cut, with room for everything, and lets them
// finish. It returns how the result differs from the model, if it does.
func (r *cutRecord) recoverFrom(t *testing.T, c cut) (fault string) {
	time.Sleep(time.Until(c.at))
	var nodes [cutNodes]*Node
	for node := range cutNodes {
		d := newDisk()
		for _, b := range r.batches[node][:c.kept[node]] {
			require.NoError(t, d.Apply(b.Clone()))
		}
		n, err := open(r.config(t, node, 0), d)
		if err != nil {
			return fmt.Sprintf("node %d does not open: %v", node, err)
		}
		defer n.Close()
		nodes[node] = n
	}
	time.Sleep(2 * cutLongestDelay)
	if err := nodes[cutSender].Flush(soon(t)); err != nil {
		return fmt.Sprintf("the outbox does not empty: %v", err)
	}
	synctest.Wait()
	return r.judge(t, nodes, r.facts[:c.facts])
}

func judgeMixed(t *testing.T, nodes [cutNodes]*Node, facts []cutFact) (fault string) {
	stored, total := map[string][]string{}, int64(0)
	for _, queue := range cutQueues {
		for _, text := range browse(t, nodes[cutSender], Queue(queue)) {
			stored[text] = append(stored[text], queue)
			total++
		}
	}
	for _, n := range nodes {
		for _, q := range n.Stats().Queues {
			total -= q.Messages
		}
	}
	if total != 0 {
		return fmt.Sprintf("the queues have %d messages more than they count", total)
	}
	return judgeCut(facts, stored)
}

// A cutFact is something that a user of the nodes knows about some messages.
type cutFact struct {
	kind  cutFactKind
	texts []string
	// copies is how many queues they were sent to.
	copies int
	// inputs are acknowledged together with the sending of texts.
	inputs []string
}

type cutFactKind int

const (
	cutSending   cutFactKind = iota // they are about to be sent, all or none
	cutSent                         // that has been confirmed
	cutRefused                      // that has been refused
	cutRemoving                     // they are about to be acknowledged, purged or deleted
	cutRemoved                      // that has been confirmed
	cutRedriving                    // they are dead letters, and are about to be redriven
)

// judgeCut is the model. It holds the queues that each message is stored in against
// the facts, and returns the first fault.
func judgeCut(facts []cutFact, stored map[string][]string) (fault string) {
	sent, removing := map[string]bool{}, map[string]bool{}
	for _, f := range facts {
		for _, text := range f.texts {
			switch f.kind {
			case cutSent:
				sent[text] = true
			case cutRemoving:
				removing[text] = true
			case cutRefused, cutRemoved:
				if len(stored[text]) > 0 {
					return fmt.Sprintf("%s was refused or removed, and is in %v", text, stored[text])
				}
			default:
			}
		}
	}
	for _, f := range facts {
		if f.kind != cutSending {
			continue
		}
		happened := len(stored[f.texts[0]]) > 0
		for _, text := range f.texts {
			switch copies := len(stored[text]); {
			case copies > f.copies:
				return fmt.Sprintf("%s is stored twice, in %v", text, stored[text])
			case copies == 0 && sent[text] && !removing[text]:
				return text + " was confirmed, and is lost"
			case copies > 0 && copies < f.copies, happened != (copies > 0):
				return fmt.Sprintf("only a part of %v is stored", f.texts)
			}
		}
		for _, input := range f.inputs {
			if happened == (len(stored[input]) > 0) {
				return fmt.Sprintf("only a part of the move of %s to %v is stored", input, f.texts)
			}
		}
	}
	return ""
}
