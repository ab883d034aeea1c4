package selector

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/wellknown"
)

func TestThePrefixReadsStringsAsNumbersAndBooleans(t *testing.T) {
	m := new(codec.Message)
	for name, text := range map[string]string{"n": "12", "f": "1.5", "ok": "True", "zip": "007", "word": "tea"} {
		m.SetProperty(name, codec.StringValue(text))
	}
	for text, want := range map[string]bool{
		"n = 12": true, "n > f": true, "n * f = 18": true, "f BETWEEN 1 AND 2": true, "ok": true, "ok = TRUE": true,
		"zip = '007' AND zip = 7": true, "n LIKE '1_' AND n > 1": true, "zip = '7'": false, "word > 0": false, "n < 9": false,
	} {
		s, err := Parse(wellknown.ConvertStrings + text)
		require.NoError(t, err)
		assert.Equal(t, want, s.Match(m), text)
		s, err = Parse(text)
		require.NoError(t, err)
		assert.False(t, s.Match(m), "without the prefix: %s", text)
	}
}
