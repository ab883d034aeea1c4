package codec_test

// The methods here are written as tinylib/msgp would generate them. The module
// bench/peers has tests against the generator's real output.

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/codec"
)

// counted has the same form by its methods as by its fields.
type counted struct {
	N        int8
	byMethod bool
}

// MarshalMsg uses a longer encoding than Skein would, which shows who wrote it.
func (c counted) MarshalMsg(b []byte) ([]byte, error) {
	return append(b, 0x81, 0xa1, 'N', 0xd0, byte(c.N)), nil
}

func (c *counted) UnmarshalMsg(b []byte) ([]byte, error) {
	if len(b) != 4 && (len(b) != 5 || b[3] != 0xd0) {
		return nil, errors.New("not an int8")
	}
	*c = counted{int8(b[len(b)-1]), true}
	return nil, nil
}

// opaque has nothing that reflection could reach.
type opaque struct{ data string }

func (o opaque) MarshalMsg(b []byte) ([]byte, error) { return append(b, o.data...), nil }

func (o *opaque) UnmarshalMsg(b []byte) ([]byte, error) {
	if b[0] == 0x80 {
		return nil, errors.New("not mine")
	}
	o.data = string(b)
	return nil, nil
}

// renamed has another key by its methods.
type renamed struct {
	N int8 `msg:"n"`
}

func (r renamed) MarshalMsg(b []byte) ([]byte, error) {
	return append(b, 0x81, 0xa1, 'n', byte(r.N)), nil
}

func (r *renamed) UnmarshalMsg(b []byte) ([]byte, error) {
	if b[2] == 'n' {
		r.N = int8(b[3])
	}
	return nil, nil
}

func TestGeneratedMethodsAreUsedIfTheyKeepTheForm(t *testing.T) {
	assert.Equal(t, withBody("object", "\x81\xa1N\xd0\x07"), must(codec.Marshal(must(codec.Object(counted{N: 7})))))
	survives(t, counted{7, true})
	assert.Equal(t, counted{7, true}, fromRelease(counted{N: 7}))
	assert.Equal(t, counted{N: 7}, must(decodeAs[counted](map[string]float64{"N": 7})), "what the method refuses")
}

func TestGeneratedMethodsDoNotChangeAReleasedForm(t *testing.T) {
	assert.Equal(t, renamed{7}, fromRelease(renamed{7}))
	assert.Equal(t, renamed{7}, toRelease(renamed{7}))
	assert.Equal(t, renamed{7}, must(decodeAs[renamed](map[string]int{"n": 7})), "as the method writes it")

	type outer struct {
		counted
		More int
	}
	survives(t, outer{counted{N: 1}, 2})
	survives(t, struct {
		opaque
		More int
	}{opaque{"\x01"}, 2})
}

func TestGeneratedMethodsReachWhatReflectionCannot(t *testing.T) {
	survives(t, opaque{"\x92\x01\x02"})
	survives(t, opaque{"\xc0"})
	assert.Zero(t, fromRelease(opaque{"\x01"}))
	assert.ErrorIs(t, errorOf(codec.Object(opaque{"\x92\x01"})), codec.ErrInvalid)
}
