package bridge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/codec"
)

func TestOnlyARedeliveryOnALaterConnectionIsARepeat(t *testing.T) {
	first, second := make(chan struct{}), make(chan struct{})
	arrival := func(text string, connection chan struct{}, redelivered bool) *Arrival {
		return &Arrival{Message: codec.Text(text), Redelivered: redelivered, connection: connection}
	}
	var r redeliveries
	r.expect(arrival("tea", first, false))
	r.expect(arrival("jam", first, false))
	assert.False(t, r.recognize(arrival("tea", first, false)), "a twin on the same connection")
	assert.False(t, r.recognize(arrival("tea", first, true)), "a twin that another consumer has had")
	assert.False(t, r.recognize(arrival("oil", second, true)), "another message")
	assert.True(t, r.recognize(arrival("tea", second, true)))
	assert.False(t, r.recognize(arrival("tea", second, true)), "a twin after the repeat")
	assert.False(t, r.recognize(arrival("jam", second, false)), "a new message with the same content")
	assert.Empty(t, r)
}
