//go:build !unix

package main

import "io/fs"

// ownedByAnother is never true where new files inherit their directory's permissions.
func ownedByAnother(fs.FileInfo) (owner uint32, other bool) { return 0, false }
