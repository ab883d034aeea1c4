package main

import (
	"reflect"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestChangeKeepsTheSettingsThatItIsNotGiven(t *testing.T) {
	h := startHome(t, "--admin")
	for _, kind := range []string{"queue", "topic"} {
		h.do("", "admin create "+kind+" orders --max-deliveries 3 --keep-expired --dedup-window 10m --ordered --time-to-live 1h")
		assert.Equal(t, kind+":orders: dedup_window from 10m0s to 1h0m0s\n", h.do("", "admin change "+kind+" orders --dedup-window 1h"))
		assert.Regexp(t, kind+`:orders .*max_deliveries=3 .*keep_expired time_to_live=1h0m0s dedup_window=1h0m0s ordered\n`, h.do("", "admin list"))

		h.do("", "admin change "+kind+" orders --dedup-window none --no-ordered --ttl none")
		assert.Regexp(t, kind+`:orders .*max_deliveries=3 .*keep_expired\n`, h.do("", "admin list"))
		fails(t, h.try("", "admin change "+kind+" typo --ordered"), "the node has no "+kind+":typo")
	}
	assert.Contains(t, h.do("", "admin change queue orders --retry-delay 5m"), "max_retry_delay from 1m0s to 5m0s")
	fails(t, h.try("", "admin change queue orders"), "give a setting")
}

func TestLimitsAreSetListedAndLifted(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create queue a --max-length 0 --max-length-bytes 1KiB --overflow Reject_New --max-age 0 --max-priority 0 --delete-unused-after 1d --single-active")
	assert.Contains(t, h.do("", "admin list"), " max_length=0 max_length_bytes=1024 overflow=reject-new max_age=0s max_priority=0 delete_unused_after=24h0m0s single_active\n")
	assert.Regexp(t, `"name":"a",[^}]*"max_length":0,.*"name":"q",[^}]*"max_length":null,`, h.do("", "admin list --json"))
	assert.Empty(t, h.try("", "admin change queue a --overflow drop-oldest").stderr)
	h.do("", "admin change queue a --max-length none --max-length-bytes none --max-age none --max-priority 9 --delete-unused-after none --no-single-active")
	assert.Contains(t, h.do("", "admin list"), "dead_letters=dead-letters overflow=drop-oldest max_priority=9\n")
}

func TestChangeReplacesOnePlaceForDeadLettersWithAnother(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create exchange retry")
	for _, step := range [][2]string{
		{"--dead-letter-exchange exchange:retry", "dead_letters from dead-letters to unset, dead_letter_exchange from unset to retry"},
		{"--dead-letter-key again", "dead_letter_key from unset to again"},
		{"--drop-dead-letters", "dead_letter_exchange from retry to unset, dead_letter_key from again to unset, drop_dead_letters from false to true"},
		{"--dead-letters dead-letters", "dead_letters from unset to dead-letters, drop_dead_letters from true to false"},
	} {
		assert.Equal(t, "queue:q: "+step[1]+"\n", h.do("", "admin change queue q "+step[0]))
	}
	fails(t, h.try("", "admin change queue q --dead-letter-key k"), "needs a dead-letter exchange")
}

func TestChangeHasAFlagForEverySetting(t *testing.T) {
	parser := kong.Must(&commands{}, append(new(numberReader).mappers(), kong.Vars{"version": ""})...)
	parsed, err := parser.Parse(strings.Fields("admin change queue q --peer inproc://none"))
	require.NoError(t, err)
	for _, flag := range parsed.Selected().Flags {
		flag.Set = true
	}
	assert.Len(t, settingsGiven(parsed), reflect.TypeFor[jms.QueueConfig]().NumField())
}

func TestCreateWarnsWhenItSwitchesOffOrderOrAWindow(t *testing.T) {
	h := startHome(t, "--admin")
	assert.Empty(t, h.try("", "admin create queue q --dedup-window 10m --ordered").stderr)
	assert.Regexp(t, `warning: this switches off dedup_window and ordered of queue:q: .*admin change`, h.try("", "admin create queue q --max-deliveries 3").stderr)
	assert.NotContains(t, h.do("", "admin list"), "ordered")
}
