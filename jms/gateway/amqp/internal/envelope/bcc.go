package envelope

import (
	"bytes"
	"slices"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// WithoutBCC returns the properties of a published message as basic.return has them.
func WithoutBCC(properties []byte) []byte {
	var p protocol.Properties
	if !bytes.Contains(properties, []byte(bcc)) || p.Parse(string(properties)) != nil {
		return properties
	}
	all, _ := p.Headers.AsTable() // it is nil if there are none
	p.Headers = protocol.TableValue(slices.DeleteFunc(all, func(f protocol.Field) bool { return f.Name == bcc }))
	return p.Append(nil)
}
