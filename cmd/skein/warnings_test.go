package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFilesWarningsShowInCheckAtStartAndInApply(t *testing.T) {
	file := writeFile(t, "[queues.q]\ndead_letters = 'off'")
	checked := feed(t, "", "node", "--check", "--config", file)
	assert.Equal(t, "queues.q: dead_letters=\"off\"\n", succeeds(t, checked))
	assert.Regexp(t, `^skein: warning: .*:2: queues.q.dead_letters: .*\n$`, checked.stderr)

	h := startHome(t, "--admin", "--config", file)
	assert.Regexp(t, `level=WARN .*:2: queues.q.dead_letters: `, h.stderr.String())
	h.do("", "admin create queue off")
	assert.Regexp(t, `warning: .*:2: queues.q.dead_letters: `, h.try("", "admin apply", file).stderr)
}

func TestApplyChecksABindingByTheNodesExchangeAndNoAccessRule(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create exchange all --kind fanout")
	got := h.try("", "admin apply", writeFile(t, "access = [{users = 'ann', actions = '*'}]\nbindings = [{exchange = 'all', queue = 'q', key = 'k'}]"))
	succeeds(t, got)
	assert.Contains(t, got.stderr, `bindings[1].key: "k" is ignored`)
	assert.NotContains(t, got.stderr, "access[1]")
}

func TestALikelyMistakeInAFlagGetsAWarning(t *testing.T) {
	h := startHome(t, "--admin")
	for _, line := range []string{
		"admin create queue failed", "admin create queue a --dead-letters failed", "admin create exchange direct",
		"admin create exchange all --kind fanout", "admin bind exchange:direct queue:q --key a.b", "admin create topic u.*",
	} {
		assert.Empty(t, h.try("", line).stderr, line)
	}
	for line, want := range map[string]string{
		"admin create queue b --dead-letters none":                 `--dead-letters: "none" is the name of a queue`,
		"admin create queue b --dead-letters faild":                `--dead-letters: .*did you mean "failed"`,
		"admin create queue b --dead-letters lost":                 `--dead-letters: "lost" is not a declared queue`,
		"admin change queue q --dead-letters lost":                 `--dead-letters: "lost" is not a declared queue`,
		"admin create queue z --max-length-bytes 0":                "--max-length-bytes: 0 is a limit of zero",
		"admin create queue z --overflow reject-new":               "--overflow: it has no effect",
		"admin create queue z --dead-letter-exchange lost":         `--dead-letter-exchange: "lost" is not a declared exchange`,
		"admin create queue c --dedup-window 10ms":                 "--dedup-window: an id is forgotten",
		"admin create queue d --ttl 1s --retry-delay 5s":           "--time-to-live: a rejected message expires",
		"put queue:q --id $ORDER":                                  `--id: "\$ORDER" is taken as it stands`,
		"admin create queue b --dead-letters=":                     "--dead-letters: is empty",
		"admin create queue $NAME":                                 `"\$NAME" is taken as it stands`,
		"admin create topic v.>":                                   `write "v.#"`,
		"admin create exchange e*":                                 `"e\*" is one name`,
		"admin create subscription s --topic t.a*":                 "--topic: ",
		"admin create subscription r --topic t.a --client-id none": "--client-id: ",
		"admin bind exchange:direct queue:q --key a.#":             "--key: .*the exchange is direct",
		"admin bind exchange:all queue:q --key a":                  "--key: .*is ignored",
		"admin bind topic:t.a* queue:q":                            `in "t.a\*", "a\*" matches only itself`,
		"put exchange:all --key a.*":                               "--key: .*is sent as it stands",
		"get topic:t.a* --idle 1ms":                                `in "t.a\*", "a\*" matches only itself`,
		`browse queue:q --selector region="eu"`:                    "--selector: .*the name of a property",
	} {
		got := h.try("", line)
		succeeds(t, got)
		assert.Regexp(t, "^skein: warning: "+want, got.stderr, line)
	}
	for flag, want := range map[string]string{
		"--dir=~/data": "--dir: ", "--dir=$HOME/data": "--dir: ", "--bind=ipc://$RUN/a": "--bind: ", "--queue=a,b": "--queue: ", "--topic=a*": "--topic: ",
	} {
		got := feed(t, "", "node", "--check", "--config", writeFile(t, ""), flag)
		succeeds(t, got)
		assert.Contains(t, got.stderr, "skein: warning: "+want, flag)
	}
}

func TestApplyChecksDeadLettersByTheNodesQueuesAndNoGateway(t *testing.T) {
	h := startHome(t, "--admin")
	got := h.try("", "admin apply", writeFile(t, "node.gateways = 'edge'\nqueues.a.dead_letters = 'q'\nqueues.b.dead_letters = 'lost'"))
	succeeds(t, got)
	assert.Regexp(t, `^skein: warning: .*:3: queues.b.dead_letters: "lost" is not a declared queue.*\nskein: only resources`, got.stderr)
}

func TestAPeerThatCannotListIsNotToldThatAQueueIsMissing(t *testing.T) {
	h := startHome(t, "--config", writeFile(t, "access = [{actions = ['declare', 'consume', 'send']}]"))
	got := h.try("", "admin create queue a --dead-letters q")
	succeeds(t, got)
	assert.Empty(t, got.stderr)
}
