package home

import (
	"fmt"
	"slices"
	"testing"

	"github.com/skeinmq/skein/internal/promise"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestTheFormatKeepsItsPromises(t *testing.T) {
	s := state{next: 1, messages: 2, bytes: 300, delayed: 4, doubt: 5, attended: 6}
	s.bands[1].head, s.bands[1].tail, s.bands[1].count = 7, 8, 9
	r := record{arrived: 1, expires: 300, deliveries: 3, doom: "doom", origin: "origin"}
	b := wire.Binding{Queue: "q", Exchange: "e", Key: "k", Any: true, Match: []wire.Condition{{Property: "p", Value: int64(7)}, {Property: "t", Type: "int"}}}
	facts := []string{
		fmt.Sprintf("state: %x", s.encode()),
		fmt.Sprintf("record: %x", r.head(nil)),
		fmt.Sprintf("message's key: %x", numberKey(messageKeys, 258, uint64(place(3, 4)))),
		fmt.Sprintf("binding's key: %q", nameKey(bindingKeys, b.ID())),
		fmt.Sprintf("queues' names: %s %s %s", wire.OutboxPrefix, wire.LanePrefix, wire.DeadLetters),
	}
	for name, prefix := range map[string]byte{
		"attempt": attemptKeys, "binding": bindingKeys, "state": stateKeys, "queue": queueKeys, "topic": topicKeys, "exchange": exchangeKeys,
		"identity": identityKey, "counter": counterKey, "mark": markKeys, "note": noteKeys, "schedule": scheduleKeys, "message": messageKeys,
	} {
		facts = append(facts, fmt.Sprintf("prefix %c: %s", prefix, name))
	}
	promise.Keep(t, "store", slices.Concat(facts,
		promise.Keys[definition]("queue.", "msgpack"), promise.Keys[wire.Exchange]("exchange.", "msgpack"), promise.Keys[wire.Binding]("binding.", "msgpack")))
}
