package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
	"github.com/skeinmq/skein/jms"
)

const (
	// stateRows bounds the rows that are laid out together, and so held in memory.
	stateRows = 1000
	// bodyColumns is how much of a body a table shows, and bodyBytes is enough to fill those.
	bodyColumns = 60
	bodyBytes   = 8 * bodyColumns
)

// A messagePrinter prints what browse finds.
type messagePrinter interface {
	print(jms.MessageInfo) error
	// finish prints what is left. Complete says that the browse has not failed.
	finish(complete bool) error
}

func (c *browseCommand) newPrinter(std *streams) messagePrinter {
	switch {
	case c.JSON && c.showsStates():
		return stateLines{std}
	case c.JSON:
		return plainLines{newOutput(std, formatEnvelope)}
	case c.showsStates() && c.Format == formatText:
		return &stateTable{std: std, table: newTable("STATE", "ID", ">DELIVERIES", ">AGE", "DUE", "HELD BY", ">HELD FOR", "BODY")}
	}
	return plainLines{newOutput(std, c.Format)}
}

// plainLines prints only the messages, as get does.
type plainLines struct{ out *output }

func (p plainLines) print(m jms.MessageInfo) error { return p.out.printMessage(m.Message) }
func (plainLines) finish(bool) error               { return nil }

// stateLines prints a stateLine for each message.
type stateLines struct{ std *streams }

type stateLine struct {
	ID         string `json:"id"`
	Deliveries int    `json:"deliveries"`
	jms.MessageInfo
	Envelope json.RawMessage `json:"message"`
}

func (p stateLines) print(m jms.MessageInfo) error {
	line := stateLine{ID: m.Message.ID, Deliveries: m.Message.DeliveryCount, MessageInfo: m}
	data, err := codec.Marshal(m.Message)
	if err == nil {
		line.Envelope, err = envelopejson.AppendLine(nil, [][]byte{data})
	}
	if err != nil {
		return fmt.Errorf("message %s: %w", line.ID, err)
	}
	return p.std.writeJSON(line)
}

func (stateLines) finish(bool) error { return nil }

// A stateTable prints a row for each message.
type stateTable struct {
	std    *streams
	table  *table
	headed bool
}

func (p *stateTable) print(m jms.MessageInfo) error {
	var due string
	if !m.Due.IsZero() {
		due = m.Due.UTC().Format(time.RFC3339)
	}
	p.table.add(m.State, m.Message.ID, m.Message.DeliveryCount, ageCell(m.Arrived), due, holderCell(m), ageCell(m.HeldSince), bodyCell(m.Message))
	if len(p.table.rows) <= stateRows {
		return nil
	}
	return p.finish(true)
}

func (p *stateTable) finish(complete bool) error {
	lines := p.table.lines(0)
	if p.headed || !complete && len(lines) == 1 {
		lines = lines[1:]
	}
	p.table.rows, p.headed = p.table.rows[:1], true
	if len(lines) == 0 {
		return nil
	}
	return p.std.write(strings.Join(lines, "\n") + "\n")
}

// holderCell names a consumer as USER@ADDRESS, or the node that a message is on its way to.
func holderCell(m jms.MessageInfo) string {
	c := m.Holder
	switch {
	case c == nil:
		return m.MovingTo
	case c.Address == "":
		return strings.TrimPrefix(c.User+"@"+c.Node, "@")
	}
	return strings.TrimPrefix(c.User+"@"+addressOf(*c), "@")
}

// bodyCell returns the start of a body that is text, or else the kind of the body. Many
// clients send their text as bytes.
func bodyCell(m *codec.Message) string {
	text, err := m.Text()
	if data, notBytes := m.Bytes(); notBytes == nil && utf8.Valid(data) {
		text, err = string(data[:min(len(data), bodyBytes)]), nil
	}
	if err != nil {
		return fmt.Sprintf("(%s)", m.Kind())
	}
	return clip(printable(strings.ToValidUTF8(text[:min(len(text), bodyBytes)], "")), bodyColumns)
}
