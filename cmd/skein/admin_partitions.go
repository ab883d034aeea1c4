package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type partitionsCommand struct {
	Destination destination `arg:"" help:"queue:NAME, topic:PATTERN or exchange:NAME."`
	Set         *string     `placeholder:"NODE,..." help:"The id of each partition's home, in order. An id may come more than once."`
}

// Help follows the summary in --help.
func (*partitionsCommand) Help() string {
	return `A destination that is ordered or has a dedup window is divided at its first message, and each message group or id then goes to the home of its partition.

To replace a home that is gone for good, put another's id in its place, and no other group moves. A list of another length moves most groups and ids, so first stop the senders and let the queues empty.

Examples:

	skein admin partitions queue:orders --peer tcp://127.0.0.1:7400
	skein admin partitions queue:orders --set "$first,$second" --peer tcp://127.0.0.1:7400`
}

// Validate refuses a command line that cannot work.
func (c *partitionsCommand) Validate() error {
	if slices.Contains(c.homes(), "") {
		return errors.New(`--set has an empty id: write nodes' ids between commas, as "skein node" prints them`)
	}
	return nil
}

// homes returns the ids that --set lists, or nil without that flag.
func (c *partitionsCommand) homes() (ids []string) {
	if c.Set != nil {
		for id := range strings.SplitSeq(*c.Set, ",") {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	return ids
}

// Run prints the partitions, after it has set them if it was asked to.
func (c *partitionsCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	var homes []string
	err := admin.do(ctx, std, func(ctx context.Context, r remote) (err error) {
		homes, err = r.Partitions(ctx, c.Destination.Destination)
		if err != nil || c.Set == nil {
			return err
		}
		if err := checkTypos(c.homes(), append([]string{r.id}, homes...)); err != nil {
			return err
		}
		if err := r.SetPartitions(ctx, c.Destination.Destination, c.homes()...); err != nil {
			return err
		}
		explainMove(std, r.id, homes, c.homes())
		homes = c.homes()
		return nil
	})
	if err != nil {
		return err
	}
	list := partitionList{}
	for i, home := range homes {
		list = append(list, partitionEntry{i + 1, home})
	}
	if len(list) == 0 {
		std.note("%s has no partitions yet: they are made at its first message", c.Destination.Destination)
	}
	return admin.listing(std, list)
}

// checkTypos refuses an id that is a known one cut short, or in other letter case.
func checkTypos(given, known []string) error {
	for _, id := range given {
		i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(strings.ToLower(k), strings.ToLower(id)) })
		if i >= 0 && !slices.Contains(known, id) {
			return fmt.Errorf("no node is known as %q: write %s, whole and in that letter case", id, known[i])
		}
	}
	return nil
}

// explainMove prints the consequences of a new list of homes, and the old list, with which
// to undo the change. It also points out each new id, because the node cannot check another
// node's id: homes need not be linked to each other.
func explainMove(std *streams, asked string, before, after []string) {
	if len(before) > 0 && !slices.Equal(before, after) {
		std.note("the list was %s", strings.Join(before, ","))
		moved := "the groups and ids of each changed partition have moved"
		if len(before) != len(after) {
			moved = "most groups and ids have moved"
		}
		std.note("%s: their order and their repeats are not checked against what their old homes have", moved)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(after))) {
		if id != asked && !slices.Contains(before, id) {
			std.note("node %s is new here: a send for its partitions waits until the sender is linked to a home with that id", id)
		}
	}
}

type partitionEntry struct {
	Partition int    `json:"partition"`
	Home      string `json:"home"`
}

type partitionList []partitionEntry

func (l partitionList) String() string {
	t := newTable(">PARTITION", "HOME")
	for _, p := range l {
		t.add(p.Partition, p.Home)
	}
	return t.String()
}
