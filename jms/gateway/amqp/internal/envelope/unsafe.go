package envelope

// This file is all of the package's use of unsafe. It spares each delivery a copy of its
// body, and one of its origin.

import "unsafe"

// stringOf returns data, which nothing may write to again, as a string.
func stringOf(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// bytesOf returns text as bytes, which nothing may write to.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
