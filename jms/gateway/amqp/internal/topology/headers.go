package topology

import (
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const matchArgument = "x-match"

// conditionsOf returns what a binding to a headers exchange asks of a message.
func conditionsOf(arguments protocol.Table) (match []wire.Condition, anyOne bool, _ error) {
	mode := valueIn(arguments, matchArgument)
	quantifier, withX := strings.CutSuffix(mode.text, "-with-x")
	switch {
	case !mode.given():
	case mode.kind != stringKind:
		return nil, false, protocol.PreconditionFailed.Errorf("Invalid x-match field type %s (value %s); expected longstr", mode.kind, mode.text)
	case quantifier != "all" && quantifier != "any":
		return nil, false, protocol.PreconditionFailed.Errorf(
			"Invalid x-match field value <<%q>>; expected all, any, all-with-x, or any-with-x", mode.text)
	}
	for _, f := range arguments {
		if f.Name != matchArgument && (withX || !strings.HasPrefix(f.Name, "x-")) {
			name, v := envelope.Property(f)
			match = append(match, wire.Condition{Property: name, Value: conditionValue(v)})
		}
	}
	if quantifier == "any" && len(match) == 0 {
		// A home refuses a binding that matches any of no conditions. The binding must exist
		// all the same, because it keeps its exchange in use. So it gets two conditions that
		// no message can meet together.
		return []wire.Condition{
			{Property: matchArgument, Type: codec.TypeBool.String()},
			{Property: matchArgument, Type: codec.TypeInt.String()},
		}, false, nil
	}
	return match, quantifier == "any", nil
}

// conditionValue returns nil for the zero value, which asks only that a header be there.
func conditionValue(v codec.Value) (out any) {
	// No accessor fails for its own type.
	switch v.Type() {
	case codec.TypeBool:
		out, _ = v.AsBool()
	case codec.TypeInt:
		out, _ = v.AsInt()
	case codec.TypeFloat:
		out, _ = v.AsFloat()
	case codec.TypeString:
		out, _ = v.AsString()
	case codec.TypeBytes:
		out, _ = v.AsBytes()
	}
	return out
}
