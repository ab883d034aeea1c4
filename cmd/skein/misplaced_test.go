package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACommandInTheWrongPlaceIsPointedToTheRightOne(t *testing.T) {
	for line, want := range map[string]string{
		"backup file --peer tcp://127.0.0.1:1": `the command is "skein admin backup"`,
		"Drain":                                `the command is "skein admin drain"`,
		"move queue:a queue:b":                 `the command is "skein admin move"`,
		"node reload":                          `the command is "skein admin reload"`,
		"admin --peer tcp://127.0.0.1:1 restore file": `the command is "skein restore"`,
		"admin browse queue:q":                        `the command is "skein browse"`,
		"admin consumers":                             `the command is "skein admin list consumers"`,
		"list queues":                                 `the command is "skein admin list"`,
		"get queue:q drain":                           "see --help",
		"node node":                                   "see --help",
		"tea":                                         "see --help",
	} {
		got := feed(t, "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, got.status, line)
		assert.Contains(t, got.stderr, want, line)
	}
}
