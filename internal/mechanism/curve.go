package mechanism

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"
	"golang.org/x/crypto/salsa20/salsa" //nolint:staticcheck // CURVE is defined on HSalsa20

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Each side has a permanent key pair, and a transient one that lasts for the
// connection. A box is sealed with the key that two pairs share.
const (
	keySize     = 32
	nonceSize   = 24
	counterSize = 8
	cookieSize  = 96
	vouchSize   = 16 + box.Overhead + 2*keySize
	helloSize   = 2 + 72 + keySize + counterSize + box.Overhead + 64
)

// A nonce is one of these, filled up with a counter or with random bytes.
const (
	helloNonce    = "CurveZMQHELLO---"
	welcomeNonce  = "WELCOME-"
	vouchNonce    = "VOUCH---"
	initiateNonce = "CurveZMQINITIATE"
	readyNonce    = "CurveZMQREADY---"
)

type sharedKey [keySize]byte

// share is box.Precompute, except that it refuses the few public keys whose
// shared key anyone could work out.
func share(secret security.SecretKey, public []byte) (*sharedKey, error) {
	scalar := secret.Bytes()
	point, err := curve25519.X25519(scalar[:], public)
	if err != nil {
		return nil, protocolError("a CURVE key is of low order")
	}
	var key [keySize]byte
	salsa.HSalsa20(&key, new([16]byte), (*[keySize]byte)(point), &salsa.Sigma)
	return (*sharedKey)(&key), nil
}

// seal returns the end of the nonce, and then the box.
func (k *sharedKey) seal(prefix string, suffix []byte, parts ...[]byte) []byte {
	nonce := [nonceSize]byte(append([]byte(prefix), suffix...))
	return box.SealAfterPrecomputation(suffix, slices.Concat(parts...), &nonce, (*[keySize]byte)(k))
}

// open undoes seal, and reports whether data is authentic and holds at least
// the bytes wanted.
func (k *sharedKey) open(prefix string, data []byte, wanted int) ([]byte, bool) {
	var nonce [nonceSize]byte
	n := copy(nonce[copy(nonce[:], prefix):], data)
	plain, ok := box.OpenAfterPrecomputation(nil, data[n:], &nonce, (*[keySize]byte)(k))
	return plain, ok && len(plain) >= wanted
}

func counter(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}

func notAuthentic(what string) error { return fmt.Errorf("%w: %s", socket.ErrRejected, what) }

// ServerKeys returns the keys that a client trusts, each once, in the order given.
func ServerKeys(m security.CurveClient) (keys []security.PublicKey) {
	seen := map[security.PublicKey]bool{{}: true}
	for _, key := range append([]security.PublicKey{m.Server}, m.Servers...) {
		if !seen[key] {
			seen[key], keys = true, append(keys, key)
		}
	}
	return keys
}

// Trusts reports whether a client would talk to the server that holds key.
func Trusts(m security.CurveClient, key security.PublicKey) bool {
	return key != security.PublicKey{} && (key == m.Server || slices.Contains(m.Servers, key))
}

// HungUp reports whether err is a peer's end of the connection.
func HungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// awaitWelcome reads the answer to HELLO. A server that cannot open HELLO hangs up, as
// libzmq does, or sends ERROR, which must not stop a client that has other keys to try.
func (h *handshake) awaitWelcome(m security.CurveClient) ([]byte, error) {
	data, err := h.expect(welcome)
	var refusal RefusalError
	switch {
	case HungUp(err):
		return nil, fmt.Errorf("the peer hung up during the handshake, after HELLO, as it does for a %w: %w", security.ErrWrongServerKey, err)
	case errors.As(err, &refusal) && len(ServerKeys(m)) > 1:
		return nil, fmt.Errorf("the peer answered HELLO with the error %+q, as it may for a %w", refusal.reason, security.ErrWrongServerKey)
	}
	return data, err
}

func (h *handshake) curveClient(m security.CurveClient) error {
	h.Key = cmp.Or(h.ServerKey, ServerKeys(m)[0])
	transient := security.GenerateKey()
	transientPublic, public := transient.Public(), m.Secret.Public()
	toServer, err := share(transient, h.Key[:])
	if err != nil {
		return err
	}
	// The padding makes HELLO longer than WELCOME, so that a server amplifies nothing.
	if err := h.send(hello, []byte{1, 0}, make([]byte, 72), transientPublic[:], toServer.seal(helloNonce, counter(1), make([]byte, 64))); err != nil {
		return err
	}

	data, err := h.awaitWelcome(m)
	if err != nil {
		return err
	}
	plain, ok := toServer.open(welcomeNonce, data, keySize+cookieSize)
	if !ok {
		return notAuthentic("WELCOME is not from the holder of the server's key")
	}
	serverTransient, cookie := plain[:keySize], plain[keySize:keySize+cookieSize]
	session, err := share(transient, serverTransient)
	if err != nil {
		return err
	}
	vouching, err := share(m.Secret, serverTransient)
	if err != nil {
		return err
	}
	vouch := vouching.seal(vouchNonce, random(16), transientPublic[:], h.Key[:])
	if err := h.send(initiate, cookie, session.seal(initiateNonce, counter(2), public[:], vouch, h.Metadata.Append(nil))); err != nil {
		return err
	}

	if data, err = h.expect(zmtp.Ready); err != nil {
		return err
	}
	if plain, ok = session.open(readyNonce, data, 0); !ok {
		return notAuthentic("READY was altered")
	}
	h.Cipher = newCipher(session, false, 2, binary.BigEndian.Uint64(data))
	return h.takeMetadata(plain)
}

func (h *handshake) curveServer(m security.CurveServer) error {
	data, err := h.expect(hello)
	if err != nil {
		return err
	}
	if len(data) != helloSize || data[0] != 1 || data[1] != 0 {
		return protocolError("HELLO is not of CURVE 1.0")
	}
	clientTransient := data[74 : 74+keySize]
	toClient, err := share(m.Secret, clientTransient)
	if err != nil {
		return err
	}
	if _, ok := toClient.open(helloNonce, data[74+keySize:], 0); !ok {
		return fmt.Errorf("%w: %w: HELLO is not for this server's key: the client has the wrong one, or is trying several", socket.ErrRejected, security.ErrWrongServerKey)
	}

	// CURVE lets a cookie hold the server's state. This server keeps its state with the
	// connection, so random bytes serve as its cookie.
	transient, cookie := security.GenerateKey(), random(cookieSize)
	transientPublic, public := transient.Public(), m.Secret.Public()
	if err := h.send(welcome, toClient.seal(welcomeNonce, random(16), transientPublic[:], cookie)); err != nil {
		return err
	}

	if data, err = h.expect(initiate); err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(data[:min(len(data), cookieSize)], cookie) != 1 {
		return notAuthentic("INITIATE is not from this handshake")
	}
	data = data[cookieSize:]
	session, err := share(transient, clientTransient)
	if err != nil {
		return err
	}
	plain, ok := session.open(initiateNonce, data, keySize+vouchSize)
	if !ok {
		return notAuthentic("INITIATE was altered")
	}
	client := security.PublicKey(plain)
	vouching, err := share(transient, client[:])
	if err != nil {
		return err
	}
	vouched, ok := vouching.open(vouchNonce, plain[keySize:keySize+vouchSize], 0)
	if !ok || !bytes.Equal(vouched, slices.Concat(clientTransient, public[:])) {
		return notAuthentic("the client does not hold the key that it claims")
	}
	if err := h.takeMetadata(plain[keySize+vouchSize:]); err != nil {
		return err
	}

	h.Answer = zmtp.AppendCommand(nil, zmtp.Ready, session.seal(readyNonce, counter(1), h.Metadata.Append(nil)))
	h.Cipher = newCipher(session, true, 1, binary.BigEndian.Uint64(data))
	h.Key = client
	return h.authorize(security.Client{Key: client})
}
