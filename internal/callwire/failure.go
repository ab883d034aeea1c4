package callwire

import (
	"strings"

	"github.com/skeinmq/skein/codec"
)

// The properties of a reply that has an error.
const (
	// CodeProperty has the error's code.
	CodeProperty = "error_code"
	// UnhandledProperty is true if the server has not run the call.
	UnhandledProperty = "rpc.unhandled"
)

// The codes that a server gives by itself, and the codes that count against its health.
const (
	CodeUnknown           = "unknown"
	CodeDeadlineExceeded  = "deadline_exceeded"
	CodeResourceExhausted = "resource_exhausted"
	CodeInternal          = "internal"
	CodeUnavailable       = "unavailable"
	CodeDataLoss          = "data_loss"
)

// SetError makes m a reply that reports an error. The code may be empty.
func SetError(m *codec.Message, code, text string) {
	m.Error = strings.ToValidUTF8(text, "\uFFFD")
	if code != "" {
		m.SetProperty(CodeProperty, codec.StringValue(strings.ToValidUTF8(code, "\uFFFD")))
	}
}

// Failure returns the envelope of a reply that reports an error.
func Failure(code, text string) []byte {
	var m codec.Message
	SetError(&m, code, text)
	return marshal(&m)
}

// Refusal is Failure for a call that the server has not run.
func Refusal(code, text string) []byte {
	var m codec.Message
	SetError(&m, code, text)
	m.SetProperty(UnhandledProperty, codec.BoolValue(true))
	return marshal(&m)
}

// A ReplyClass is what a reply says about the server that sent it.
type ReplyClass int

const (
	// Served means a result, or an error that is the caller's fault.
	Served ReplyClass = iota
	// Failed means an error that another server might not have had.
	Failed
	// Refused means that the server did not run the call, and another may.
	Refused
)

// maxClassifiedSize bounds the work of Classify, which is done under a lock.
const maxClassifiedSize = 64 << 10

// Classify returns the class of a reply, given its envelope.
func Classify(reply []byte) ReplyClass {
	const emptyHeader = "\x95\x01\x80"
	if len(reply) < len(emptyHeader) || string(reply[:len(emptyHeader)]) == emptyHeader || len(reply) > maxClassifiedSize {
		return Served
	}
	return classifyHeader(reply)
}

func classifyHeader(reply []byte) ReplyClass {
	var m codec.Message
	if codec.UnmarshalInPlace(reply, &m) != nil {
		return Failed
	}
	if m.Error == "" {
		return Served
	}
	code, _ := m.Property(CodeProperty).AsString() // the code is optional
	switch unhandled := flag(&m, UnhandledProperty); {
	case unhandled && (code == CodeUnavailable || code == CodeResourceExhausted):
		return Refused
	case code == "", code == CodeUnknown, code == CodeDeadlineExceeded, code == CodeInternal, code == CodeUnavailable, code == CodeDataLoss:
		return Failed
	}
	return Served
}
