package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFlagAndItsKeyTakeTheSameSpellings(t *testing.T) {
	h := startHome(t, "--admin")
	for i, c := range []struct{ key, text, want string }{
		{"ack_timeout", "none", "none"}, {"ack_timeout", "-1s", "none"}, {"ack_timeout", "5 s", "5s"}, {"ack_timeout", "1d", "24h0m0s"},
		{"retry_delay", "None", "none"}, {"retry_delay", "500us", "1ms"}, {"max_retry_delay", "1D 12H", "36h0m0s"},
		{"max_deliveries", "none", "none"}, {"max_deliveries", "-1", "none"}, {"max_deliveries", "0x10", "16"},
		{"max_messages", "1_000", "1000"}, {"max_bytes", "1 TB", "1000000000000"}, {"retry_backoff", " 1.5", "1.5"},
		{"dead_letters", "queue:failed", "failed"},
	} {
		h.do("", fmt.Sprint("admin create queue flag", i), "--"+strings.ReplaceAll(c.key, "_", "-")+"="+c.text)
		h.do("", "admin apply", writeFile(t, fmt.Sprintf("queues.key%d.%s = %q", i, c.key, c.text)))
		listing := h.do("", "admin list")
		for _, source := range []string{"flag", "key"} {
			assert.Regexp(t, fmt.Sprintf(`queue:%s%d .* %s=%s\s`, source, i, c.key, c.want), listing, c.text)
		}
	}
}

func TestASettingOfZeroIsRefused(t *testing.T) {
	for flag := range strings.FieldsSeq("max-messages max-bytes ack-timeout max-deliveries retry-delay retry-backoff max-retry-delay") {
		for _, kind := range []string{"queue", "topic"} {
			got := feed(t, "", "admin", "create", kind, "x", "--"+flag, "0", "--peer", "inproc://absent", "--timeout", "1ms")
			assert.Equal(t, exitUsage, got.status, flag)
			assert.Regexp(t, "--"+flag+": .*leave it out for the default", got.stderr)
		}
	}
}

func TestEveryDurationFlagTakesDaysSpacesAndNone(t *testing.T) {
	h := startHome(t)
	assert.Empty(t, h.try("tea", "put queue:q --ttl 1d --delay none --timeout", "30 s").stderr)
	assert.Empty(t, h.try("milk", "put queue:q --ttl none --delay 0 --timeout none").stderr)
	assert.Equal(t, "tea\nmilk\n", h.do("", "get queue:q --idle none --count 2"))
}

func TestANumberWithTwoReadingsGetsAWarning(t *testing.T) {
	h := startHome(t)
	assert.Contains(t, h.try(numbered(12), "put queue:q --ttl 0").stderr, "warning: --ttl: zero means no limit")
	got := h.try("", "get queue:q --idle 0s --count 010")
	assert.Equal(t, numbered(10), succeeds(t, got))
	assert.Regexp(t, "warning: --idle: zero means no limit.*\n.*warning: --count: 010 is read as 10", got.stderr)
}
