package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/promise"
)

func TestTheCommandKeepsItsPromises(t *testing.T) {
	promise.Keep(t, "command", slices.Concat(
		describeCommand("skein", kong.Must(&commands{}, append(new(numberReader).mappers(), kong.Vars{"version": ""})...).Model.Node),
		promise.Keys[resourceList]("skein admin list resources --json prints ", "json"),
		promise.Keys[bindingList]("skein admin list bindings --json prints ", "json"),
		promise.Keys[queueList]("skein admin list queues --json prints ", "json"),
		promise.Keys[outboxList]("skein admin list outbox --json prints ", "json"),
		promise.Keys[peerList]("skein admin list peers --json prints ", "json"),
		promise.Keys[replicaList]("skein admin list replicas --json prints ", "json"),
		promise.Keys[consumerList]("skein admin list consumers --json prints ", "json"),
		promise.Keys[gossipList]("skein admin list members --json prints ", "json"),
		promise.Keys[diskList]("skein admin list disk --json prints ", "json"),
		promise.Keys[purgeOutput]("skein admin purge --json prints ", "json"),
		promise.Keys[stateLine]("skein browse --all --json prints ", "json"),
		promise.Keys[partitionList]("skein admin partitions --json prints ", "json"),
		promise.Keys[backupResult]("skein admin backup and skein restore --json print ", "json"),
		promise.Keys[reloadResult]("skein admin reload --json prints ", "json"),
		promise.Keys[topFrame]("skein top --json prints ", "json"),
		promise.Keys[answerLine]("skein call --all prints ", "json"),
	))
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
		switch {
		case flag.IsSlice() && flag.Tag.Sep > 0:
			name += fmt.Sprintf("=VALUE%c...", flag.Tag.Sep)
		case flag.IsSlice():
			name += "=VALUE ..."
		case !flag.IsBool():
			name += "=VALUE"
		}
		for _, group := range slices.Concat(flag.Xor, flag.And) {
			required = append(required, name+" in "+group)
		}
		describe(name, flag.Value)
		if flag.Short != 0 {
			facts = append(facts, fmt.Sprintf("%s: -%c is --%s", path, flag.Short, flag.Name))
		}
	}
	// A subcommand takes its parent's flags. Of those, --json was released as the subcommand's own.
	if command.Parent != nil && slices.ContainsFunc(command.Parent.Flags, func(f *kong.Flag) bool { return f.Name == "json" }) {
		facts = append(facts, path+": --json")
	}
	for _, child := range command.Children {
		facts = append(facts, describeCommand(path+" "+child.Name, child)...)
	}
	return append(facts, fmt.Sprintf("%s: requires %q", path, required))
}
