package manual

import (
	"errors"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
)

func TestAnEnvelopeCrossesASocket(t *testing.T) {
	ctx, push, pull := soon(t), made(t, pattern.NewPush), made(t, pattern.NewPull)
	join(t, pull, push)

	m := codec.Text("hello")
	m.Destination = "queue:orders"
	m.SetProperty("region", codec.StringValue("eu"))
	err := push.SendMessage(ctx, m)
	require.NoError(t, err)
	got, err := pull.RecvMessage(ctx)
	require.NoError(t, err)
	text, err := got.Text()
	require.NoError(t, err)
	region, err := got.Property("region").AsString()
	require.NoError(t, err)
	assert.Equal(t, []string{"hello", "eu"}, []string{text, region})
}

func TestReceivingEnvelopesWithoutAllocation(t *testing.T) {
	ctx, push, pull := soon(t), made(t, pattern.NewPush), made(t, pattern.NewPull)
	join(t, pull, push)
	var ids []string
	handle := func(m *codec.Message) {
		ids = append(ids, m.ID)
		if m.ID == "last" {
			require.NoError(t, pull.Close())
		}
	}

	require.NoError(t, push.SendMessage(ctx, &codec.Message{ID: "in a batch"}))
	receiveBatch := func() error {
		batch := make([]codec.Message, 64)
		n, err := pull.RecvMessageBatch(ctx, batch)
		for i := range n {
			handle(&batch[i])
		}
		if _, bad := errors.AsType[*pattern.EnvelopeError](err); err != nil && !bad {
			return err
		}
		return nil
	}
	require.NoError(t, receiveBatch())

	require.NoError(t, push.SendMessage(ctx, &codec.Message{ID: "last"}))
	loop := func() error {
		var m codec.Message
		for {
			if err := pull.RecvMessageInto(ctx, &m); err != nil {
				return err
			}
			handle(&m)
		}
	}
	assert.ErrorIs(t, loop(), net.ErrClosed)
	assert.Equal(t, []string{"in a batch", "last"}, ids)
}

func TestObjects(t *testing.T) {
	type Order struct {
		Part  string    `msgpack:"part"`
		Count int16     `msgpack:"count"`
		Due   time.Time `msgpack:"due,omitempty"`
	}
	m, err := codec.Object(Order{Part: "bolt", Count: 300})
	require.NoError(t, err)
	order, err := codec.DecodeObject[Order](m)
	require.NoError(t, err)
	assert.Equal(t, Order{Part: "bolt", Count: 300}, order)
}

func TestASelector(t *testing.T) {
	m := new(codec.Message)
	m.SetProperty("region", codec.StringValue("uk"))
	m.SetPriority(5)

	s, err := selector.Parse("region IN ('eu', 'uk') AND JMSPriority > 4")
	require.NoError(t, err)
	matches := s.Match(m)
	assert.True(t, matches)
}

func TestPythonMakesAnEnvelope(t *testing.T) {
	program := samples(t, "envelopes.md", "python")[0] + "import sys; sys.stdout.buffer.write(frame)"
	frame, err := exec.CommandContext(soon(t), testenv.Python(t, "msgpack"), "-c", program).Output()
	require.NoError(t, err)
	m, err := codec.Unmarshal(frame)
	require.NoError(t, err)
	assert.Equal(t, "hello", textOf(t, m))
}
