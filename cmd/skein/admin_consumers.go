package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
)

// namesShown bounds the ids or the homes in one cell of a table.
const namesShown = 5

type consumerEntry struct {
	jms.ConsumerInfo
	HeldSeconds float64 `json:"held_seconds"`
}

type consumerList []consumerEntry

func (c *listCommand) fetchConsumers(ctx context.Context, r remote) (consumerList, error) {
	of, err := c.of.resolve(ctx, r.Admin)
	if err != nil {
		return nil, err
	}
	consumers, err := r.Consumers(ctx, of)
	list := consumerList{}
	for _, c := range consumers {
		list = append(list, consumerEntry{c, age(c.HeldSince)})
	}
	return list, err
}

func (l consumerList) String() string {
	t := newTable("QUEUE", "NODE", "PROTOCOL", "USER", "ADDRESS", "STATE", ">PREFETCH", ">CREDIT", ">STARTED", ">FETCHED", ">LONGEST", "HOLDS", "SELECTOR")
	for _, c := range l {
		var ids []string
		for _, m := range c.Held {
			ids = append(ids, m.ID)
		}
		t.add(c.Queue, c.Node, c.Protocol, c.User, addressOf(c.ConsumerIdentity), c.state(), c.Prefetch, c.Credit,
			c.Started, c.Fetched, ageCell(c.HeldSince), someOf(ids, c.Started+c.Fetched), c.Selector)
	}
	return t.String()
}

func (c *consumerEntry) state() string {
	switch {
	case c.Passive:
		return "passive"
	case c.Standby:
		return "standby"
	}
	return "active"
}

func addressOf(c jms.ConsumerIdentity) string {
	if c.Via != "" {
		return c.Address + ",via=" + c.Via
	}
	return c.Address
}

// someOf joins the first few of names, and adds how many more there are, out of total.
func someOf[S ~string](names []S, total int) string {
	var shown []string
	for _, name := range names[:min(len(names), namesShown)] {
		shown = append(shown, clip(string(name), 64))
	}
	if more := total - len(shown); more > 0 && len(shown) > 0 {
		shown = append(shown, fmt.Sprintf("+%d", more))
	}
	return strings.Join(shown, ",")
}

type gossipList []jms.GossipMember

// fetchGossipMembers lists the node's gossip group. In a replica set it asks the first
// replica that has answered, which needs no leader.
func fetchGossipMembers(ctx context.Context, r remote) (gossipList, error) {
	if len(r.replicas) > 0 {
		return r.caller.Admin(r.replicas[0].id).Members(ctx)
	}
	return r.Members(ctx)
}

func (l gossipList) String() string {
	t := newTable("MEMBER", "NODE", "GOSSIP", "ENDPOINTS", "STATE", "LINKED", "HOME OF")
	for _, m := range l {
		linked := "no"
		switch {
		case m.Self:
			linked = "self"
		case m.Linked:
			linked = "yes"
		}
		state := m.State
		if !m.FailedSince.IsZero() {
			state += ":" + ageCell(m.FailedSince)
		}
		t.add(m.Name, m.Node, m.Address, strings.Join(m.Endpoints, ","), state, linked, someOf(m.Homes, len(m.Homes)))
	}
	return t.String()
}
