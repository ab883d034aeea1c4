// Package envelope turns AMQP's names and messages into Skein's, and back, for the listener.
// docs/bridges.md has the mapping.
//
// An envelope cannot hold all that AMQP can, so a message from AMQP also carries a record of
// what was published, called its origin. An AMQP consumer gets the origin, except for the
// parts in which the envelope no longer agrees with it.
//
// Of Skein it imports codec, wire, mapping and protocol.
package envelope

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// ReplyTo is the queue that a client names for direct replies.
const ReplyTo = "amq.rabbitmq.reply-to"

const (
	// escaped starts the Skein name of an AMQP name that Skein would refuse or change.
	escaped = "amq.escaped."
	// hashed starts the Skein name of an AMQP name that is too long to escape. No escaped name
	// contains "%-".
	hashed = escaped + "%-"
)

// temporary starts the name of a temporary destination.
var temporary = strings.TrimRight(wire.Temporary{}.Name(), ".") + "."

// Queue returns the clean destination for the name of an AMQP queue.
func Queue(amqpName string) (destination string) {
	if rest, isReply := strings.CutPrefix(amqpName, ReplyTo+"."); isReply {
		destination = wire.QueuePrefix + temporary + rest
		if clean, err := wire.CleanTarget(destination); err == nil && clean == destination {
			return destination
		}
	}
	return wire.QueuePrefix + skeinName(amqpName)
}

// Exchange returns the clean destination for the name of an AMQP exchange.
func Exchange(amqpName string) (destination string) { return wire.ExchangePrefix + skeinName(amqpName) }

// Name is the inverse of Queue and Exchange. A name that was too long to escape comes
// back as its hash, which names the same destination.
func Name(destination string) (amqpName string) {
	prefix, name := wire.Split(destination)
	if rest, isTemporary := strings.CutPrefix(name, temporary); isTemporary && prefix == wire.QueuePrefix {
		return ReplyTo + "." + rest
	}
	amqpName, _ = unescape(name)
	return amqpName
}

func skeinName(amqpName string) string {
	if !needsEscape(amqpName) {
		return amqpName
	}
	if name := escaped + url.PathEscape(amqpName); len(name) <= wire.MaxName {
		return name
	}
	sum := sha256.Sum256([]byte(amqpName))
	return hashed + hex.EncodeToString(sum[:])
}

func needsEscape(amqpName string) bool {
	if !isPlain(amqpName) {
		if clean, err := wire.CleanOwn(amqpName); err != nil || clean != amqpName {
			return true
		}
	}
	_, isAnothers := unescape(amqpName)
	return isAnothers
}

// isPlain is a quick test that most clean names pass, and that no other name passes.
func isPlain(name string) bool {
	for _, c := range []byte(name) {
		if c <= ' ' || c >= '~' || c == ':' {
			return false
		}
	}
	return name != "" && len(name) <= wire.MaxName
}

// unescape returns the AMQP name whose escaped form is name, or else name and false.
func unescape(name string) (string, bool) {
	rest, found := strings.CutPrefix(name, escaped)
	if !found || len(name) > wire.MaxName {
		return name, false
	}
	amqpName, err := url.PathUnescape(rest)
	if err != nil || url.PathEscape(amqpName) != rest || !needsEscape(amqpName) {
		return name, false
	}
	return amqpName, true
}

// A byte that is not UTF-8 becomes the rune byteRunes plus the byte's value. Those runes are
// for private use, and their UTF-8 starts with byteRunesStart.
const (
	byteRunes      = 0x10FE00
	byteRunesStart = 0xF4
)

// Key returns a routing key, or any other of AMQP's strings, as valid UTF-8. Different strings
// give different results, and a result has at most four times as many bytes.
func Key(amqpKey string) string {
	for i := range len(amqpKey) {
		if amqpKey[i] >= utf8.RuneSelf {
			return wideKey(amqpKey)
		}
	}
	return amqpKey
}

func wideKey(amqpKey string) string {
	if utf8.ValidString(amqpKey) && strings.IndexByte(amqpKey, byteRunesStart) < 0 {
		return amqpKey
	}
	var key []byte
	for amqpKey != "" {
		r, size := utf8.DecodeRuneInString(amqpKey)
		if r == utf8.RuneError && size == 1 || isByteRune(r) {
			key, size = utf8.AppendRune(key, byteRunes+rune(amqpKey[0])), 1
		} else {
			key = append(key, amqpKey[:size]...)
		}
		amqpKey = amqpKey[size:]
	}
	return string(key)
}

// fromKey is the inverse of Key.
func fromKey(key string) string {
	if strings.IndexByte(key, byteRunesStart) < 0 {
		return key
	}
	var amqpKey []byte
	for _, r := range key {
		if isByteRune(r) {
			amqpKey = append(amqpKey, byte(r-byteRunes))
		} else {
			amqpKey = utf8.AppendRune(amqpKey, r)
		}
	}
	return string(amqpKey)
}

// isByteRune reports whether r stands for a byte. It leaves out the runes for ASCII bytes, so
// that no text can pass for other text.
func isByteRune(r rune) bool { return r >= byteRunes+utf8.RuneSelf && r <= byteRunes+0xFF }
