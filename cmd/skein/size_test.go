package main

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]byteSize{
		"64": 64, "64B": 64, "1KiB": 1024, "1 kib": 1024, "1K": 1024, "1kB": 1000, "2MIB": 2 << 20, "2mb": 2e6,
	} {
		var got byteSize
		require.NoError(t, got.UnmarshalText([]byte(text)))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "KiB", "-1", "1.5k", "1 2", "1x", "18014398509481985k", "99999999999999999999"} {
		assert.Error(t, new(byteSize).UnmarshalText([]byte(text)), text)
	}
}

func FuzzSize(f *testing.F) {
	f.Add("64 KiB")
	f.Add("9007199254740992k")
	f.Fuzz(func(t *testing.T, text string) {
		var size, again byteSize
		if size.UnmarshalText([]byte(text)) == nil {
			require.NoError(t, again.UnmarshalText([]byte(strconv.Itoa(int(size)))))
			assert.Equal(t, size, again)
		}
	})
}
