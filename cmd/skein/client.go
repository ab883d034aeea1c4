package main

import (
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// clientFlags are those of the commands that use other nodes' destinations.
type clientFlags struct {
	Destination string        `arg:"" help:"Such as queue:orders or topic:prices.eu."`
	Peer        []string      `required:"" placeholder:"ENDPOINT" sep:"none" help:"A node to link to. May repeat."`
	Lines       formatFlags   `embed:""`
	Security    securityFlags `embed:""`
}

func (f *clientFlags) check(parsed *kong.Context) error {
	if _, err := jms.ParseDestination(f.Destination); err != nil {
		return err
	}
	if f.Lines.Format == formatFrames {
		return errors.New("--format frames is for sockets: choose text or envelope")
	}
	return f.Security.check(parsed)
}

// open starts a node that is a home of nothing.
func (f *clientFlags) open(std *streams) (*jms.Node, jms.Destination, error) {
	d, err := jms.ParseDestination(f.Destination)
	if err != nil {
		return nil, "", err
	}
	cfg := jms.Config{Peers: f.Peer}
	if err := f.Security.apply(&cfg.Client, std, f.Peer); err != nil {
		return nil, "", err
	}
	node, err := jms.Open(cfg)
	return node, d, err
}

// withLinkTrouble adds to err why a peer has no link, if one has none.
func withLinkTrouble(err error, node *jms.Node) error {
	for _, peer := range node.Stats().Peers {
		if !peer.Linked {
			return fmt.Errorf("%w; no link to %s: %s", err, peer.Endpoint, peer.Error)
		}
	}
	return err
}

// printMessage prints a text or bytes body, or else the whole envelope.
func (o *output) printMessage(m *codec.Message) error {
	if o.format == formatText {
		if text, err := m.Text(); err == nil {
			return o.print([][]byte{[]byte(text)})
		}
		if data, err := m.Bytes(); err == nil {
			return o.print([][]byte{data})
		}
	}
	data, err := codec.Marshal(m)
	if err != nil {
		return err
	}
	whole := *o
	whole.format = formatEnvelope
	return whole.print([][]byte{data})
}
