package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAdminPrintsEachResultAsJSON(t *testing.T) {
	h := startHome(t, "--admin")
	for _, step := range []struct{ line, want string }{
		{"admin create queue audit --json", `{"declared":"queue:audit"}`},
		{"admin --json create exchange mail", `{"declared":"exchange:mail"}`},
		{"admin create --json subscription all --topic t.#", `{"declared":"subscription:all"}`},
		{"admin bind exchange:mail queue:audit --key k --json", `{"bound":[{"exchange":"mail","queue":"audit","key":"k"}]}`},
		{"admin unbind exchange:mail queue:audit --key k --json", `{"unbound":[{"exchange":"mail","queue":"audit","key":"k"}]}`},
		{"admin redrive queue:audit --json", `{"queue":"queue:audit","moved":0,"left":0}`},
		{"unsubscribe all --json", `{"deleted":"subscription:all","client_id":""}`},
	} {
		assert.JSONEq(t, step.want, h.do("", step.line), step.line)
	}
	assert.JSONEq(t, `{"queues":1,"topics":0,"subscriptions":0,"exchanges":0,"bindings":0}`, h.do("", "admin apply --json", writeFile(t, "[queues.new]")))
	assert.Regexp(t, `^{"changed":"queue:audit","before":{.*"max_deliveries":10,.*"after":{.*"max_deliveries":3,`,
		h.do("", "admin change queue audit --max-deliveries 3 --json"))
}
