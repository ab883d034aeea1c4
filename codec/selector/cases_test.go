package selector_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/internal/testenv"
)

func decode[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &v))
	return v
}

func TestAgreesWithTheSuitesOfOtherBrokers(t *testing.T) {
	file := decode[struct {
		Cases []struct {
			Selector, Expect string
			Headers          map[string]string
			Properties       map[string]struct {
				Type  string
				Value json.RawMessage
			}
		}
	}](t, testenv.Cases(t, "selector-cases.json"))
	require.NotEmpty(t, file.Cases)

	for _, c := range file.Cases {
		var m codec.Message
		for name, v := range c.Headers {
			field := map[string]*string{"JMSType": &m.Type, "JMSMessageID": &m.ID}[name]
			require.NotNil(t, field, name)
			*field = v
		}
		for name, p := range c.Properties {
			switch p.Type {
			case "bool":
				m.SetProperty(name, codec.BoolValue(decode[bool](t, p.Value)))
			case "string":
				m.SetProperty(name, codec.StringValue(decode[string](t, p.Value)))
			case "float", "double":
				m.SetProperty(name, codec.FloatValue(decode[float64](t, p.Value)))
			default:
				m.SetProperty(name, codec.IntValue(decode[int64](t, p.Value)))
			}
		}
		got := "nomatch"
		s, err := selector.Parse(c.Selector)
		if err != nil {
			got = "invalid"
		} else if s.Match(&m) {
			got = "match"
		}
		assert.Equal(t, c.Expect, got, "%s: %v", c.Selector, err)
	}
}
