package xmpp

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"mellium.im/xmpp"
	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"
	xmppstream "mellium.im/xmpp/stream"

	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
)

const (
	nsManagement = "urn:xmpp:sm:3" // XEP-0198
	// maxInbound is well above what servers pass on.
	maxInbound = 8 << 20
)

// An xmlStream is an XMPP stream that the library has negotiated. It reads the stanzas itself,
// for two reasons. The library's loop has no limit on their size. That loop also ends the
// session on a stanza that nests an element of the XMPP stream's name space, and anyone can
// send such a stanza.
type xmlStream struct {
	conn    net.Conn
	self    jid.JID
	managed bool // the server can keep stanzas until they are acknowledged

	limit   io.LimitedReader
	decoder *xml.Decoder
	writing sync.Mutex
}

func login(ctx context.Context, server *bridge.Server, account jid.JID, password string) (*xmlStream, error) {
	conn, err := server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(bridge.DialTimeout)) // if that fails, so does the rest
	// The library sends no password before the state is secure.
	state, features := xmpp.Secure, []xmpp.StreamFeature{authentication(password), xmpp.BindResource()}
	if server.Scheme == startTLS {
		state, features = 0, append(features, xmpp.StartTLS(server.TLS))
	} else if server.TLS != nil {
		conn = tls.Client(conn, server.TLS)
	}
	session, err := xmpp.NewSession(ctx, account.Domain(), account, conn, state, xmpp.NewNegotiator(func(*xmpp.Session, *xmpp.StreamConfig) xmpp.StreamConfig {
		return xmpp.StreamConfig{Features: features}
	}))
	if err != nil {
		return nil, fmt.Errorf("logging in: %w", err)
	}
	if session.State()&xmpp.Authn == 0 {
		return nil, errors.New("logging in: the server offers no way to")
	}
	s := &xmlStream{conn: session.Conn(), self: session.LocalAddr()}
	_, s.managed = session.Feature(nsManagement)
	// The server is silent until it is asked, so the library has read nothing ahead.
	s.limit.R = io.MultiReader(strings.NewReader(fmt.Sprintf("<stream:stream xmlns=%q xmlns:stream=%q>", stanza.NSClient, xmppstream.NS)), s.conn)
	s.limit.N, s.decoder = maxInbound, xml.NewDecoder(&s.limit)
	if _, err := s.decoder.Token(); err != nil {
		return nil, err
	}
	return s, conn.SetDeadline(time.Time{})
}

// read returns the next element of the XMPP stream.
func (s *xmlStream) read() (*element, error) {
	for {
		s.limit.N = maxInbound
		token, err := s.decoder.Token()
		switch token := token.(type) {
		case xml.EndElement:
			return nil, errors.New("the server has closed the stream")
		case xml.StartElement:
			// Package xml would take a sender's x:from for the server's from.
			token.Attr = slices.DeleteFunc(token.Attr, func(a xml.Attr) bool { return a.Name.Space != "" })
			e := new(element)
			if err = s.decoder.DecodeElement(e, &token); err == nil {
				return e, e.streamError()
			}
		}
		if err != nil {
			return nil, fmt.Errorf("reading from the server: %w", err)
		}
	}
}

func (s *xmlStream) send(e *element) error {
	data, err := xml.Marshal(e)
	if err != nil {
		return err
	}
	return s.write(data)
}

func (s *xmlStream) write(data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, err := s.conn.Write(data)
	return err
}
