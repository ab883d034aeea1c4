package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// establish turns a new connection into a peer, or closes it. Either way it
// returns what is known of the other side. It runs without the lock.
func (e *endpoint) establish(ctx context.Context, stream duplex.Conn, search *keySearch) (*peer, *socket.Peer, error) {
	s := e.s
	conn := newConnection(stream, &s.cfg)
	p := newPeer(e, conn, e.describe(stream))
	ctx, cancel := context.WithTimeoutCause(ctx, s.cfg.HandshakeTimeout, errSlowHandshake)
	defer cancel()
	var answer []byte
	err := conn.SetDeadline(time.Time{})
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(longAgo) })
	if err != nil {
		err = fmt.Errorf("without deadlines nothing could interrupt the connection: %w", err)
	} else {
		err = duplex.Handshake(stream, func() (err error) {
			answer, err = p.handshake(ctx, search)
			return err
		})
	}
	switch {
	case !stop():
		err = context.Cause(ctx)
	case mechanism.HungUp(err) && !errors.Is(err, security.ErrWrongServerKey):
		err = fmt.Errorf("the peer hung up during the handshake, as it does for a wrong scheme, socket type, mechanism or server key, or an identity in use: %w", err)
	case err == nil:
		err = p.admit(answer)
	}
	if err != nil {
		_ = conn.Close()
		return nil, p.info, err
	}
	return p, p.info, nil
}

var errSlowHandshake = fmt.Errorf("%w: the handshake took longer than HandshakeTimeout", socket.ErrTimeout)

// handshake runs the security mechanism, and records who the peer is. It may return its last
// command unwritten, for the caller to write once the peer is admitted.
func (p *peer) handshake(ctx context.Context, search *keySearch) (answer []byte, err error) {
	s, accepted, settings := p.s, !p.origin.dials(), search.settings
	var client security.Client
	cfg := mechanism.Config{
		Security:  settings.Security,
		ServerKey: search.key(),
		Metadata:  zmtp.Metadata{SocketType: string(s.kind), Identity: s.cfg.Identity, Hello: s.hello},
		HoldReady: accepted && s.kind.mayRefuse(),
		AllowOld:  settings.Security == nil && settings.Authorize == nil && p.conn.framed == nil,
	}
	if mechanism.IsServer(settings.Security) || accepted && settings.Authorize != nil {
		cfg.Authorize = func(c security.Client) (string, error) {
			c.Address, c.Certificates = p.info.Address, duplex.Certificates(p.conn.Conn)
			client = c
			return authorize(ctx, settings.Authorize, c)
		}
	}
	result, err := mechanism.Run(p.conn.Conn, cfg)
	if err != nil {
		return nil, err
	}
	p.conn.legacy, p.conn.cipher, p.conn.hello = result.Legacy, result.Cipher, result.Peer.Hello
	p.info.Type, p.info.Identity, p.info.User = result.Peer.SocketType, result.Peer.Identity, result.User
	p.info.Key = result.Key
	p.recordHandshake(settings, client)
	if !slices.Contains(partners[s.kind], p.info.Type) {
		_, _ = p.conn.Write(result.Answer) // so that the peer can name the cause too
		return nil, fmt.Errorf("%w: %s is a %+.20q socket, and a %s socket talks only to %s",
			socket.ErrIncompatible, p.info.Address, p.info.Type, s.kind, strings.Join(partners[s.kind], " or "))
	}
	return result.Answer, nil
}

func authorize(ctx context.Context, judge security.Authorizer, c security.Client) (user string, err error) {
	if judge == nil {
		return "", errors.New("a server admits nobody without Config.Authorize")
	}
	user, err = judge(ctx, c)
	if ctx.Err() != nil {
		return "", security.ErrTryLater
	}
	return user, err
}
