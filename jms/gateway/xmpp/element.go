package xmpp

import (
	"encoding/xml"
	"fmt"
	"slices"

	"mellium.im/xmpp/stanza"
	xmppstream "mellium.im/xmpp/stream"
)

// An element is any stanza, with the parts that the bridge reads or writes. All
// its leaves are text, so no sender can make it fail to decode.
type element struct {
	XMLName xml.Name
	ID      string `xml:"id,attr,omitempty"`
	Type    string `xml:"type,attr,omitempty"`
	From    string `xml:"from,attr,omitempty"`
	To      string `xml:"to,attr,omitempty"`
	Handled string `xml:"h,attr,omitempty"`

	Body    []string `xml:"jabber:client body"`
	Subject *string  `xml:"jabber:client subject"`
	Thread  string   `xml:"jabber:client thread,omitempty"`
	Headers *headers `xml:"http://jabber.org/protocol/shim headers"` // XEP-0131

	Show     string `xml:"jabber:client show,omitempty"`
	Status   string `xml:"jabber:client status,omitempty"`
	Priority string `xml:"jabber:client priority,omitempty"`

	Roster   *roster   `xml:"jabber:iq:roster query"`
	Occupant *occupant `xml:"http://jabber.org/protocol/muc#user x"`
	Error    *failure  `xml:"jabber:client error"`

	// Others has the children that no other field takes. Raw is for writing further XML.
	Others []child `xml:",any"`
	Raw    string  `xml:",innerxml"`
}

type child struct {
	XMLName xml.Name
	Text    string `xml:",chardata"`
}

type headers struct {
	List []header `xml:"header"`
}

type header struct {
	Name  string `xml:"name,attr"`
	Value string `xml:",chardata"`
}

type roster struct {
	Items []struct {
		JID          string `xml:"jid,attr"`
		Subscription string `xml:"subscription,attr"`
	} `xml:"item"`
}

type occupant struct {
	Statuses []status `xml:"status"`
}

type status struct {
	Code string `xml:"code,attr"`
}

// The status codes of XEP-0045 for the bridge's own presence, and for a room that the bridge
// has just created.
const codeSelf, codeCreated = "110", "201"

func (o *occupant) has(code string) bool {
	return o != nil && slices.Contains(o.Statuses, status{code})
}

type failure struct {
	Type       string  `xml:"type,attr"`
	Conditions []child `xml:",any"`
}

func named(local string) xml.Name { return xml.Name{Space: stanza.NSClient, Local: local} }

func (e *element) is(local string) bool { return e.XMLName == named(local) }

func (e *element) has(name xml.Name) bool {
	return slices.ContainsFunc(e.Others, func(c child) bool { return c.XMLName == name })
}

// refusal returns what a stanza of type error says.
func (e *element) refusal() error {
	var conditions []child
	if e.Error != nil {
		conditions = e.Error.Conditions
	}
	return fmt.Errorf("%.200q answers %s", e.From, describe(conditions))
}

func (e *element) streamError() error {
	if e.XMLName != (xml.Name{Space: xmppstream.NS, Local: "error"}) {
		return nil
	}
	return fmt.Errorf("the server has ended the stream: %s", describe(e.Others))
}

func describe(conditions []child) string {
	var condition, text string
	for _, c := range slices.Backward(conditions) {
		if c.XMLName.Local == "text" {
			text = fmt.Sprintf(" (%.200q)", c.Text)
		} else {
			condition = c.XMLName.Local
		}
	}
	return fmt.Sprintf("%.40s%s", condition, text)
}
