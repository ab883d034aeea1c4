package envelopejson

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEmptyArrayThatStandsForAMapIsPrintedAsOne(t *testing.T) {
	for body, want := range map[string]string{
		"\xa3map\x90":    `{"header":{},"properties":{},"kind":"map","body":{}}`,
		"\xa6stream\x90": `{"header":{},"properties":{},"kind":"stream","body":[]}`,
	} {
		line, err := AppendLine(nil, [][]byte{[]byte("\x95\x01\x90\x90" + body)})
		require.NoError(t, err)
		assert.JSONEq(t, want, string(line))
	}
}
