package amqp_test

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// Answers are compared as the text that a failure prints.

// A diffOp is one request, with its content if it is a basic.publish.
type diffOp struct {
	conn             int
	channel          uint16
	method           protocol.Method
	properties, body []byte
}

func (op diffOp) String() string {
	text := fmt.Sprintf("%d/%d %s", op.conn, op.channel, describeMethod(op.method))
	if op.properties != nil {
		text += " " + describeBody(op.body) + describeProperties(op.properties)
	}
	return text
}

func describeMethod(m protocol.Method) string { return m.Name() + describeFields(m) }

func describeBody(body []byte) string {
	if len(body) > 20 {
		return fmt.Sprintf("%.8q...(%d bytes, CRC %x)", body, len(body), crc32.ChecksumIEEE(body))
	}
	return fmt.Sprintf("%q", body)
}

var (
	diffRepeatedDeath = regexp.MustCompile(`x-death:\[\{count:long\(([2-9]|\d\d+)\)`)
	diffLastExchange  = regexp.MustCompile(` x-last-death-exchange:"[^"]*"`)
)

func describeProperties(data []byte) string {
	var p protocol.Properties
	if err := p.Parse(string(data)); err != nil {
		return " " + err.Error()
	}
	text := describeFields(&p)
	if diffRepeatedDeath.MatchString(text) { // a node keeps only the first exchange of those deaths
		return diffLastExchange.ReplaceAllString(text, "")
	}
	return text
}

// describeFields returns the fields of a struct that are not zero.
func describeFields(pointer any) string {
	var text strings.Builder
	for field, v := range reflect.ValueOf(pointer).Elem().Fields() {
		if v.IsZero() {
			continue
		}
		text.WriteString(" " + field.Name)
		switch v := v.Interface().(type) {
		case bool:
		case protocol.Table:
			text.WriteString("=" + describeValue(protocol.TableValue(v)))
		case protocol.Value:
			text.WriteString("=" + describeValue(v))
		case protocol.Flags:
			fmt.Fprintf(&text, "=%04x", uint16(v))
		case string:
			if field.Name == "ReplyText" {
				v = comparableText(v)
			}
			fmt.Fprintf(&text, "=%+q", v)
		default:
			fmt.Fprint(&text, "=", v)
		}
	}
	return text.String()
}

var diffGeneratedName = regexp.MustCompile(`amq\.gen-[\w-]{22}`)

// comparableText leaves out what the node may put otherwise in an error: the characters
// that it replaces, a name that it made up, and the end of a text too long for its field.
func comparableText(text string) string {
	text = diffGeneratedName.ReplaceAllString(text, "amq.gen-")
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return -1
		}
		return r
	}, text[:min(len(text), 240)])
}

// describeValue gives each value its type. It sorts a table, as RabbitMQ does whenever it
// changes one, and leaves out the time of a death.
func describeValue(v protocol.Value) string {
	var parts []string
	for f := range v.Fields() {
		switch {
		case v.Kind() == protocol.KindArray:
			parts = append(parts, describeValue(f.Value))
		case f.Name == "time" && f.Value.Kind() == protocol.KindTimestamp:
			parts = append(parts, "time")
		default:
			parts = append(parts, fmt.Sprintf("%s:%s", f.Name, describeValue(f.Value)))
		}
	}
	switch v.Kind() {
	case protocol.KindTable:
		slices.Sort(parts)
		return "{" + strings.Join(parts, " ") + "}"
	case protocol.KindArray:
		return "[" + strings.Join(parts, " ") + "]"
	case protocol.KindString:
		return fmt.Sprintf("%+q", v)
	}
	return fmt.Sprintf("%s(%s)", v.TypeName(), v)
}
