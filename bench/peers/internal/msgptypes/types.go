// Package msgptypes tests Skein's codec against the methods that tinylib/msgp
// really generates. It is in this module so that Skein's own does not need msgp.
package msgptypes

import "time"

//go:generate msgp -io=false -tests=false

//msgp:tuple Tuple

// Same has the same form by its methods as by its fields.
type Same struct {
	Name  string `msgpack:"name"`
	Count int32  `msgpack:"count"`
	Ratio float32
}

// Lists has parts that msgp reads as nil when they are empty.
type Lists struct {
	Tags  []string
	Sizes map[string]int
	Inner *Same
}

// Renamed has keys that only msgp knows.
type Renamed struct {
	Name  string `msg:"n"`
	Count int
}

// Swapped has the same keys by its methods, for other fields.
type Swapped struct {
	From string `msg:"To"`
	To   string `msg:"From"`
}

// Secret has a field that only msgp writes, and one that writes itself.
type Secret struct {
	Token    string `msg:"token,omitempty" msgpack:"-"`
	Password Password
}

// A Password is written as stars.
type Password string

// MarshalText implements [encoding.TextMarshaler].
func (Password) MarshalText() ([]byte, error) { return []byte("***"), nil }

// Ring can contain itself.
type Ring struct{ Next *Ring }

// Tuple is an array by its methods.
type Tuple struct {
	Name  string
	Count int
}

// Heavy takes far more memory than its encoding, and has a key of its own.
type Heavy struct {
	Pages [][65536]byte `msg:"p"`
}

// Timed has a time, for which msgp has an extension of its own.
type Timed struct {
	At  time.Time
	Any any
}

// Extended inherits methods that leave out its own field.
//
//msgp:ignore Extended
type Extended struct {
	Same
	More string
}
