package wire

import (
	"encoding/binary"
	"encoding/json"

	"github.com/skeinmq/skein/codec"
)

// These properties carry the parts of an AMQP message for which an envelope has no field.
const (
	// AMQPProperty is of type bytes. It starts with what AppendAMQPStart writes, which homes
	// read. Only the AMQP listener reads the rest.
	AMQPProperty = "skein_amqp"
	// KeysProperty has further routing keys, as a JSON array. For a message to a queue
	// they are the names of further queues.
	KeysProperty = "skein_keys"
	// DeathsProperty has a JSON array of Death, the latest first.
	DeathsProperty = "skein_deaths"
)

// maxList bounds the text of a list that is read, because any sender can write these
// properties. It is large enough for all the keys that fit in an AMQP client's frame.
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

// CutAMQPStart splits an AMQPProperty after the part that AppendAMQPStart wrote. Both results
// are empty if the data is malformed.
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

// PriorityOf returns m's priority in a queue that has a MaxPriority. An AMQP priority goes up
// to 255 and is 0 by default, while an envelope's goes up to 9 and is 4 by default. So the
// AMQP priority counts if m has one that its envelope's priority stands for.
func PriorityOf(m *codec.Message) int {
	p, data := m.Priority(), AMQPOf(m)
	if len(data) > 0 && (data[0] == 0 && p == 4 || data[0] > 9 && p == 9) {
		return int(data[0])
	}
	return p
}

// KeysOf returns the keys in m's KeysProperty, or nil if the property cannot be read.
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
