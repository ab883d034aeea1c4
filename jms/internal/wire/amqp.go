package wire

import (
	"encoding/binary"
	"encoding/json"

	"github.com/skeinmq/skein/codec"
)

// The properties that carry what AMQP has, and an envelope has not.
const (
	// AMQPProperty has, as bytes, what AppendAMQPStart writes and then what only the
	// listener reads.
	AMQPProperty = "skein_amqp"
	// KeysProperty has further routing keys, as a JSON array. For a message to a queue
	// they are the names of further queues.
	KeysProperty = "skein_keys"
	// DeathsProperty has a JSON array of Death, the latest first.
	DeathsProperty = "skein_deaths"
)

// maxList bounds the text of a list that is read, since any sender can write these
// properties. It is more than the keys in an AMQP client's frame can take.
const maxList = 1 << 20

// AppendAMQPStart appends the part of an AMQPProperty that homes read: a priority, and the
// names of the properties that are missing because their headers are void.
func AppendAMQPStart(dst []byte, priority uint8, voids []string) []byte {
	size := 0
	for _, name := range voids {
		size += 2 + len(name)
	}
	dst = binary.AppendUvarint(append(dst, priority), uint64(size))
	for _, name := range voids {
		dst = append(binary.BigEndian.AppendUint16(dst, uint16(len(name))), name...)
	}
	return dst
}

// CutAMQPStart splits an AMQPProperty after that part. Both results are empty if it is malformed.
func CutAMQPStart(data []byte) (voids, rest []byte) {
	if len(data) == 0 {
		return nil, nil
	}
	size, n := binary.Uvarint(data[1:])
	if n <= 0 || size > uint64(min(len(data)-1-n, maxList)) {
		return nil, nil
	}
	return data[1+n:][:size], data[1+n:][size:]
}

// VoidsOf returns the names of m's void headers. The result is not nil.
func VoidsOf(m *codec.Message) map[string]bool {
	names := map[string]bool{}
	voids, _ := CutAMQPStart(AMQPOf(m))
	for len(voids) >= 2 {
		end := min(len(voids), 2+int(binary.BigEndian.Uint16(voids)))
		names[string(voids[2:end])] = true
		voids = voids[end:]
	}
	return names
}

// AMQPOf returns a copy of m's AMQPProperty, or nil.
func AMQPOf(m *codec.Message) []byte {
	v := m.Property(AMQPProperty)
	if v.Type() != codec.TypeBytes {
		return nil
	}
	data, _ := v.AsBytes() // it is of that type
	return data
}

// PriorityOf returns m's priority in a queue that has a MaxPriority. That of AMQP goes
// up to 255, and is 0 by default, where an envelope's goes up to 9, and is 4.
func PriorityOf(m *codec.Message) int {
	p, data := m.Priority(), AMQPOf(m)
	if len(data) > 0 && (data[0] == 0 && p == 4 || data[0] > 9 && p == 9) {
		return int(data[0])
	}
	return p
}

// KeysOf returns what m's KeysProperty has, or nil if that cannot be read.
func KeysOf(m *codec.Message) []string { return parseList[string](listText(m, KeysProperty)) }

// listText returns a property's text, or "" if that is too long for a list.
func listText(m *codec.Message, property string) string {
	v := m.Property(property)
	if v.Type() != codec.TypeString {
		return ""
	}
	text, _ := v.AsString() // it is of that type
	if len(text) > maxList {
		return ""
	}
	return text
}

func parseList[T any](text string) []T {
	if text == "" {
		return nil
	}
	var list []T
	if json.Unmarshal([]byte(text), &list) != nil {
		return nil
	}
	return list
}
