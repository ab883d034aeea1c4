package config

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestRulesAllowOnlyWhatTheyList(t *testing.T) {
	authorize := authorizer(load(t, example(t)).doc.Access)
	for a, want := range map[jms.Access]bool{
		{Action: jms.ActionSend, Destination: "queue:orders"}:                                      true,
		{Action: jms.ActionSend, Destination: "exchange:sorting", Endpoint: "tcp://127.0.0.1:9"}:   true,
		{Action: jms.ActionSend, Destination: "queue:ticker", User: "worker"}:                      false,
		{Action: jms.ActionConsume, Destination: "queue:orders"}:                                   false,
		{Action: jms.ActionConsume, Destination: "queue:orders.café", User: "worker"}:              true,
		{Action: jms.ActionConsume, Destination: "topic:prices.*.oil", User: "worker"}:             true,
		{Action: jms.ActionConsume, Destination: "topic:#", User: "worker"}:                        false,
		{Action: jms.ActionConsume, Destination: "queue:orders", Endpoint: "TCP://127.0.0.1:7401"}: true,
		{Action: jms.ActionConsume, Destination: "queue:orders", Endpoint: "tcp://127.0.0.1:7402"}: false,
		{Action: jms.ActionAdminister, User: "ops"}:                                                true,
		{Action: jms.ActionAdminister, User: "worker"}:                                             false,
		{Action: jms.ActionHost, Destination: "queue:elsewhere", Endpoint: "tcp://127.0.0.1:7401"}: true,
		{Action: jms.ActionHost, Destination: "queue:elsewhere", Endpoint: "tcp://127.0.0.1:7402"}: false,
		{Action: jms.ActionHost, Destination: "queue:elsewhere", User: "worker"}:                   false,
	} {
		assert.Equal(t, want, authorize(a) == nil, "%+v", a)
	}
}

func TestWildcardsStopAtTheirOwnKind(t *testing.T) {
	authorize := authorizer(load(t, `access = [
		{users = "*", actions = ["consume", "administer"], destinations = "queue:*"},
		{peers = "*", actions = "host"},
	]`).doc.Access)
	for a, want := range map[jms.Access]bool{
		{Action: jms.ActionConsume, Destination: "queue:q"}:                         true,
		{Action: jms.ActionConsume, Destination: "queue:q", Endpoint: "inproc://a"}: false,
		{Action: jms.ActionConsume, Destination: "topic:q"}:                         false,
		{Action: jms.ActionConsume, Destination: "queue:~outbox/topic:t"}:           false,
		{Action: jms.ActionAdminister}:                                              false,
		{Action: jms.ActionHost, Destination: "queue:q", Endpoint: "inproc://a"}:    true,
		{Action: jms.ActionHost, Destination: "queue:q", User: "ann"}:               false,
	} {
		assert.Equal(t, want, authorize(a) == nil, "%+v", a)
	}
}

// A peer that could call itself a home would be handed the node's messages.
func TestAPeerThatMayOnlySendIsNotTakenForAHome(t *testing.T) {
	node := open(t, load(t, "node.bind = 'inproc://guarded'\nqueues.in = {}\naccess = [{actions = 'send'}]"), Options{}).Node()
	peer := open(t, load(t, "node.peers = 'inproc://guarded'\nqueues.secrets = {}"), Options{}).Node()
	require.NoError(t, peer.Send(t.Context(), jms.Queue("in"), codec.Text("linked")))

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	assert.Error(t, node.Send(ctx, jms.Queue("secrets"), codec.Text("sesame")))
}

func TestRulesThatShutOutEveryDialledHomeDrawAWarning(t *testing.T) {
	for rule, want := range map[string]bool{
		"actions = 'send'":             true,
		"actions = '*', users = 'ops'": true,
		"actions = 'host'":             false,
		"actions = '*', peers = '*'":   false,
	} {
		var log strings.Builder
		f := load(t, "node.peers = 'inproc://absent'\naccess = [{"+rule+"}]")
		require.NoError(t, open(t, f, Options{Node: jms.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}}).Close())
		assert.Equal(t, want, strings.Contains(log.String(), "the action host"), rule)
	}
}

func TestRulesCanNameWhatAMQPProgramsGenerate(t *testing.T) {
	f := load(t, `
		[[access]]
		actions = ["consume", "administer"]
		patterns = ['queue:.*\.celery\.pidbox', ' Queue: [0-9a-f-]{36}$', 'exchange:a|ab', 'queue:.*/x']
		[[access]]
		actions = "declare"
		destinations = "queue:amq.gen-*"`)
	assert.Empty(t, f.Warnings(Options{}))
	authorize := authorizer(f.doc.Access)
	for d, want := range map[jms.Destination]bool{
		"queue:w1@host.celery.pidbox":                 true,
		"queue:w1@host.celery.pidbox.more":            false,
		"exchange:reply.celery.pidbox":                false,
		"queue:0e6f3a52-64b5-3c0e-9c4b-8d1f0a6b7c21":  true,
		"queue:x0e6f3a52-64b5-3c0e-9c4b-8d1f0a6b7c21": false,
		"exchange:ab":     true,
		"exchange:abc":    false,
		"queue:~outbox/x": false,
		"":                false,
	} {
		assert.Equal(t, want, authorize(jms.Access{Action: jms.ActionAdminister, Destination: d}) == nil, d)
	}
	assert.NoError(t, authorize(jms.Access{Action: jms.ActionDeclare, Destination: "queue:amq.gen-JzTY20BRgKO-HjmUJj0wLg"}))
	for pattern, want := range map[string]string{"topic:a.*": "write queue: or exchange:", "^amq": "write queue: or exchange:", "queue:*.a": "no regular expression"} {
		_, err := read("access = [{actions = 'send', patterns = '" + pattern + "'}]")
		assert.ErrorContains(t, err, want)
	}
}
