package codec

// This file is all of the package's use of unsafe. Reflection takes longer to
// reach a field than it takes to encode or decode the value.
//
// Invariant: fieldIn is given the memory of a struct, a flat field of that same struct, and
// a T that has the field's size and is a string only if the field is. markFlat takes a
// field's kind and offset from one reflect.StructField, and flat.go chooses T by that kind.
// FuzzFlatFields compares the results with those of reflection.

import (
	"reflect"
	"unsafe"
)

// A structMemory is where a struct lies.
type structMemory struct{ start unsafe.Pointer }

func fieldIn[T any](s structMemory, f *field) *T { return (*T)(unsafe.Add(s.start, f.offset)) }

// memoryAt does not make *v escape to the heap, as reflection would.
func memoryAt[T any](v *T) structMemory { return structMemory{unsafe.Pointer(v)} }

// memoryOf returns the address of struct v. The caller may write there only if v is
// addressable.
func memoryOf(v reflect.Value) structMemory {
	if v.CanAddr() {
		return structMemory{unsafe.Pointer(v.UnsafeAddr())}
	}
	// The second word of an interface points to its value, unless the value is
	// just a pointer, and such a struct has no flat field.
	boxed := v.Interface()
	return structMemory{(*[2]unsafe.Pointer)(unsafe.Pointer(&boxed))[1]}
}

// unseal returns a settable Value for an addressable embedded field whose type is not
// exported. Reflection does not allow such a field to be set.
func unseal(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
}
