package envelope_test

import (
	"maps"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func visible(m *codec.Message) map[string]codec.Value {
	properties := maps.Collect(m.Properties())
	delete(properties, wire.AMQPProperty)
	return properties
}

func TestGoSeesAPublicationByTheMapping(t *testing.T) {
	p := withHeaders(
		field("n", protocol.Int(5)), field("raw", text("\xff")), field("at", protocol.Timestamp(2)), field("none", protocol.Value{}),
		field("list", protocol.Array(protocol.Float(math.NaN()), protocol.Array(), protocol.Timestamp(math.MaxUint64))), field("skein_error", text("no tea")),
	)
	p.Flags, p.ContentType, p.DeliveryMode, p.Priority, p.Timestamp = 0xFFFC, "application/json", 2, 7, 1_700_000_000
	p.CorrelationID, p.ReplyTo, p.Expiration, p.MessageID, p.Type, p.UserID, p.AppID = "c1", " answers", "60000", "m1", "order", "ann", "till"
	m := stored(t, publication(p, "{}"))
	assert.Equal(t,
		[]any{"exchange:shop", "orders.eu", "m1", "c1", "order", "queue:amq.escaped.%20answers", "no tea", true, 7, int64(1_700_000_000), codec.KindText},
		[]any{m.Destination, m.RoutingKey, m.ID, m.CorrelationID, m.Type, m.ReplyTo, m.Error, m.Persistent, m.Priority(), m.Timestamp.Unix(), m.Kind()})
	assert.WithinDuration(t, time.Now().Add(time.Minute), m.Expiration, 30*time.Second)
	assert.Zero(t, m.DeliveryTime)
	assert.Equal(t, map[string]codec.Value{
		"n": codec.IntValue(5), "raw": codec.BytesValue([]byte("\xff")), "at": codec.IntValue(2000), "list": codec.StringValue(`["NaN",[],18446744073709551615]`),
		"content-type": codec.StringValue("application/json"), "user-id": codec.StringValue("ann"), "app-id": codec.StringValue("till"),
	}, visible(m))
}

func TestAMessageWithNoIDGetsOneOfItsOwn(t *testing.T) {
	p := publication(protocol.Properties{}, "")
	first, second := stored(t, p), stored(t, p)
	assert.NotEmpty(t, first.ID)
	assert.NotEqual(t, first.ID, second.ID)
	assert.NotZero(t, first.Timestamp)
}

func TestAPriorityIsAMQPsInAQueueAndAnEnvelopesInGo(t *testing.T) {
	m := stored(t, publication(protocol.Properties{}, ""))
	assert.Equal(t, []int{4, 0}, []int{m.Priority(), wire.PriorityOf(m)})
	for _, priority := range []int{0, 4, 9, 10, 255} {
		m := stored(t, publication(protocol.Properties{Flags: protocol.HasPriority, Priority: uint8(priority)}, ""))
		assert.Equal(t, []int{min(priority, 9), priority}, []int{m.Priority(), wire.PriorityOf(m)})
	}
}

// The texts are RabbitMQ 4.2.5's.
func TestABadPublicationIsRefusedAsRabbitMQDoes(t *testing.T) {
	expiring := func(text string) protocol.Properties {
		return protocol.Properties{Flags: protocol.HasExpiration, Expiration: text}
	}
	for want, p := range map[string]protocol.Properties{
		"invalid expiration '': no_integer":                                 expiring(""),
		"invalid expiration ' 5': no_integer":                               expiring(" 5"),
		"invalid expiration '+': no_integer":                                expiring("+"),
		`invalid expiration '1.5': {leftover_string,".5"}`:                  expiring("1.5"),
		`invalid expiration '5_000': {leftover_string,"_000"}`:              expiring("5_000"),
		"invalid expiration '-1': {value_negative,-1}":                      expiring("-1"),
		"invalid expiration '315360000001': {value_too_large,315360000001}": expiring("315360000001"),
		"user_id property set to 'bob' but authenticated user was 'ann'":    {Flags: protocol.HasUserID, UserID: "bob"},
		"user_id property set to '' but authenticated user was 'ann'":       {Flags: protocol.HasUserID},
		"fast reply consumer does not exist":                                {Flags: protocol.HasReplyTo, ReplyTo: envelope.ReplyTo},
		`invalid message: {unacceptable_type_in_header,"CC",longstr}`:       withHeaders(field("CC", text("a"))),
		`invalid message: {unacceptable_type_in_header,"BCC",void}`:         withHeaders(field("BCC", protocol.Value{})),
	} {
		err := publication(p, "").Message(new(codec.Message))
		assert.Equal(t, &protocol.Error{Code: protocol.PreconditionFailed, Text: "PRECONDITION_FAILED - " + want}, err)
	}
	assert.ErrorContains(t, publication(expiring("99999999999999999999999"), "").Message(new(codec.Message)), "value_too_large")
}

func TestADirectReplyGoesToThePublishersQueue(t *testing.T) {
	p := publication(protocol.Properties{Flags: protocol.HasReplyTo, ReplyTo: envelope.ReplyTo}, "")
	p.ReplyQueue = envelope.ReplyTo + ".H.O.1"
	m := stored(t, p)
	assert.Equal(t, "queue:~tmp.H.O.1", m.ReplyTo)
	assert.Equal(t, p.ReplyQueue, deliver(t, m, false).ReplyTo)
}

func TestCCAndBCCAreFurtherKeysAndOnlyCCIsDelivered(t *testing.T) {
	copies := field("CC", protocol.Array(text(" a"), protocol.Int(1), text("\xff")))
	p := publication(withHeaders(field("BCC", protocol.Array(text("secret"))), copies), "")
	m := stored(t, p)
	assert.Equal(t, []string{" a", envelope.Key("\xff"), "secret"}, wire.KeysOf(m))
	assert.Zero(t, m.Property("BCC"))
	assert.Equal(t, protocol.Table{copies}, deliver(t, m, false).headers)

	p.Exchange = ""
	assert.Equal(t, []string{"amq.escaped.%20a", "amq.escaped.%FF", "secret"}, wire.KeysOf(stored(t, p)))

	m = stored(t, p)
	m.Destination = "queue:secret" // as the listener has it if there is no queue orders.eu
	_, key := envelope.Route(m)
	assert.Equal(t, "orders.eu", key)
}

func TestAHeaderCannotSetWhatOnlyANodeMay(t *testing.T) {
	for _, name := range []string{wire.AMQPProperty, wire.KeysProperty, wire.DeathsProperty} {
		for _, header := range []string{name, "skein_property_" + name} {
			p := publication(withHeaders(field(header, text(`["forged"]`))), "")
			m := stored(t, p)
			assert.Equal(t, map[string]codec.Value{"skein_property_" + name: codec.StringValue(`["forged"]`)}, visible(m))
			requireExact(t, p, m)
		}
	}
	m := stored(t, publication(withHeaders(field("skein_routing_key", text("elsewhere"))), ""))
	assert.Equal(t, "orders.eu", m.RoutingKey)
}

func TestAPropertyIsTheHeaderThatAClientWouldRead(t *testing.T) {
	m := stored(t, publication(withHeaders(field("tenant", text("first")), field("tenant", text("last")), field("skein_property_tenant", text("escaped"))), ""))
	assert.Equal(t, codec.StringValue("last"), m.Property("tenant"))
}

func TestAConditionMatchesWhatItsHeaderBecomes(t *testing.T) {
	for _, f := range []protocol.Field{
		field("a", text("b")), field("\xff", text("\xff")), field("skein_property_CC", protocol.Bool(true)), field("t", protocol.TableValue(nil)), field("v", protocol.Value{}),
	} {
		name, value := envelope.Property(f)
		assert.Equal(t, value, stored(t, publication(withHeaders(f), "")).Property(name), f.Name)
	}
}

func TestALabelThatDoesNotFitTheBodyIsPassedOver(t *testing.T) {
	for _, c := range []struct {
		label, body string
		want        codec.Kind
	}{{"map", `{ "a": 1.0 }`, codec.KindMap}, {"map", "{", codec.KindBytes}, {"xml", "", codec.KindBytes}, {"none", "", codec.KindNone}, {"text", "\xff", codec.KindBytes}} {
		p := publication(withHeaders(field("skein_kind", text(c.label))), c.body)
		m := stored(t, p)
		require.Equal(t, c.want, m.Kind(), c)
		requireExact(t, p, m)
	}
}
