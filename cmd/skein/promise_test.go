package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/promise"
)

func TestTheCommandKeepsItsPromises(t *testing.T) {
	facts := describeCommand("skein", kong.Must(&commands{}, kong.Vars{"version": ""}).Model.Node)
	for command, output := range map[string]reflect.Type{
		"admin list resources": reflect.TypeFor[resourceList](),
		"admin list bindings":  reflect.TypeFor[bindingList](),
		"admin list queues":    reflect.TypeFor[queueList](),
		"admin list outbox":    reflect.TypeFor[outboxList](),
		"admin list peers":     reflect.TypeFor[peerList](),
		"top":                  reflect.TypeFor[topFrame](),
	} {
		facts = append(facts, promise.Keys("skein "+command+" --json prints ", output, "json")...)
	}
	promise.Keep(t, "command", facts)
}

// describeCommand has one fact for all that is required, since to require more
// would break a script.
func describeCommand(path string, command *kong.Node) (facts []string) {
	var required []string
	describe := func(name string, v *kong.Value) {
		facts = append(facts, path+": "+name)
		if v.Required {
			required = append(required, name)
		}
		if v.Default != "" {
			facts = append(facts, fmt.Sprintf("%s: %s is %s by default", path, name, v.Default))
		}
		for choice := range strings.FieldsFuncSeq(v.Enum, func(r rune) bool { return r == ',' }) {
			facts = append(facts, fmt.Sprintf("%s: %s may be %s", path, name, choice))
		}
	}
	for i, argument := range command.Positional {
		describe(fmt.Sprintf("argument %d", i+1), argument)
	}
	for _, flag := range command.Flags {
		name := "--" + flag.Name
		if !flag.IsBool() {
			name += "=VALUE"
		}
		describe(name, flag.Value)
		if flag.Short != 0 {
			facts = append(facts, fmt.Sprintf("%s: -%c is --%s", path, flag.Short, flag.Name))
		}
	}
	for _, child := range command.Children {
		facts = append(facts, describeCommand(path+" "+child.Name, child)...)
	}
	return append(facts, fmt.Sprintf("%s: requires %q", path, required))
}
