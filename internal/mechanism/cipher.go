package mechanism

import (
	"crypto/subtle"
	"encoding/binary"
	"math"

	"golang.org/x/crypto/poly1305"      //nolint:staticcheck // CURVE is defined on it, and nacl/box can neither work in place nor stream
	"golang.org/x/crypto/salsa20/salsa" //nolint:staticcheck // likewise

	"github.com/skeinmq/skein/internal/zmtp"
)

// Each plain frame travels as a data frame whose body is
//
//	\x07MESSAGE | counter (8) | tag (16) | encrypted flags (1) | encrypted body
//
// This is NaCl's box, XSalsa20 and Poly1305, with two savings. The first 16
// bytes of the nonce never change, so the subkey is derived once. And the 32
// bytes before the flags are just as many as the key stream spends on
// Poly1305's key, so one pass over the whole body yields that key and the text.
const (
	messageName = "\x07MESSAGE"
	counterAt   = 8
	tagAt       = 16
	flagsAt     = 32
	overhead    = flagsAt + 1

	innerMore, innerCommand = 0x01, 0x02

	salsaBlock = 64
)

// A Cipher encrypts and decrypts the frames of one connection. One Seal and one Open may run
// at the same time.
type Cipher struct {
	out, in direction

	// These fields describe a frame that is being opened piece by piece.
	done, left int // the bytes of its body
	tag        [poly1305.TagSize]byte
	mac        *poly1305.MAC

	carry []byte // what has come of the next piece
}

type direction struct {
	subkey  [keySize]byte
	counter uint64 // of the latest frame
}

func newCipher(key *sharedKey, server bool, sent, received uint64) *Cipher {
	ours, theirs := "CurveZMQMESSAGEC", "CurveZMQMESSAGES"
	if server {
		ours, theirs = theirs, ours
	}
	c := &Cipher{out: direction{counter: sent}, in: direction{counter: received}}
	salsa.HSalsa20(&c.out.subkey, (*[16]byte)([]byte(ours)), (*[keySize]byte)(key), &salsa.Sigma)
	salsa.HSalsa20(&c.in.subkey, (*[16]byte)([]byte(theirs)), (*[keySize]byte)(key), &salsa.Sigma)
	return c
}

// xor applies the latest frame's key stream, from an offset of whole blocks.
func (d *direction) xor(dst, src []byte, offset int) {
	var position [16]byte
	binary.BigEndian.PutUint64(position[:], d.counter)
	binary.LittleEndian.PutUint64(position[8:], uint64(offset/salsaBlock))
	salsa.XORKeyStream(dst, src, &position, &d.subkey)
}

// SealedSize returns how many bytes Seal makes of plain.
func SealedSize(plain []byte) (size int) {
	for len(plain) > 0 {
		_, body, n := zmtp.NextFrame(plain)
		size, plain = size+zmtp.FrameSize(overhead+len(body)), plain[n:]
	}
	return size
}

// PlainCount returns how much of plain is in the first n bytes that Seal made
// of it. A frame that is there in part counts as one byte.
func PlainCount(plain []byte, n int) (count int) {
	for n > 0 {
		_, body, size := zmtp.NextFrame(plain[count:])
		n -= zmtp.FrameSize(overhead + len(body))
		if n < 0 {
			return count + 1
		}
		count += size
	}
	return count
}

// Seal appends the encrypted form of plain, which is whole frames.
func (c *Cipher) Seal(dst, plain []byte) []byte {
	for len(plain) > 0 {
		flags, text, n := zmtp.NextFrame(plain)
		plain = plain[n:]
		preamble := [overhead]byte{flagsAt: flags&zmtp.More | flags&zmtp.Command>>1}
		dst = append(append(zmtp.AppendHeader(dst, 0, overhead+len(text)), preamble[:]...), text...)
		body := dst[len(dst)-overhead-len(text):]

		c.out.counter++
		c.out.xor(body, body, 0)
		macKey := [keySize]byte(body)
		copy(body, messageName)
		binary.BigEndian.PutUint64(body[counterAt:], c.out.counter)
		poly1305.Sum((*[poly1305.TagSize]byte)(body[tagAt:]), body[flagsAt:], &macKey)
	}
	return dst
}

// MaxCarry bounds Carried.
const MaxCarry = zmtp.MaxHeaderSize + salsaBlock

// Carried returns how many bytes Open has held back. The next call's buffer
// must start with that much free room, followed by the bytes that are new.
func (c *Cipher) Carried() int { return len(c.carry) }

// Open decrypts in place, and returns the size of the plain frames that then
// start buf. Those come before the error, if there is one.
//
// A frame need not be whole, so that a large one needs no memory here. Its
// start may then be unauthentic, but its last byte is given only once its tag
// has been checked: a caller that acts only on whole frames is safe.
func (c *Cipher) Open(buf []byte) (w int, err error) {
	copy(buf, c.carry)
	var scratch [2 << 10]byte
	r := 0
	for used := 1; used > 0 && err == nil; r += used {
		var plain []byte
		if c.left > 0 {
			plain, used, err = c.openMore(buf[:w], buf[r:])
		} else {
			plain, used, err = c.openStart(buf[:w], buf[r:], scratch[:])
		}
		if err == nil && used > 0 {
			w = len(plain)
		}
	}
	if err == nil {
		c.carry = append(c.carry[:0], buf[r:]...)
	}
	return w, err
}

var errAltered = protocolError("a CURVE frame was altered")

// openStart appends the start of the frame in src to dst, and all of it if it
// fits scratch. It uses none of src if too little has come.
func (c *Cipher) openStart(dst, src, scratch []byte) (plain []byte, used int, err error) {
	_, claimed, head := zmtp.ParseHeader(src)
	if head == 0 {
		return nil, 0, nil
	}
	if claimed < overhead || claimed > math.MaxInt {
		return nil, 0, protocolError("a CURVE frame has %d bytes", claimed)
	}
	size, body := int(claimed), src[head:]
	switch {
	case size <= len(body) && size <= len(scratch):
		body = body[:size]
	case len(body) >= salsaBlock:
		body = body[:salsaBlock]
	default:
		return nil, 0, nil
	}
	if string(body[:counterAt]) != messageName {
		return nil, 0, protocolError("a frame is not encrypted")
	}
	// libzmq lets the counter skip, though it never skips itself. That would let
	// frames be cut out of a message unnoticed.
	c.in.counter++
	if binary.BigEndian.Uint64(body[counterAt:]) != c.in.counter {
		return nil, 0, protocolError("a CURVE frame was replayed, reordered or removed")
	}

	c.in.xor(scratch[:len(body)], body, 0)
	var macKey [keySize]byte
	subtle.XORBytes(macKey[:], scratch[:keySize], body[:keySize])
	c.tag = [poly1305.TagSize]byte(body[tagAt:])
	c.done, c.left = len(body), size-len(body)
	if c.left > 0 {
		c.mac = poly1305.New(&macKey)
		_, _ = c.mac.Write(body[flagsAt:])
	} else if !poly1305.Verify(&c.tag, body[flagsAt:], &macKey) {
		return nil, 0, errAltered
	}
	flags := scratch[flagsAt]&innerMore | scratch[flagsAt]&innerCommand<<1
	return append(zmtp.AppendHeader(dst, flags, size-overhead), scratch[overhead:len(body)]...), head + len(body), nil
}

// openMore appends to dst what it can of the rest of a frame.
func (c *Cipher) openMore(dst, src []byte) (plain []byte, used int, err error) {
	used = c.left
	if used > len(src) {
		used = len(src) &^ (salsaBlock - 1)
	}
	if used == 0 {
		return nil, 0, nil
	}
	src = src[:used]
	_, _ = c.mac.Write(src)
	c.left -= used
	if c.left == 0 && !c.mac.Verify(c.tag[:]) {
		return nil, 0, errAltered
	}
	c.in.xor(src, src, c.done)
	c.done += used
	return append(dst, src...), used, nil
}
