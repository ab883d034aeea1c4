package security

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// Z85 (ZeroMQ RFC 32) writes each four bytes as five of these digits.
const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

const keyTextSize = keySize / 4 * 5

func encodeKey(key [keySize]byte) string {
	var text [keyTextSize]byte
	for group := range keySize / 4 {
		n := binary.BigEndian.Uint32(key[4*group:])
		for i := 4; i >= 0; i-- {
			text[5*group+i], n = z85Digits[n%85], n/85
		}
	}
	return string(text[:])
}

// decodeKey says where text is wrong, but never what stands there: it may be secret.
func decodeKey(text string) (key [keySize]byte, err error) {
	text = strings.TrimSpace(text)
	if len(text) != keyTextSize {
		return key, fmt.Errorf("a key is %d characters of Z85, and this is %d", keyTextSize, len(text))
	}
	for group := range keySize / 4 {
		var n uint64
		for i := 5 * group; i < 5*group+5; i++ {
			digit := strings.IndexByte(z85Digits, text[i])
			if digit < 0 {
				return [keySize]byte{}, fmt.Errorf("character %d of the key is not Z85", i+1)
			}
			n = 85*n + uint64(digit)
		}
		if n > math.MaxUint32 {
			return [keySize]byte{}, fmt.Errorf("characters %d to %d of the key are not Z85", 5*group+1, 5*group+5)
		}
		binary.BigEndian.PutUint32(key[4*group:], uint32(n))
	}
	return key, nil
}
