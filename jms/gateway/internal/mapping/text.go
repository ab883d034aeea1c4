package mapping

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

const (
	// types names the type of each property that is no string, as a URL query.
	types = own + "types"
	delay = "AMQ_SCHEDULED_DELAY"
)

// notProperties are the headers that STOMP or ActiveMQ give a meaning.
var notProperties = []string{
	"correlation-id", "type", "routing-key", "reply-to", "priority", "persistent", "timestamp", "expires", delay,
	"destination", "message-id", "subscription", "ack", "receipt", "transaction", "content-length", "redelivered",
	"JMSXDeliveryCount", "amq-msg-type", "transformation",
}

// A field is one of a message's headers that is text, with the name under which it travels.
type field struct {
	name  string
	value *string
}

func textFields(m *codec.Message) []field {
	return []field{
		{Error, &m.Error}, {DeadReason, &m.DeadReason}, {DeadOrigin, &m.DeadOrigin},
		{ID, &m.ID}, {"correlation-id", &m.CorrelationID}, {"type", &m.Type}, {"routing-key", &m.RoutingKey},
	}
}

// setField sets the field with a name, and reports whether there is one.
func setField(fields []field, name, value string) bool {
	i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
	if i >= 0 {
		*fields[i].value = value
	}
	return i >= 0
}

// Headers returns the headers and properties of m as text, under ActiveMQ's names. The caller
// adds m's destination, and the count of its deliveries.
func Headers(m *codec.Message, b *Body) []Header {
	headers := []Header{{"persistent", strconv.FormatBool(m.Persistent)}, {"priority", strconv.Itoa(m.Priority())}}
	add := func(name, value string) {
		if value != "" {
			headers = append(headers, Header{name, value})
		}
	}
	add("timestamp", millis(m.Timestamp))
	add("expires", millis(m.Expiration))
	add("reply-to", Path(m.ReplyTo))
	add(ContentType, b.Type)
	add(Kind, b.Kind)
	for _, f := range textFields(m) {
		add(f.name, *f.value)
	}
	typed := url.Values{}
	for name, value := range m.Properties() {
		text, err := value.AsString()
		if err == nil && name == ContentType || isHidden(name) {
			continue
		}
		if data, err := value.AsBytes(); err == nil {
			text = base64.StdEncoding.EncodeToString(data)
		}
		name = HeaderName(name, name == ContentType || slices.Contains(notProperties, name))
		headers = append(headers, Header{name, text})
		if value.Type() != codec.TypeString {
			typed.Set(name, value.Type().String())
		}
	}
	add(types, typed.Encode())
	return headers
}

func millis(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

// FromHeaders is the inverse of Headers. Of several headers with one name, the first counts.
// The arguments kind and persistent are the defaults, which the headers may override.
func FromHeaders(headers []Header, data []byte, kind string, persistent bool) (*codec.Message, error) {
	b := Body{Data: data, Kind: kind}
	b.Type, _ = Find(headers, ContentType)
	if kind, found := Find(headers, Kind); found {
		b.Kind = kind
	}
	m, err := b.Message()
	if err != nil {
		return nil, err
	}
	query, _ := Find(headers, types)
	typed, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("%s: write it as n=int&ok=bool: %w", types, err)
	}
	m.Persistent = persistent
	fields, seen := textFields(m), map[string]bool{ContentType: true, Kind: true, types: true}
	// In any other order, adding properties takes quadratic time.
	byProperty := func(a, b Header) int { return strings.Compare(PropertyName(a.Name), PropertyName(b.Name)) }
	for _, h := range slices.SortedStableFunc(slices.Values(headers), byProperty) {
		if seen[h.Name] {
			continue
		}
		seen[h.Name] = true
		if setField(fields, h.Name, h.Value) {
			continue
		}
		if err := apply(m, h, typed.Get(h.Name)); err != nil {
			return nil, fmt.Errorf("the header %.80q is %.80q: %w", h.Name, h.Value, err)
		}
	}
	return m, nil
}

func apply(m *codec.Message, h Header, typ string) error {
	if !slices.Contains(notProperties, h.Name) {
		value, err := parseValue(h.Value, typ)
		m.SetProperty(PropertyName(h.Name), value)
		return err
	}
	text := strings.ToLower(strings.TrimSpace(h.Value))
	n, err := strconv.ParseUint(text, 10, 43) // as milliseconds, it fits a Duration
	if errors.Is(err, strconv.ErrRange) && h.Name == "expires" {
		n, err = 0, nil // centuries away
	}
	switch h.Name {
	case "reply-to":
		m.ReplyTo = h.Value
		if strings.HasPrefix(text, "/") {
			if d, err := ParsePath(h.Value); err == nil {
				m.ReplyTo = string(d)
			}
		}
	case "persistent":
		if m.Persistent, err = strconv.ParseBool(text); err != nil {
			return errors.New("write true or false")
		}
	case "priority":
		m.SetPriority(int(min(n, 9)))
		if err != nil {
			return errors.New("write a number from 0 to 9")
		}
	case "timestamp", "expires", delay:
		if err != nil {
			return errors.New("write a whole number of milliseconds")
		}
		setTime(m, h.Name, int64(n))
	}
	return nil
}

func setTime(m *codec.Message, name string, millis int64) {
	switch {
	case millis == 0:
	case name == "timestamp":
		m.Timestamp = time.UnixMilli(millis).UTC()
	case name == "expires":
		m.Expiration = time.UnixMilli(millis).UTC()
	default:
		m.DeliveryTime = time.Now().Add(time.Duration(millis) * time.Millisecond)
	}
}

func parseValue(text, typ string) (codec.Value, error) {
	var value codec.Value
	var err error
	switch typ {
	case "", "string":
		value = codec.StringValue(text)
	case "bool":
		b, failure := strconv.ParseBool(text)
		value, err = codec.BoolValue(b), failure
	case "int":
		n, failure := strconv.ParseInt(text, 10, 64)
		value, err = codec.IntValue(n), failure
	case "float":
		f, failure := strconv.ParseFloat(text, 64)
		value, err = codec.FloatValue(f), failure
	case "bytes":
		data, failure := base64.StdEncoding.DecodeString(text)
		value, err = codec.BytesValue(data), failure
	default:
		return value, fmt.Errorf("%s gives it the type %.40q: write bool, int, float or bytes", types, typ)
	}
	if err != nil {
		err = fmt.Errorf("%s gives it the type %s", types, typ)
	}
	return value, err
}

// Path returns a destination as STOMP writes it, and any other text as it is.
func Path(destination string) string {
	if kind, name, _ := strings.Cut(destination, ":"); name != "" && isKind(kind) {
		return "/" + kind + "/" + name
	}
	return destination
}

// ParsePath is the inverse of Path.
func ParsePath(path string) (jms.Destination, error) {
	rest, rooted := strings.CutPrefix(strings.TrimSpace(path), "/")
	kind, name, _ := strings.Cut(rest, "/")
	kind = strings.ToLower(kind)
	if !rooted || !isKind(kind) {
		return "", fmt.Errorf("destination %.80q: write /queue/NAME, /topic/NAME or /exchange/NAME", path)
	}
	return jms.ParseDestination(kind + ":" + name)
}

func isKind(word string) bool { return word == "queue" || word == "topic" || word == "exchange" }
