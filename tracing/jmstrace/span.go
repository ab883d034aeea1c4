package jmstrace

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// The attributes that the conventions leave to each system.
const (
	kindKey          = attribute.Key("messaging.skein.destination.kind")
	deliveryCountKey = attribute.Key("messaging.skein.message.delivery_count")
	groupKey         = attribute.Key("messaging.skein.message.group")
	repeatKey        = attribute.Key("messaging.skein.message.repeat")
)

var system = semconv.MessagingSystemNameKey.String("skein")

// A role is what the conventions say of a type of operation.
type role struct {
	kind          trace.SpanKind
	operationType attribute.KeyValue
}

var (
	sending    = role{trace.SpanKindProducer, semconv.MessagingOperationTypeSend}
	receiving  = role{trace.SpanKindClient, semconv.MessagingOperationTypeReceive}
	processing = role{trace.SpanKindConsumer, semconv.MessagingOperationTypeProcess}
	settling   = role{trace.SpanKindClient, semconv.MessagingOperationTypeSettle}
	requesting = role{trace.SpanKindClient, semconv.MessagingOperationTypeKey.String("request")}
)

func roleOf(operation string) role {
	switch operation {
	case "send", "post":
		return sending
	case "request":
		return requesting
	case "receive":
		return receiving
	case "process":
		return processing
	default:
		return settling
	}
}

// spanName leaves out a temporary destination, whose name is seldom seen twice.
func spanName(op *jms.Operation) string {
	if op.Destination == "" || op.Temporary {
		return op.Name
	}
	return op.Name + " " + op.Destination.Name()
}

func attributesOf(op *jms.Operation, role role) []attribute.KeyValue {
	const usual = 12
	all := append(make([]attribute.KeyValue, 0, usual), system, semconv.MessagingOperationName(op.Name), role.operationType, semconv.MessagingClientID(op.Node))
	if op.Destination != "" {
		all = appendDestination(all, op)
	}
	switch len(op.Messages) {
	case 0:
		return all
	case 1:
		return appendMessage(all, op.Messages[0])
	default:
		return append(all, semconv.MessagingBatchMessageCount(len(op.Messages)))
	}
}

func appendDestination(all []attribute.KeyValue, op *jms.Operation) []attribute.KeyValue {
	kind, name, _ := strings.Cut(string(op.Destination), ":")
	all = append(all, kindKey.String(kind))
	if hasWildcard(op.Destination) {
		all = append(all, semconv.MessagingDestinationTemplate(name))
		name = ""
		if len(op.Messages) == 1 {
			name = validText(jms.Destination(op.Messages[0].Destination).Name())
		}
	}
	if name != "" {
		all = append(all, semconv.MessagingDestinationName(name))
	}
	if op.Temporary {
		all = append(all, semconv.MessagingDestinationTemporary(true), semconv.MessagingDestinationAnonymous(true))
	}
	if op.Subscription != "" {
		all = append(all, semconv.MessagingDestinationSubscriptionName(op.Subscription))
	}
	return all
}

func hasWildcard(d jms.Destination) bool {
	return d.IsTopic() && slices.ContainsFunc(strings.Split(d.Name(), "."), func(word string) bool { return word == "*" || word == "#" })
}

func appendMessage(all []attribute.KeyValue, m *codec.Message) []attribute.KeyValue {
	if m.ID != "" {
		all = append(all, semconv.MessagingMessageID(validText(m.ID)))
	}
	if m.CorrelationID != "" {
		all = append(all, semconv.MessagingMessageConversationID(validText(m.CorrelationID)))
	}
	if group := (carrier{m}).Get(jms.GroupID); group != "" {
		all = append(all, groupKey.String(validText(group)))
	}
	if m.DeliveryCount > 0 {
		all = append(all, deliveryCountKey.Int(m.DeliveryCount))
	}
	return all
}

func setOutcome(span trace.Span, outcome jms.Outcome) {
	if outcome.Repeat {
		span.SetAttributes(repeatKey.Bool(true))
	}
	if err := outcome.Err; err != nil && span.IsRecording() {
		span.SetAttributes(errorType(err))
		span.SetStatus(codes.Error, validText(err.Error()))
	}
}

// errorTypes has the most specific errors first, since an error may match several.
var errorTypes = []struct {
	class error
	name  string
}{
	{jms.ErrOutcomeUnknown, "outcome_unknown"},
	{jms.ErrInvalid, "invalid"},
	{jms.ErrNotFound, "not_found"},
	{jms.ErrDenied, "denied"},
	{jms.ErrInUse, "in_use"},
	{jms.ErrStale, "stale"},
	{jms.ErrFull, "full"},
	{jms.ErrDiskFull, "disk_full"},
	{jms.ErrUnroutable, "unroutable"},
	{jms.ErrIntercepted, "intercepted"},
	{jms.ErrSpansHomes, "spans_homes"},
	{net.ErrClosed, "closed"},
	{context.DeadlineExceeded, "deadline_exceeded"},
	{context.Canceled, "canceled"},
	{jms.ErrRolledBack, "rolled_back"},
}

func errorType(err error) attribute.KeyValue {
	for _, t := range errorTypes {
		if errors.Is(err, t.class) {
			return semconv.ErrorTypeKey.String(t.name)
		}
	}
	return semconv.ErrorType(err)
}

// validText returns text as valid UTF-8. A single invalid string would keep an exporter
// from encoding its whole batch as protobuf.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
