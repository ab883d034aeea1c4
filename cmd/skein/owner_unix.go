//go:build unix

package main

import (
	"io/fs"
	"os"
	"syscall"
)

// ownedByAnother reports whether this process is root and another user owns a
// file. Any other stranger is kept out by the file's permissions.
func ownedByAnother(file fs.FileInfo) (owner uint32, other bool) {
	stat, ok := file.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, false
	}
	return stat.Uid, os.Geteuid() == 0 && stat.Uid != 0
}
