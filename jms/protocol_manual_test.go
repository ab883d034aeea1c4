package jms

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// protocolSection returns the text under a heading of the page on the protocol.
func protocolSection(t *testing.T, heading string) string {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "protocol.md"))
	require.NoError(t, err)
	_, rest, found := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "# "+heading+"\n")
	require.True(t, found, heading)
	section, _, _ := strings.Cut(rest, "\n#")
	return section
}

// fromJSON returns a value with integers for numbers.
func fromJSON(t *testing.T, text string) any {
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	var whole func(any) any
	whole = func(value any) any {
		switch v := value.(type) {
		case float64:
			return int64(v)
		case []any:
			for i := range v {
				v[i] = whole(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = whole(v[key])
			}
		}
		return value
	}
	return whole(value)
}

// masked returns got with "..." wherever want has that.
func masked(got, want any) any {
	switch want := want.(type) {
	case string:
		if want == "..." {
			return want
		}
	case []any:
		list, _ := got.([]any)
		for i := range min(len(list), len(want)) {
			list[i] = masked(list[i], want[i])
		}
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key := range fields {
			fields[key] = masked(fields[key], want[key])
		}
	}
	return got
}

func toJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// The client here uses another msgpack library, and none of the node's types.
func TestTheManualsExchangeIsWhatANodeSays(t *testing.T) {
	home := startOn(t, pebbleOn(t, vfs.NewMem()), Config{Bind: "tcp://127.0.0.1:*", Authorize: allowAll})
	client := pattern.NewDealer(socket.Config{})
	defer client.Close()
	require.NoError(t, client.Connect(home.Endpoints()[0]))

	exchange := strings.Split(protocolSection(t, "A worked exchange"), "```")[1]
	steps := regexp.MustCompile(`(?m)^([CN]) (\w+) +(.*(?:\n .*)*)`).FindAllStringSubmatch(exchange, -1)
	require.Len(t, steps, len(regexp.MustCompile(`\n\S`).FindAllString(exchange, -1)), "every line is played")
	for _, step := range steps {
		parts := strings.Split(step[3], "\n  + ")
		frames := []any{[]any{1, map[string]any{"type": step[2]}, map[string]any{}, "object", fromJSON(t, parts[0])}}
		for _, payload := range parts[1:] {
			frames = append(frames, fromJSON(t, payload))
		}
		if step[1] == "C" {
			sendPacked(t, client, frames)
		} else {
			require.JSONEq(t, toJSON(t, frames), toJSON(t, masked(receivePacked(t, client), frames)), step[0])
		}
	}
	sendRaw(t, client, wire.Op{Kind: wire.Poll, ID: 99})
	assert.Contains(t, toJSON(t, receivePacked(t, client)), `{"id":99}`, "the node has said nothing else")
}

func sendPacked(t *testing.T, client *pattern.Dealer, values []any) {
	var frames [][]byte
	for _, value := range values {
		frame, err := msgpack.Marshal(value)
		require.NoError(t, err)
		frames = append(frames, frame)
	}
	require.NoError(t, client.Send(soon(t), frames...))
}

func receivePacked(t *testing.T, client *pattern.Dealer) []any {
	msg, err := client.Recv(soon(t))
	require.NoError(t, err)
	values := make([]any, len(msg.Frames))
	for i, frame := range msg.Frames {
		require.NoError(t, msgpack.Unmarshal(frame, &values[i]))
	}
	return values
}

func TestTheManualsDefaultsAreANodes(t *testing.T) {
	home := startOn(t, pebbleOn(t, vfs.NewMem()), Config{Bind: endpoint(t, "home"), Authorize: allowAll})
	client := dialRaw(t, home, wire.Greeting{Node: "client"})
	sendRaw(t, client, wire.Op{Kind: wire.Declare, ID: 1, Resources: &wire.Resources{Queues: []wire.Queue{{Name: "x"}}, Exchanges: []wire.Exchange{{Name: "x"}}}})
	require.Nil(t, awaitRaw(t, client, wire.Reply).Error)

	for _, shape := range []string{"queue", "exchange"} {
		want := map[string]any{"name": "x"}
		for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| \\w+ \\| `(.*?)`").FindAllStringSubmatch(protocolSection(t, shape), -1) {
			if row[2] != "false" { // which is left out
				want[row[1]] = fromJSON(t, row[2])
			}
		}
		sendRaw(t, client, wire.Op{Kind: wire.Describe, ID: 2, Destination: shape + ":x"})
		reply := receivePacked(t, client)[0].([]any)[4].(map[string]any)
		assert.JSONEq(t, toJSON(t, want), toJSON(t, reply["description"].(map[string]any)[shape]))
	}
}

// sendNumbered sends one text under a number, and waits for nothing.
func sendNumbered(t *testing.T, client *pattern.Dealer, seq uint64, text string) {
	m := codec.Text(text)
	m.Destination = string(orders)
	payload, err := codec.Marshal(m)
	require.NoError(t, err)
	sendRaw(t, client, wire.Op{Kind: wire.Send, Stream: "s", Seq: seq, Payloads: [][]byte{payload}})
}

func TestASendStreamsFirstSendOnALinkConfirmsAllBeforeIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders")})
		client := dialRaw(t, home, wire.Greeting{Node: "client", Epoch: "e"})
		confirmed := func(seq uint64, text string) uint64 {
			sendNumbered(t, client, seq, text)
			return awaitRaw(t, client, wire.Confirm).Seq
		}
		assert.EqualValues(t, 5, confirmed(5, "five"))
		assert.EqualValues(t, 5, confirmed(4, "four, which is taken for a repeat"))
		sendNumbered(t, client, 7, "seven, which is ignored")
		assert.EqualValues(t, 6, confirmed(6, "six"))

		require.NoError(t, client.Close())
		synctest.Wait()
		client = dialRaw(t, home, wire.Greeting{Node: "client", Epoch: "e"})
		assert.EqualValues(t, 6, confirmed(6, "six again"), "a new link does not set the stream back")

		require.NoError(t, client.Close())
		synctest.Wait()
		client = dialRaw(t, home, wire.Greeting{Node: "client", Epoch: "e"})
		assert.EqualValues(t, 9, confirmed(9, "nine"), "but it may set it ahead")
		assert.Equal(t, []string{"five", "six", "nine"}, browse(t, home, orders))
	})
}

func TestOnlyADeliveryThatWasStartedCounts(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{MaxDeliveries: 1}, "orders")})
		send(t, home, orders, "poison")
		for _, starts := range []bool{false, false, true} {
			client := dialRaw(t, home, wire.Greeting{Node: "client"})
			sendRaw(t, client, wire.Op{Kind: wire.Attach, Consumer: 1, Destination: string(orders), Credit: 1})
			attempt := awaitRaw(t, client, wire.Deliver).Attempts[0]
			assert.Equal(t, 1, attempt.Count)
			if starts {
				sendRaw(t, client, wire.Op{Kind: wire.Start, ID: 1, Consumer: 1, Tags: []uint64{attempt.Tag}})
				awaitRaw(t, client, wire.Reply)
			}
			require.NoError(t, client.Close())
			synctest.Wait()
		}
		assert.Equal(t, []string{"poison"}, browse(t, home, deadLetters))
	})
}
