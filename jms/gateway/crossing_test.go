package gateway_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
)

const (
	crossing = 10_000
	// awkward would end a header, or start one, if it were not escaped.
	awkward = "é€ a:b\\n\nreceipt:1\r\n\n"
)

// peer runs a script of testdata against a broker, and returns what it prints.
func peer(t *testing.T, python, script string, broker *testenv.Server, args ...string) string {
	cmd := exec.CommandContext(soon(t), python, append([]string{"testdata/" + script, broker.Port}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}

// crossWithFailures moves messages each way through a node in a process of its
// own. The broker restarts, and the node is killed, with both ways under way:
// the node's small queue keeps the rest of the broker's messages waiting.
func crossWithFailures(t *testing.T, broker *testenv.Server, script func(...string) string, routes string, n codec.Value) {
	script("fill", strconv.Itoa(crossing), awkward)
	home := testenv.NewServer(t, testenv.GatewayPorts)
	home.Args = []string{os.Args[0]}
	home.Args[0], _ = os.Executable()
	home.Env = append(os.Environ(), nodeFile+"="+write(t, home.Dir, "node.toml", fmt.Sprintf(`
		node = {dir = "data", bind = "tcp://127.0.0.1:%s"}
		queues = {out = {max_deliveries = 3}, in = {max_messages = 500}}
		[bridges.broker]
		%s`, home.Port, routes)))
	home.Run()
	node, err := jms.Open(jms.Config{Peers: []string{"tcp://127.0.0.1:" + home.Port}})
	require.NoError(t, err)
	defer node.Close()

	in, seen, repeats := consume(t, node, jms.Queue("in")), map[string]bool{}, 0
	var receipts []*jms.Receipt
	for round := range 10 {
		for range crossing / 10 {
			m := with(codec.Text("out "+strconv.Itoa(len(receipts))), "note", awkward)
			m.CorrelationID, m.Type, m.ReplyTo = "c"+strconv.Itoa(len(receipts)), "order", "queue:replies"
			m.SetPriority(7)
			m.SetProperty("n", codec.IntValue(5))
			r, err := node.SendAsync(t.Context(), jms.Queue("out"), m)
			require.NoError(t, err)
			receipts = append(receipts, r)
		}
		require.NoError(t, receipts[len(receipts)-1].Wait(soon(t)))
		switch round {
		case 3:
			broker.Restart()
		case 6:
			home.Stop(os.Kill)
			home.Start()
		}
		for len(seen) < len(receipts) {
			m := next(t, in)
			number, _ := strings.CutPrefix(text(t, m), "in ")
			require.Equal(t, []any{"c" + number, "invoice", "queue:answers", 7, true, codec.StringValue(awkward), n},
				[]any{m.CorrelationID, m.Type, m.ReplyTo, m.Priority(), m.Persistent, m.Property("note"), m.Property("n")})
			if seen[number] {
				repeats++
			}
			seen[number] = true
		}
	}
	for _, r := range receipts {
		require.NoError(t, r.Wait(soon(t)))
	}

	lines := 0
	for line := range strings.Lines(script("drain", strconv.Itoa(crossing))) {
		var got map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &got))
		i, err := strconv.Atoi(strings.TrimPrefix(got["body"].(string), "out "))
		require.NoError(t, err)
		require.Equal(t, map[string]any{
			"body": got["body"], "id": receipts[i].ID(), "correlation": "c" + strconv.Itoa(i), "type": "order", "reply": "replies",
			"priority": 7.0, "persistent": true, "note": awkward, "n": 5.0,
		}, got)
		delete(seen, strconv.Itoa(i))
		lines++
	}
	assert.Empty(t, seen, "messages that never reached the broker")
	t.Logf("repeats: %d in, %d out", repeats, lines-crossing)
}

// samples has every kind of body and of property, and names that mean something
// to a broker.
func samples(t *testing.T) []*codec.Message {
	object, err := codec.Object(map[string]any{"at": time.Unix(7, 9), "list": []any{1, 2.0, nil, []byte{0}}})
	require.NoError(t, err)
	full := with(codec.Text(awkward+"🙂"), "note", awkward)
	full.CorrelationID, full.Type, full.ReplyTo, full.RoutingKey, full.Error = awkward, "t", "topic:news.x", "k.1", "failed"
	full.SetPriority(0)
	for name, value := range map[string]codec.Value{
		"int": codec.IntValue(math.MinInt64), "float": codec.FloatValue(2), "bool": codec.BoolValue(true), "bytes": codec.BytesValue([]byte{0, 0xff}),
		"empty": codec.StringValue(""), "a:b\n&c=d": codec.IntValue(1),
	} {
		full.SetProperty(name, value)
	}
	for _, name := range []string{"destination", "transaction", "content-length", "expires", "CC", "user-id", "app-id", "content-encoding", "skein_kind"} {
		with(full, name, "mine")
	}
	return []*codec.Message{
		full, {}, codec.Text(""), codec.Text("a\x00b"), codec.Bytes([]byte{0, 0xff}), with(codec.Bytes([]byte("{}")), "content-type", "application/json"),
		with(codec.Text("x"), "content-type", "image/svg"), object, codec.Text(strings.Repeat("é", 1<<20)),
		codec.Map(map[string]codec.Value{"f": codec.FloatValue(1), "b": codec.BytesValue([]byte{1})}), codec.Stream(codec.IntValue(1), codec.NilValue()),
	}
}

// comeBackWhole sends messages to a, and expects each of them at b.
func comeBackWhole(t *testing.T, node *jms.Node, messages []*codec.Message) {
	back, want := consume(t, node, b), map[string]*codec.Message{}
	for i, m := range messages {
		m.ID, m.Timestamp, m.Persistent = "id:"+strconv.Itoa(i), time.UnixMilli(1_700_000_000_123).UTC(), true
		want[m.ID] = m
		send(t, node, a, m)
	}
	for seen := map[string]bool{}; len(seen) < len(messages); {
		got := next(t, back)
		seen[got.ID] = true
		m := want[got.ID]
		require.NotNil(t, m, got.ID)
		got.DeleteProperty("skein_via")
		got.DeleteProperty("xmpp_from")
		got.Destination, got.DeliveryCount = "", 0
		if m.RoutingKey == "" {
			got.RoutingKey = "" // AMQP has one for every message
		}
		assert.Equal(t, maps.Collect(m.Properties()), maps.Collect(got.Properties()), m.ID)
		wantBytes, _ := codec.Marshal(m)
		gotBytes, _ := codec.Marshal(got)
		assert.Equal(t, fmt.Sprintf("%d %.600q", len(wantBytes), wantBytes), fmt.Sprintf("%d %.600q", len(gotBytes), gotBytes))
	}
}
