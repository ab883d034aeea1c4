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

// A Body is a message's body, as other protocols carry it.
type Body struct {
	Data []byte
	Type string
	// Kind is empty if Type implies the kind.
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

// BodyOf returns the body of m. The result carries m's ContentType property too.
func BodyOf(m *codec.Message) (b Body, err error) {
	b.Type, b.Kind = Labels(m)
	b.Data, err = DataOf(m)
	return b, err
}

// Labels returns the Type and the Kind of m's Body.
func Labels(m *codec.Message) (contentType, kind string) {
	contentType, err := m.Property(ContentType).AsString()
	if err != nil {
		contentType = defaultType(m.Kind())
	}
	var implied bool
	switch m.Kind() {
	case codec.KindText:
		text, _ := m.Text() // it is of that kind
		implied = isText(contentType) && utf8.ValidString(text)
	case codec.KindBytes:
		data, _ := m.Bytes() // it is of that kind
		implied = !isText(contentType) || !utf8.Valid(data)
	}
	if contentType == "" || !implied {
		kind = m.Kind().String()
	}
	return contentType, kind
}

// DataOf returns the Data of m's Body.
func DataOf(m *codec.Message) ([]byte, error) {
	switch m.Kind() {
	case codec.KindNone:
		return nil, nil
	case codec.KindText:
		text, err := m.Text()
		return []byte(text), err
	case codec.KindBytes:
		return m.Bytes()
	default:
		return envelopejson.AppendBody(nil, m)
	}
}

// Message returns a message with the body b.
func (b *Body) Message() (*codec.Message, error) {
	m := new(codec.Message)
	if err := b.Fill(m); err != nil {
		return nil, err
	}
	if isInformative(b.Type, m.Kind()) {
		m.SetProperty(ContentType, codec.StringValue(b.Type))
	}
	return m, nil
}

// isInformative reports whether a content type says more than the kind of its body does.
func isInformative(contentType string, kind codec.Kind) bool {
	return contentType != "" && contentType != defaultType(kind)
}

// Fill makes m a message that has the body b, and nothing else. It cannot fail if b has no Kind.
func (b *Body) Fill(m *codec.Message) error {
	kind := codec.KindBytes
	if b.Kind != "" {
		for kind = codec.KindNone; !strings.EqualFold(kind.String(), b.Kind); kind++ {
			if kind == codec.KindObject {
				return fmt.Errorf("%s is %.40q: write none, text, bytes, map, stream or object", Kind, b.Kind)
			}
		}
	} else if isText(b.Type) {
		kind = codec.KindText
	}
	switch {
	case kind == codec.KindNone && len(b.Data) == 0:
		*m = codec.Message{}
	case kind == codec.KindText && utf8.Valid(b.Data):
		*m = *codec.Text(string(b.Data))
	case kind <= codec.KindBytes: // a label may have been copied from another message
		*m = *codec.Bytes(b.Data)
	default:
		parsed, err := envelopejson.ParseBody(kind, b.Data)
		if err != nil {
			return fmt.Errorf("%s is %s, and the body is not that in JSON: %w", Kind, kind, err)
		}
		*m = *parsed
	}
	return nil
}

// isText reports whether a body of a content type is text, provided that it is UTF-8.
func isText(contentType string) bool {
	media, parameters, _ := strings.Cut(contentType, ";")
	switch {
	case contentType == "":
		return false
	case !isPlain(media):
	case parameters == "":
		return isTextual(media)
	case strings.TrimPrefix(parameters, " ") == "charset=utf-8":
		return true
	}
	return parseIsText(contentType)
}

// parseIsText is isText for any content type, and takes many times as long.
func parseIsText(contentType string) bool {
	media, parameters, _ := mime.ParseMediaType(contentType) // one that is malformed is no text
	charset := strings.ToLower(parameters["charset"])
	return charset == "utf-8" || isTextual(media) && (charset == "" || charset == "us-ascii")
}

func isTextual(media string) bool {
	return strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "json") || strings.HasSuffix(media, "xml")
}

// isPlain reports whether a media type is one that parsing would leave as it is.
func isPlain(media string) bool {
	slash := strings.IndexByte(media, '/')
	for i, c := range []byte(media) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && c != '+' && c != '.' && i != slash {
			return false
		}
	}
	return slash > 0 && slash < len(media)-1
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
