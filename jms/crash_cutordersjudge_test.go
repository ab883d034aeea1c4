package jms

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// judge sends every id again, as a producer would after a crash, and then empties the
// queue.
func (o *cutOrders) judge(t *testing.T, nodes [cutNodes]*Node, facts []cutFact) (fault string) {
	sender := nodes[cutSender]
	repeats := o.sendAgain(t, sender, facts)
	received, fault := o.receiveAll(t, sender)
	for node, n := range nodes {
		if s := queueStats(n, "orders"); s.Messages != 0 || s.Waiting != 0 {
			fault = cmp.Or(fault, fmt.Sprintf("node %d has messages that are stuck: %+v", node, s))
		}
	}
	stored := slices.Concat(received, browse(t, sender, deadLetters))
	return cmp.Or(fault, judgeStoredOnce(facts, stored, repeats), o.judgeOrder(facts, received))
}

// sendAgain returns, for each id, whether it was called a repeat.
func (o *cutOrders) sendAgain(t *testing.T, sender *Node, facts []cutFact) (repeats map[string]bool) {
	ctx := soon(t)
	var receipts []*Receipt
	for _, f := range facts {
		if f.kind != cutSending {
			continue
		}
		for _, id := range f.texts {
			receipt, err := sender.SendAsync(ctx, orders, o.message(id, cutSentAgain, 9))
			require.NoError(t, err)
			receipts = append(receipts, receipt)
		}
	}
	repeats = map[string]bool{}
	for _, receipt := range receipts {
		require.NoError(t, receipt.Wait(ctx))
		repeats[receipt.ID()] = receipt.Repeat()
	}
	return repeats
}

// receiveAll empties the queue. In each round it receives every message that it can get before it
// acknowledges any.
func (o *cutOrders) receiveAll(t *testing.T, sender *Node) (texts []string, fault string) {
	ctx, c := soon(t), consume(t, sender, orders, ConsumerConfig{Prefetch: -1})
	defer c.Close()
	for {
		var held []*Delivery
		d, err := c.TryReceive(ctx)
		for ; err == nil; d, err = c.TryReceive(ctx) {
			group := o.groups[d.ID]
			if group != "" && slices.ContainsFunc(held, func(other *Delivery) bool { return o.groups[other.ID] == group }) {
				fault = cmp.Or(fault, fmt.Sprintf("%s is delivered while another of group %s is", d.ID, group))
			}
			held, texts = append(held, d), append(texts, text(t, d.Message))
		}
		require.ErrorIs(t, err, ErrEmpty)
		if len(held) == 0 {
			return texts, fault
		}
		for _, d := range held {
			require.NoError(t, d.Ack(ctx))
		}
	}
}

// judgeStoredOnce holds the texts that were found against the facts.
func judgeStoredOnce(facts []cutFact, stored []string, repeats map[string]bool) (fault string) {
	copies, known := map[string]int{}, map[cutFactKind]map[string]bool{}
	for _, text := range stored {
		copies[text]++
	}
	for _, f := range facts {
		if known[f.kind] == nil {
			known[f.kind] = map[string]bool{}
		}
		for _, id := range f.texts {
			known[f.kind][id] = true
		}
	}
	for _, f := range facts {
		if f.kind != cutSending {
			continue
		}
		for _, id := range f.texts {
			first, again := copies[id], copies[id+cutSentAgain]
			switch {
			case first+again > 1 || copies[id+cutRepeated] > 0:
				return id + " is stored twice"
			case known[cutSent][id] && again > 0:
				return id + " was confirmed, and was no repeat when it was sent again"
			case repeats[id] == (again > 0):
				return fmt.Sprintf("the receipt of %s is wrong to say %v of a repeat", id, repeats[id])
			case known[cutRemoved][id] && first > 0:
				return id + " was removed, and is back"
			case !known[cutRemoving][id] && first+again == 0:
				return id + " is lost"
			case repeats[id] != repeats[f.texts[0]]:
				return fmt.Sprintf("only a part of %v was stored", f.texts)
			}
		}
		for _, input := range f.inputs {
			if repeats[f.texts[0]] == (copies[input] > 0) {
				return fmt.Sprintf("only a part of the move of %s to %v was stored", input, f.texts)
			}
		}
	}
	return ""
}

// judgeOrder checks that each group was received in the order in which its messages
// were sent or last redriven.
func (o *cutOrders) judgeOrder(facts []cutFact, received []string) (fault string) {
	places, count := map[string]int{}, 0
	for _, f := range facts {
		if f.kind == cutSending || f.kind == cutRedriving {
			for _, id := range f.texts {
				count++
				places[id] = count
			}
		}
	}
	last := map[string]string{} // by group
	for _, text := range received {
		id := strings.TrimSuffix(text, cutSentAgain)
		group := o.groups[id]
		if group != "" && places[id] < places[last[group]] {
			return fmt.Sprintf("%s comes after %s in group %s", id, last[group], group)
		}
		last[group] = id
	}
	return ""
}
