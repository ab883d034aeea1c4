package jms

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

var (
	crashCount = flag.Int("crashes", testenv.Rounds(6, 18), "how many crashes each crash test makes")
	crashSeed  = flag.Uint64("crash-seed", 1, "chooses who crashes, when, and what a disk loses")
)

// A crashSite is where the roles run, each on a disk that outlasts it.
type crashSite interface {
	// launch starts a role. Once crash returns, the role has made its last report.
	launch(role string, life int, report func(string)) (crash func())
	// reopen starts a role's node with no load.
	reopen(role string) *Node
}

// runCrashes crashes roles at random, and then holds what is stored against
// what they were told.
func runCrashes(t *testing.T, site crashSite) {
	random := rand.New(rand.NewPCG(*crashSeed, 0))
	ledger := &crashLedger{events: map[string]map[string]bool{}}
	running, crashes := map[string]func(){}, map[string]int{}
	stop := func() {
		for role, crash := range running {
			delete(running, role)
			crash()
		}
	}
	defer stop()

	for life := range *crashCount {
		for _, role := range crashRoles {
			if running[role] == nil {
				running[role] = site.launch(role, life, ledger.note)
			}
		}
		if life == 0 || random.IntN(4) > 0 { // the other crashes come during recovery
			ledger.awaitProgress(t)
		}
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		role := crashRoles[random.IntN(len(crashRoles))]
		crash := running[role]
		delete(running, role)
		crash()
		crashes[role]++
	}
	stop()

	home, producer := site.reopen("home"), site.reopen("producer")
	require.NoError(t, producer.Flush(within(t, time.Minute)))
	assert.Zero(t, queueStats(producer, "dead-letters").Messages)
	t.Logf("seed %d, crashes %v, events %v", *crashSeed, crashes, ledger.totals())
	ledger.audit(t, home)
}

// A crashLedger holds the reports of the roles, which are an event and the text
// of a message.
type crashLedger struct {
	mu     sync.Mutex
	events map[string]map[string]bool
	faults []string
}

func (l *crashLedger) note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	event, id, _ := strings.Cut(line, " ")
	switch {
	case event != "received" && !slices.Contains(crashConfirmations, event):
		l.faults = append(l.faults, line)
	case event == "received" && l.events["acknowledged"][id]:
		l.faults = append(l.faults, "delivered after its acknowledgement: "+id)
	case event == "committed" && l.events[event][id]:
		l.faults = append(l.faults, "committed twice: "+id)
	case l.events[event] == nil:
		l.events[event] = map[string]bool{id: true}
	default:
		l.events[event][id] = true
	}
}

func (l *crashLedger) totals() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := map[string]int{}
	for event, ids := range l.events {
		totals[event] = len(ids)
	}
	return totals
}

// awaitProgress waits for one more confirmation of every kind.
func (l *crashLedger) awaitProgress(t *testing.T) {
	before := l.totals()
	if !assert.Eventually(t, func() bool {
		now := l.totals()
		return !slices.ContainsFunc(crashConfirmations, func(event string) bool { return now[event] == before[event] })
	}, time.Minute, 2*time.Millisecond) {
		now := l.totals()
		l.mu.Lock()
		defer l.mu.Unlock()
		t.Fatalf("the load is stuck: from %v to %v, with faults %q", before, now, l.faults)
	}
}

func (l *crashLedger) audit(t *testing.T, home *Node) {
	// Copies are counted by text, which starts with the queue it was sent to.
	copies, output := map[string]int{}, map[string]bool{}
	for _, queue := range crashQueues {
		for m, err := range home.Browse(within(t, 5*time.Minute), Queue(queue), "") {
			require.NoError(t, err)
			id := text(t, m)
			copies[id]++
			output[id] = queue == "output"
		}
	}
	found := map[string][]string{}
	check := func(ok bool, fault, id string) {
		if !ok {
			found[fault] = append(found[fault], id)
		}
	}
	for id, count := range copies {
		check(count == 1, "stored twice", id)
		check(!l.events["acknowledged"][id], "stored after its acknowledgement", id)
	}
	for _, way := range []string{"Send", "SendAsync", "Post"} {
		for id := range l.events[way] {
			// An Ack may have taken effect although its consumer was never told so.
			check(copies[id] > 0 || l.events["received"][id], "lost after "+way, id)
		}
	}
	for id := range l.events["committed"] {
		check(output[id], "not moved by its commit", id)
	}
	for _, fault := range l.faults {
		kind, detail, _ := strings.Cut(fault, ": ")
		check(false, cmp.Or(kind, "blank report"), detail)
	}
	for _, fault := range slices.Sorted(maps.Keys(found)) {
		t.Errorf("%s: %d, such as %q", fault, len(found[fault]), found[fault][0])
	}
}
