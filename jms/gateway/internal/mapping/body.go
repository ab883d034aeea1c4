package mapping

import (
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
)

// ContentType is the property, and the header, that holds a body's MIME type.
const ContentType = "content-type"

// A Body is a message's, as other protocols carry it.
type Body struct {
	Data []byte
	Type string
	// Kind is empty if Type tells it.
	Kind string
}

func defaultType(kind codec.Kind) string {
	switch kind {
	case codec.KindNone:
		return ""
	case codec.KindText:
		return "text/plain;charset=utf-8"
	case codec.KindBytes:
		return "application/octet-stream"
	default:
		return "application/json"
	}
}

// BodyOf returns the body of m. It stands for m's ContentType too.
func BodyOf(m *codec.Message) (b Body, err error) {
	if b.Type, err = m.Property(ContentType).AsString(); err != nil {
		b.Type = defaultType(m.Kind())
	}
	switch m.Kind() {
	case codec.KindNone:
		err = nil
	case codec.KindText:
		var text string
		text, err = m.Text()
		b.Data = []byte(text)
	case codec.KindBytes:
		b.Data, err = m.Bytes()
	default:
		b.Data, err = envelopejson.AppendBody(nil, m)
	}
	if b.Type == "" || b.impliedKind() != m.Kind() {
		b.Kind = m.Kind().String()
	}
	return b, err
}

// Message returns a message with the body b.
func (b *Body) Message() (m *codec.Message, err error) {
	kind := b.impliedKind()
	if b.Kind != "" {
		for kind = codec.KindNone; !strings.EqualFold(kind.String(), b.Kind); kind++ {
			if kind == codec.KindObject {
				return nil, fmt.Errorf("%s is %.40q: write none, text, bytes, map, stream or object", Kind, b.Kind)
			}
		}
	}
	switch {
	case kind == codec.KindNone && len(b.Data) == 0:
		m = new(codec.Message)
	case kind == codec.KindText && utf8.Valid(b.Data):
		m = codec.Text(string(b.Data))
	case kind <= codec.KindBytes: // a label may have been copied from another message
		m = codec.Bytes(b.Data)
	default:
		if m, err = envelopejson.ParseBody(kind, b.Data); err != nil {
			return nil, fmt.Errorf("%s is %s, and the body is not that in JSON: %w", Kind, kind, err)
		}
	}
	if b.Type != "" && b.Type != defaultType(m.Kind()) {
		m.SetProperty(ContentType, codec.StringValue(b.Type))
	}
	return m, nil
}

func (b *Body) impliedKind() codec.Kind {
	media, parameters, _ := mime.ParseMediaType(b.Type) // one that is malformed is no text
	charset := strings.ToLower(parameters["charset"])
	textual := strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "xml")
	if (charset == "utf-8" || textual && (charset == "" || charset == "us-ascii")) && utf8.Valid(b.Data) {
		return codec.KindText
	}
	return codec.KindBytes
}

// Size returns about how much memory m takes.
func Size(m *codec.Message) int {
	if text, err := m.Text(); err == nil {
		return len(text)
	}
	if data, err := m.Bytes(); err == nil {
		return len(data)
	}
	head, tailSize, _ := codec.AppendHead(nil, m) // it came from an envelope
	return len(head) + tailSize
}
