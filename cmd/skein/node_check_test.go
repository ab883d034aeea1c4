package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyCheckFilesNeedsTheFilesThatAreNamed(t *testing.T) {
	naming := func(users string) string {
		return writeFile(t, "node.bind = 'tcp://127.0.0.1:*'\nserver.plain_users_file = '"+users+"'")
	}
	for want, users := range map[string]string{"write user:password": writeFile(t, "ann"), "plain_users_file: open": "absent"} {
		succeeds(t, feed(t, "", "node", "--config", naming(users), "--check"))
		fails(t, feed(t, "", "node", "--config", naming(users), "--check-files"), want)
	}
	got := feed(t, "", "node", "--config", naming(writeFile(t, "# ann:p")), "--check-files")
	succeeds(t, got)
	assert.Contains(t, got.stderr, "nobody is admitted")
	assert.Equal(t, exitUsage, feed(t, "", "node", "--bind", anyPort, "--check-files").status)
}

func TestARuleForAUserThatAFlagsListLacksDrawsAWarning(t *testing.T) {
	file := writeFile(t, "node.bind = 'tcp://127.0.0.1:*'\naccess = [{users = ['ops', 'opps'], actions = '*'}]")
	got := feed(t, "", "node", "--config", file, "--plain-users-file", writeFile(t, "ops:p"), "--check")
	succeeds(t, got)
	assert.Regexp(t, `^[^\n]*users\[2]: [^\n]*"opps"[^\n]*\n$`, got.stderr)
}
