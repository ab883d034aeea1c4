package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// What top asks of a terminal.
const (
	cursorHome  = "\x1b[H"
	clearScreen = "\x1b[2J"
	clearLine   = "\x1b[K"
	clearBelow  = "\x1b[J"
)

// plain returns the whole frame, to follow the one before.
func (f topFrame) plain() string {
	var text strings.Builder
	for _, n := range f.Nodes {
		text.WriteString(strings.Join(n.lines(f.Time, 0, 0), "\n") + "\n\n")
	}
	return text.String()
}

// screen returns the frame, to be drawn over the one before. It keeps off the
// last row and column, where a terminal would scroll or wrap.
func (f topFrame) screen(columns, rows int, first bool) string {
	columns, rows = columns-1, rows-1
	var lines []string
	for i, n := range f.Nodes {
		free, sharers := rows-len(lines)+1, 1
		for _, later := range f.Nodes[i+1:] {
			if later.isBrief() {
				free -= 2
			} else {
				sharers++
			}
		}
		share := free / sharers
		lines = append(append(lines, n.lines(f.Time, columns, max(share-1, 1))...), "")
	}
	var text strings.Builder
	if first {
		text.WriteString(clearScreen)
	}
	text.WriteString(cursorHome)
	for _, line := range shorten(lines[:len(lines)-1], rows) {
		text.WriteString(clip(line, columns) + clearLine + "\n")
	}
	return text.String() + clearBelow
}

// lines returns a node's part of a frame. A size of zero is no limit.
func (n topNode) lines(now time.Time, columns, rows int) []string {
	title := printable(now.Format(time.TimeOnly) + "  " + n.Endpoint)
	if n.Error != "" {
		return []string{title + "  down: " + printable(n.Error)}
	}
	head := []string{title + "  node " + printable(n.Node)}
	if n.ReplicaSet != nil {
		head = n.replicaSetLines(title, columns)
		if n.counting == "" {
			return head
		}
	}
	queueTable := newTable("QUEUE", ">DEPTH", ">IN/S", ">OUT/S", ">CONSUMERS", ">UNACKED", ">OLDEST", ">WAITING", ">REPEATS")
	for _, q := range n.Queues {
		queueTable.add(q.Name, q.Messages, rateCell(q.In), rateCell(q.Out), q.Consumers, q.Unacknowledged, ageCell(q.Oldest), q.Waiting, q.Repeats)
	}
	peerTable := newTable("PEER", "ADDRESS", ">IN/S", ">OUT/S", ">UNCONFIRMED", "STATE")
	for _, p := range n.Peers {
		peerTable.add(p.Node, cmp.Or(p.Endpoint, p.Address), rateCell(p.In), rateCell(p.Out), p.Unconfirmed, linkState(p.PeerStats))
	}
	queues, peers := queueTable.lines(columns), peerTable.lines(columns)
	if len(n.Peers) == 0 {
		peers = nil
	}
	if rows > 0 { // peers get a third, and what queues do not need
		rows -= len(head)
		peers = shorten(peers, max(rows/3, rows-len(queues)))
		queues = shorten(queues, rows-len(peers))
	}
	return slices.Concat(head, queues, peers)
}

// replicaSetLines returns the table of the node's replica set, or only one line if another
// node's entry has that table.
func (n topNode) replicaSetLines(title string, columns int) []string {
	set := replicaList(*n.ReplicaSet)
	if !n.showsReplicaSet {
		return []string{title + printable("  replica "+set.Replica+": "+set.state())}
	}
	return append([]string{title + "  " + set.title()}, set.table().lines(columns)...)
}

// isBrief reports whether the node's part of a frame is only one line.
func (n topNode) isBrief() bool { return n.Error != "" || n.ReplicaSet != nil && !n.showsReplicaSet }

// shorten returns at most limit lines, of which the last counts those left out.
func shorten(lines []string, limit int) []string {
	switch {
	case len(lines) <= limit:
		return lines
	case limit < 1:
		return nil
	}
	return append(lines[:limit-1], fmt.Sprintf("… %d more", len(lines)-limit+1))
}

func rateCell(rate *float64) string {
	switch {
	case rate == nil:
		return ""
	case *rate > 0 && *rate < 10:
		return strconv.FormatFloat(*rate, 'f', 1, 64)
	}
	return strconv.FormatFloat(*rate, 'f', 0, 64)
}
