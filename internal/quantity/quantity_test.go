package quantity

import (
	"encoding"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const day = 24 * time.Hour

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"5s": 5 * time.Second, " 5 S ": 5 * time.Second, "1 m 30 s": 90 * time.Second, "500µs": 500 * time.Microsecond, "0": 0,
		"1d": day, "7 D": 7 * day, "1.5d": 36 * time.Hour, "0.1d": 144 * time.Minute, "1d 12h": 36 * time.Hour, "-1d1h": -25 * time.Hour,
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "30", "d", "1 5s", "1d5", "1d0", "1d-1h", "1dd", "1..d", "1,5s", "1w", "106752d", "none"} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, "not a duration", text)
	}
}

func TestSizesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"64": 64, "64B": 64, "1KiB": 1024, " 1 kib": 1024, "1K": 1024, "1kB": 1000, "2mb": 2e6, "1TiB": 1 << 40,
		"1_000": 1000, "1_000 MB": 1e9, "010k": 10 << 10, "0x1b": 27, "0b": 0,
	} {
		got, err := ParseSize(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "KiB", "-1", "-1k", "1.5k", "1 2", "1x", "1,000", "18014398509481985k", "99999999999999999999"} {
		_, err := ParseSize(text)
		assert.Error(t, err, text)
	}
}

func TestLeadingZerosAreNotOctal(t *testing.T) {
	for text, want := range map[string]int64{"010": 10, "009": 9, "00": 0, "-010": -10, "0o10": 8, "0x10": 16, "+1_000": 1000} {
		got, err := ParseInt(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestNoSettingTakesZero(t *testing.T) {
	for _, setting := range []encoding.TextUnmarshaler{new(Count), new(Factor), new(Size), new(Duration), new(CountOrNone), new(DurationOrNone)} {
		for _, zero := range []string{"0", "-0", "0s", "0d", "0.1ns", "0 KiB", "0.0", ""} {
			assert.ErrorContains(t, setting.UnmarshalText([]byte(zero)), orDefault, "%T %q", setting, zero)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1d 12 H")
	f.Add("-1.5µs")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if want, standard := time.ParseDuration(text); standard == nil {
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	})
}

func FuzzSize(f *testing.F) {
	f.Add("64 KiB")
	f.Add("9007199254740992k")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := ParseSize(text); err == nil {
			assert.GreaterOrEqual(t, size, int64(0))
		}
	})
}

func FuzzInt(f *testing.F) {
	f.Add("-0010")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseInt(text)
		if want, decimal := strconv.ParseInt(text, 10, 64); decimal == nil {
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	})
}
