package collect

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/socket"
)

func TestEveryKindOfDropHasAReasonOfItsOwn(t *testing.T) {
	var drops socket.Drops
	var want, got []uint64
	for _, field := range reflect.ValueOf(&drops).Elem().Fields() {
		want = append(want, uint64(len(want)+1))
		field.SetUint(uint64(len(want)))
	}
	for _, count := range byReason(drops) {
		got = append(got, count)
	}
	assert.ElementsMatch(t, want, got)
}
