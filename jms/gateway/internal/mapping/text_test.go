package mapping

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func parse(text string) (headers []Header) {
	for line := range strings.SplitSeq(text, "\n") {
		name, value, _ := strings.Cut(line, ":")
		headers = append(headers, Header{name, value})
	}
	return headers
}

func TestTheContentTypeTellsTextFromBytes(t *testing.T) {
	for typ, want := range map[string]codec.Kind{
		"": codec.KindBytes, "Text/Plain": codec.KindText, "application/ld+json": codec.KindText, "a/b; charset=UTF-8": codec.KindText,
		"text/html;charset=utf-16": codec.KindBytes, "image/png": codec.KindBytes,
	} {
		m, err := (&Body{Data: []byte("a"), Type: typ}).Message()
		require.NoError(t, err)
		assert.Equal(t, want, m.Kind(), typ)
	}
}

func TestABadHeaderIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"priority:high": "from 0 to 9", "persistent:yes": "true or false", "expires:-1": "milliseconds", "skein_kind:xml": "write none, text",
		"n:x\nskein_types:n=int": "the type int", "n:1\nskein_types:n=long": "write bool, int", "skein_types:%": "n=int&ok=bool",
	} {
		_, err := FromHeaders(parse(text), nil, "", true)
		assert.ErrorContains(t, err, want)
	}
}

func TestOfTheNodesOwnPropertiesOnlyTheDeathsAreAHeader(t *testing.T) {
	m := new(codec.Message)
	for _, name := range []string{wire.AMQPProperty, wire.KeysProperty, wire.DeathsProperty} {
		m.SetProperty(name, codec.StringValue("[]"))
	}
	assert.Equal(t, []Header{{"persistent", "false"}, {"priority", "4"}, {"skein_deaths", "[]"}}, Headers(m, &Body{}))
}

func TestNoHeaderSetsOneOfTheNodesOwnProperties(t *testing.T) {
	for _, name := range []string{wire.AMQPProperty, wire.KeysProperty, wire.DeathsProperty} {
		for _, header := range []string{name, escaped + name, escaped + escaped + name} {
			m, err := FromHeaders([]Header{{header, "x"}}, nil, "", true)
			require.NoError(t, err)
			assert.Equal(t, map[string]codec.Value{escaped + name: codec.StringValue("x")}, maps.Collect(m.Properties()))
		}
	}
}

func FuzzIsText(f *testing.F) {
	for _, seed := range []string{"text/plain", "text/plain;", "text/", "json", "a/b+xml", "a/b; charset=utf-8", "a/b/c;charset=utf-8"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, contentType string) {
		require.Equal(t, parseIsText(contentType), isText(contentType))
	})
}

func FuzzFromHeaders(f *testing.F) {
	f.Add("n:1\nskein_types:n=int\nreply-to:/Queue/a\nexpires:5\nskein_property_ack:x\nskein_kind:map", []byte(`{"a":{"$bytes":"AA=="}}`))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		m, err := FromHeaders(parse(text), data, "", true)
		if err != nil {
			return
		}
		if _, err := codec.Marshal(m); err != nil {
			return
		}
		body, err := BodyOf(m)
		require.NoError(t, err)
		again, err := FromHeaders(Headers(m, &body), body.Data, "", false)
		require.NoError(t, err)
		require.Equal(t, []any{m.Kind(), m.Persistent, m.Priority(), m.Expiration}, []any{again.Kind(), again.Persistent, again.Priority(), again.Expiration})
		m.DeleteProperty(ContentType) // one that is the default is left out
		again.DeleteProperty(ContentType)
		require.Equal(t, maps.Collect(m.Properties()), maps.Collect(again.Properties()))
	})
}
