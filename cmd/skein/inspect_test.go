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

func TestASubscriptionIsBrowsedAndPurgedByAnyOfItsNames(t *testing.T) {
	_, stopped := stoppedNode(t, "--topic", "t.#")
	for _, try := range []func(string, string, ...string) outcome{startHome(t, "--admin").try, stopped} {
		succeeds(t, try("", "admin create subscription a --topic t.# --client-id shop"))
		assert.Regexp(t, `^RESOURCE +SETTINGS\nsubscription:a +client_id=shop .*t.#.*\n$`, succeeds(t, try("", "admin list subscriptions")))
		assert.Regexp(t, `^\[{"name":"a","client_id":"shop",.*}]\n$`, succeeds(t, try("", "admin list subscriptions --json")))
		assert.Regexp(t, `~durable/shop/a .* durable subscription to topic:t.#\n`, succeeds(t, try("", "admin list queues")))
		for _, name := range []string{"queue:~durable/shop/a", "~durable/shop/a", "Subscription:a --client-id shop", "topic:t.x --subscription a --client-id shop"} {
			succeeds(t, try("tea", "put topic:t.x"))
			assert.Equal(t, "tea\n", succeeds(t, try("", "browse "+name)), name)
			assert.Regexp(t, `\nready .* tea\n$`, succeeds(t, try("", "browse --all "+name)), name)
			assert.Equal(t, "dropped 1 message from queue:~durable/shop/a\n", succeeds(t, try("", "admin purge "+name)), name)
		}
		fails(t, try("", "browse subscription:a"), "no subscription a without a client id")
		fails(t, try("", "browse queue:~durable//a"), "~durable//a")
		fails(t, try("", "admin purge topic:u --subscription a --client-id shop"), "is for topic:t.#, and not for topic:u")
	}
}

func TestBrowseShowsStatesAndDropDeletesOnlyWhatIsChosen(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("later\x1b[2J", "put queue:q --delay 1h --id late")
	h.do("tea", "put queue:q --id tea --property region=eu")
	h.do("milk", "put queue:q --id milk")
	assert.Equal(t, "tea\nmilk\n", h.do("", "browse queue:q"))
	assert.Equal(t, h.do("", "browse queue:q -f envelope"), h.do("", "browse queue:q --json"))
	assert.Regexp(t, `^STATE .*\nready +tea .*\nready +milk .*\ndelayed +late +0 .*Z .*later\\x1b\[2J\n$`, h.do("", "browse queue:q --all"))
	var line stateLine
	require.NoError(t, json.Unmarshal([]byte(h.do("", "browse queue:q --state Delayed,retrying --json")), &line))
	assert.Equal(t, jms.MessageDelayed, line.State)
	assert.WithinDuration(t, time.Now().Add(time.Hour), line.Due, 10*time.Minute)
	assert.Zero(t, line.Arrived, "its wait has yet to begin")
	assert.Contains(t, string(line.Envelope), `"body":"later`)

	for _, args := range [][]string{
		{"purge", "--id", ""}, {"purge", "--id", " "}, {"purge", "--id="}, {"purge", "--selector", ""}, {"purge", "--selector", "region ="},
	} {
		assert.Equal(t, exitUsage, h.try("", "admin "+args[0]+" queue:q", args[1:]...).status, args)
	}
	got := h.try("", "admin purge queue:q --id late --id typo --json")
	assert.JSONEq(t, `{"queue":"queue:q","dropped":1,"held":0,"missing":["typo"]}`, succeeds(t, got))
	assert.Contains(t, got.stderr, `"typo"`)
	assert.Equal(t, "dropped 1 message from queue:q\n", h.do("", "admin purge queue:q --selector", "region = 'eu'"))
	assert.Equal(t, 1, strings.Count(h.do("", "browse queue:q --all -f envelope"), "\n"))
}

func TestATableShowsBytesThatAreText(t *testing.T) {
	long := strings.Repeat("€", 1000) // whose start ends within a letter
	assert.Equal(t, `{"tea":1}\x1b`, bodyCell(codec.Bytes([]byte("{\"tea\":1}\x1b"))), "as AMQP clients send it")
	assert.Equal(t, bodyCell(codec.Text("a"+long)), bodyCell(codec.Bytes([]byte("a"+long))))
	assert.Equal(t, "(bytes)", bodyCell(codec.Bytes([]byte{0x89, 'P', 'N', 'G'})))
}

func TestListConsumersSaysWhoHoldsAMessage(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("tea", "put queue:q --id order-1")
	client, err := jms.Open(jms.Config{Peers: []string{h.addr}})
	require.NoError(t, err)
	defer client.Close()
	c, err := client.Consume(t.Context(), jms.Queue("q"), jms.ConsumerConfig{Selector: "JMSPriority > 0"})
	require.NoError(t, err)
	d, err := c.Receive(t.Context())
	require.NoError(t, err)
	require.NoError(t, d.Extend(t.Context(), time.Hour))

	assert.Regexp(t, `\nq +`+client.ID()+` +skein +- +\S*127.0.0.1:\d+ +active +512 +\d+ +1 +0 +\w+ +order-1 +JMSPriority > 0\n$`, h.do("", "admin list consumers"))
	assert.Regexp(t, `\nheld +order-1 +1 .*127.0.0.1:\d+ `, h.do("", "browse queue:q --id order-1"))
	assert.Equal(t, "dropped 0 messages from queue:q, and left 1 held\n", h.do("", "admin purge queue:q --id order-1"))
	var listed consumerList
	require.NoError(t, json.Unmarshal([]byte(h.do("", "admin list consumers queue:q --json")), &listed))
	assert.Equal(t, "order-1", listed[0].Held[0].ID)
	assert.Equal(t, "[]\n", h.do("", "admin list consumers topic:t.a --json"))
	fails(t, h.try("", "admin list consumers queue:typo"), "no queue:typo")
	assert.Equal(t, exitUsage, h.try("", "admin list queues queue:q").status)
}

func TestListMembersNeedsDiscovery(t *testing.T) {
	fails(t, startHome(t, "--admin").try("", "admin list members"), "has no discovery")
	h := startHome(t, "--admin", "--config", writeFile(t, "[discovery]\nname = 'first'\nbind = '127.0.0.1:*'"))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Regexp(c, `\nfirst +\w+ +127.0.0.1:\d+ +`+h.addr+` +alive +self +queue:q,topic:t.#\n`, h.try("", "admin list members").stdout)
	}, testTimeout, 10*time.Millisecond)
}

func TestLookingIntoANodeIsDeniedUnlessAllowed(t *testing.T) {
	h := startHome(t)
	for _, line := range []string{"admin list consumers", "admin list members", "admin purge queue:q --id 1", "browse queue:q --all"} {
		got := h.try("", line)
		fails(t, got, "not allowed.*--admin")
		assert.Empty(t, got.stdout, line)
	}
}
