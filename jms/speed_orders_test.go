package jms_test

import (
	"encoding/hex"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// docs/benchmark-methods.md gives the method of these benchmarks. Each measures once, whatever
// -benchtime says.
var (
	windowIDs   = flag.Int("ids", 10_000_000, "ids in the window of BenchmarkDedup")
	crowdSize   = flag.Int("crowd", 1_000_000, "groups, or messages of one group, in BenchmarkCrowd")
	orderRounds = flag.Int("rounds", 9, "rounds of each comparison")

	orderQueue = jms.Queue("orders")
	orderBody  = backlogBodies(0)
)

const (
	roundSize   = 100_000
	roundGroups = 1000
)

// BenchmarkDedup compares sends to a full dedup window with sends to a plain queue.
func BenchmarkDedup(b *testing.B) {
	dir := b.TempDir()
	plain, dedup := startOrders(b, b.TempDir(), jms.QueueConfig{}), startOrders(b, dir, jms.QueueConfig{DedupWindow: 24 * time.Hour})
	withID := func(m *codec.Message) *codec.Message {
		m.ID = randomName()
		return m
	}
	first := withID(codec.Text(""))
	sendOrders(b, dedup, 1, func(int) *codec.Message { return first })
	for left := *windowIDs; left > 0; left -= 10 * roundSize {
		sendOrders(b, dedup, min(left, 10*roundSize), func(int) *codec.Message { return withID(codec.Text("")) })
		dedup.purge(b)
	}
	round := func(home *homeProcess) func() []float64 {
		return func() []float64 {
			return []float64{sendOrders(b, home, roundSize, func(int) *codec.Message { return withID(codec.Bytes(orderBody())) })}
		}
	}
	compare(b, []string{"send"}, round(plain), round(dedup))
	memory := dedup.peakMemory(b)
	dedup.kill()

	began := time.Now()
	dedup = startHomeProcess(b, dir)
	receipt, err := dedup.client.SendAsync(b.Context(), orderQueue, first)
	require.NoError(b, err)
	require.NoError(b, receipt.Wait(b.Context()))
	require.True(b, receipt.Repeat(), "the first id is still in the window")
	b.ReportMetric(time.Since(began).Seconds(), "reopen-s")
	b.ReportMetric(max(memory, dedup.peakMemory(b)), "peak-RSS-MiB")
}

// BenchmarkGroups compares an ordered queue with a plain one that gets the same messages.
func BenchmarkGroups(b *testing.B) {
	plain, ordered := startOrders(b, b.TempDir(), jms.QueueConfig{}), startOrders(b, b.TempDir(), jms.QueueConfig{Ordered: true})
	compare(b, []string{"send", "receive"}, func() []float64 { return passGroups(b, plain) }, func() []float64 { return passGroups(b, ordered) })
	b.ReportMetric(ordered.peakMemory(b), "peak-RSS-MiB")
}

// BenchmarkCrowd compares an ordered queue that holds a crowd with one that does not.
func BenchmarkCrowd(b *testing.B) {
	stuck := func(group string) *codec.Message {
		m := inGroup(group, 0)
		m.DeliveryTime = time.Now().Add(time.Hour)
		return m
	}
	for name, crowd := range map[string]func(i int) *codec.Message{
		"waiting groups": func(int) *codec.Message { return stuck(randomName()) },
		"one stuck group": func(i int) *codec.Message {
			if i == 0 {
				return stuck("8 stuck") // in the middle of the other names
			}
			return inGroup("8 stuck", i)
		},
	} {
		b.Run(name, func(b *testing.B) {
			cfg := jms.QueueConfig{Ordered: true}
			alone, crowded := startOrders(b, b.TempDir(), cfg), startOrders(b, b.TempDir(), cfg)
			b.ReportMetric(sendOrders(b, crowded, *crowdSize, crowd), "crowd-send/s")
			compare(b, []string{"send", "receive"}, func() []float64 { return passGroups(b, alone) }, func() []float64 { return passGroups(b, crowded) })
			b.ReportMetric(alone.peakMemory(b), "base-RSS-MiB")
			b.ReportMetric(crowded.peakMemory(b), "peak-RSS-MiB")
		})
	}
}

// BenchmarkManyGroups passes one message of each of very many groups through a queue.
func BenchmarkManyGroups(b *testing.B) {
	home := startOrders(b, b.TempDir(), jms.QueueConfig{Ordered: true})
	b.ReportMetric(sendOrders(b, home, *crowdSize, func(int) *codec.Message { return inGroup(randomName(), 0) }), "send/s")
	b.ReportMetric(receiveOrders(b, home, *crowdSize, func(*jms.Delivery) {}), "receive/s")
	b.ReportMetric(home.peakMemory(b), "peak-RSS-MiB")
	b.ReportMetric(0, "ns/op")
}

func startOrders(b *testing.B, dir string, cfg jms.QueueConfig) *homeProcess {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	home := startHomeProcess(b, dir)
	require.NoError(b, home.admin.Declare(b.Context(), jms.Resources{Queues: map[string]jms.QueueConfig{orderQueue.Name(): cfg}}))
	return home
}

func (h *homeProcess) purge(b *testing.B) {
	_, err := h.admin.Purge(b.Context(), orderQueue)
	require.NoError(b, err)
}

// compare runs rounds of two kinds in turn, each of which returns some rates. For each
// rate it reports the medians, and the median of the rounds' own ratios.
func compare(b *testing.B, rates []string, base, other func() []float64) {
	figures := map[string][]float64{}
	for round := range *orderRounds {
		var ofBase, ofOther []float64
		if round%2 == 0 {
			ofBase, ofOther = base(), other()
		} else {
			ofOther, ofBase = other(), base()
		}
		for i, rate := range rates {
			for unit, value := range map[string]float64{"base-" + rate + "/s": ofBase[i], rate + "/s": ofOther[i], rate + "-ratio": ofOther[i] / ofBase[i]} {
				figures[unit] = append(figures[unit], value)
			}
		}
	}
	for unit, values := range figures {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
	b.ReportMetric(0, "ns/op")
}

// randomName is as long as a UUID, and in no order.
func randomName() string {
	var name [18]byte
	for i := range name {
		name[i] = byte(rand.Uint32())
	}
	return hex.EncodeToString(name[:])
}

func inGroup(group string, number int) *codec.Message {
	m := codec.Bytes(orderBody())
	m.SetProperty(jms.GroupID, codec.StringValue(group))
	m.SetProperty("number", codec.IntValue(int64(number)))
	return m
}

// passGroups sends a round's messages, each to a random one of some new groups, and then
// receives them. It checks the order of each group, and returns the two rates.
func passGroups(b *testing.B, home *homeProcess) []float64 {
	groups, last := make([]string, roundGroups), map[string]int64{}
	for i := range groups {
		groups[i] = randomName()
	}
	sent := sendOrders(b, home, roundSize, func(i int) *codec.Message { return inGroup(groups[rand.N(len(groups))], i+1) })
	return []float64{sent, receiveOrders(b, home, roundSize, func(d *jms.Delivery) {
		group, _ := d.Property(jms.GroupID).AsString()
		number, _ := d.Property("number").AsInt()
		if number <= last[group] {
			b.Fatalf("message %d of group %q came after %d", number, group, last[group])
		}
		last[group] = number
	})}
}

// sendOrders sends with 256 in flight, and returns how many it sent a second.
func sendOrders(b *testing.B, home *homeProcess, count int, message func(i int) *codec.Message) float64 {
	began, window := time.Now(), make([]*jms.Receipt, 256)
	for i := range count + len(window) {
		receipt := &window[i%len(window)]
		var err error
		if *receipt != nil {
			err = (*receipt).Wait(b.Context())
			if (*receipt).Repeat() {
				b.Fatal("a new id was taken for a repeat")
			}
		}
		if i < count && err == nil {
			*receipt, err = home.client.SendAsync(b.Context(), orderQueue, message(i))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	return float64(count) / time.Since(began).Seconds()
}

// receiveOrders receives in a DupsOK session, and returns how many it received a second.
func receiveOrders(b *testing.B, home *homeProcess, count int, check func(*jms.Delivery)) float64 {
	began := time.Now()
	session, err := home.client.NewSession(jms.SessionConfig{Mode: jms.DupsOK})
	require.NoError(b, err)
	consumer, err := session.Consume(b.Context(), orderQueue, jms.ConsumerConfig{})
	require.NoError(b, err)
	for range count {
		d, err := consumer.Receive(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		check(d)
	}
	require.NoError(b, session.Close()) // which waits for the acknowledgements
	return float64(count) / time.Since(began).Seconds()
}
