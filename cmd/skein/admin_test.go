package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestAdministrationIsDeniedUnlessAllowed(t *testing.T) {
	h := startHome(t)
	for _, line := range []string{"admin list", "admin create queue new", "admin purge queue:q", "admin delete queue:q", "admin redrive", "top"} {
		fails(t, h.try("", line), "not allowed.*--admin")
	}
}

func TestAdminCreatesListsAndDeletes(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create queue audit --max-deliveries 3 --storage Transient")
	h.do("", "admin create exchange exchange:mail --kind HEADERS")
	h.do("", "admin create subscription all --topic t.#")
	h.do("", "admin bind exchange:mail queue:audit --match n=5 --type at=string --present by")
	h.do("tea", "put exchange:mail --property n=5 --property at=noon --property by=ann")
	fails(t, h.try("tea", "put exchange:mail --property n=5"), "no binding")
	assert.Equal(t, "tea\n", h.do("", "browse queue:audit"))

	assert.Regexp(t, `(?s)queue:audit +storage=transient .*max_deliveries=3.*subscription:all.*exchange:mail +kind=headers.*n=5`, h.do("", "admin list"))
	for _, what := range []string{"resources", "queues", "bindings", "peers", "outbox"} {
		assert.True(t, json.Valid([]byte(h.do("", "admin list --json", what))), what)
	}
	var queues []jms.QueueStats
	require.NoError(t, json.Unmarshal([]byte(h.do("", "admin list queues --json")), &queues))
	assert.Equal(t, "audit", queues[0].Name)
	assert.EqualValues(t, 1, queues[0].Messages)

	assert.Equal(t, "dropped 1 message from queue:audit\n", h.do("", "admin purge queue:audit"))
	h.do("", "admin unbind exchange:mail queue:audit --match n=5 --type at=string --present by")
	assert.Equal(t, "[]\n", h.do("", "admin list bindings --json"))
	for _, resource := range []string{"queue:audit", "exchange:mail", "subscription:all"} {
		h.do("", "admin delete", resource)
		assert.NotContains(t, h.do("", "admin list"), resource)
	}
	fails(t, h.try("", "admin delete queue:audit"), "audit")
}

func TestAdminBindsAnExchangeAndShowsAnExactKeySafely(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create exchange front")
	h.do("", "admin create exchange back --internal --kind fanout")
	h.do("", "admin bind exchange:back queue:q")
	h.do("", "admin bind exchange:front exchange:back --key", " k ")
	const odd = " e\u0301\x1b[2J"
	h.do("", "admin bind exchange:front queue:q --exact-key --key", odd)
	h.do("tea", "put exchange:front --key k")
	fails(t, h.try("tea", "put exchange:back"), "internal")
	assert.Equal(t, "tea\n", h.do("", "browse queue:q"))

	assert.Regexp(t, `(?s)kind=fanout .*internal\n.*exchange:front +exchange:back +k .*exchange:front +queue:q +exactly " e\\u0301\\x1b\[2J"`, h.do("", "admin list"))
	var listed []bindingEntry
	require.NoError(t, json.Unmarshal([]byte(h.do("", "admin list bindings --json")), &listed))
	assert.Equal(t, []bindingEntry{{Exchange: "front", ToExchange: "back", Key: "k"}, {Exchange: "front", Queue: "q", Key: odd, ExactKey: true}}, listed[1:])

	h.do("", "admin unbind exchange:front exchange:back --key k")
	h.do("", "admin unbind exchange:front queue:q --exact-key --key", odd)
	assert.NotContains(t, h.do("", "admin list bindings"), "front")
}

func TestApplyDeclaresAllOfAFileOrNone(t *testing.T) {
	h := startHome(t, "--admin")
	fails(t, h.try("", "admin apply", writeFile(t, "[queues.new]\n[[bindings]]\nqueue = 'new'\nexchange = 'absent'")), "absent")
	assert.NotContains(t, h.do("", "admin list"), "queue:new")
	h.do("", "admin apply", writeFile(t, "[queues.new]\n[exchanges.by-key]\n[[bindings]]\nqueue = 'new'\nexchange = 'by-key'\nkey = 'k'"))
	h.do("tea", "put exchange:by-key --key k")
	assert.Equal(t, "tea\n", h.do("", "browse queue:new"))
}

func TestRedriveMovesDeadLettersBack(t *testing.T) {
	h := startHome(t, "--admin")
	client, err := jms.Open(jms.Config{Peers: []string{h.addr}})
	require.NoError(t, err)
	defer client.Close()
	c, err := client.Consume(t.Context(), jms.Queue("q"), jms.ConsumerConfig{})
	require.NoError(t, err)
	for _, n := range []string{"1", "2"} {
		h.do(n, "put queue:q --property n="+n)
		d, err := c.Receive(t.Context())
		require.NoError(t, err)
		require.NoError(t, d.DeadLetter(t.Context(), "bad"))
	}
	require.NoError(t, c.Close())
	assert.Contains(t, h.do("", "admin redrive --selector", "n = 2"), "moved 1 message")
	assert.Equal(t, "2\n", h.do("", "browse queue:q"))
	assert.Equal(t, "1\n", h.do("", "browse queue:dead-letters"))
}

func TestReleaseWarnsOfDuplicatesFirst(t *testing.T) {
	spare, err := jms.Open(jms.Config{Bind: anyPort, Resources: jms.Resources{Queues: withDefaults([]string{"q"})}})
	require.NoError(t, err)
	defer spare.Close()
	arrived, resume := make(chan struct{}), make(chan struct{})
	silent, err := jms.Open(jms.Config{Bind: anyPort, Intercept: func(jms.Access, *codec.Message) error {
		close(arrived)
		<-resume
		return nil
	}})
	require.NoError(t, err)
	defer silent.Close()
	defer close(resume)
	require.NoError(t, silent.DeclareQueue("q", jms.QueueConfig{}))
	sender, err := jms.Open(jms.Config{Bind: anyPort, Peers: silent.Endpoints(), Authorize: func(jms.Access) error { return nil }})
	require.NoError(t, err)
	defer sender.Close()
	require.NoError(t, sender.Post(t.Context(), jms.Queue("q"), codec.Text("tea")))
	<-arrived
	require.NoError(t, sender.Disconnect(silent.Endpoints()[0]))

	h := home{t: t, addr: sender.Endpoints()[0]}
	require.Eventually(t, func() bool { return strings.Contains(h.do("", "admin list outbox"), "not linked") }, testTimeout, time.Millisecond)
	fails(t, h.try("", "admin release", silent.ID()), "1 message .*--accept-duplicates")
	assert.Equal(t, "released 1 message\n", h.do("", "admin release --accept-duplicates", silent.ID()))
	require.NoError(t, sender.Connect(spare.Endpoints()[0]))
	assert.NoError(t, sender.Flush(t.Context()))
}
