package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// A fault holds the first thing that went wrong with a store.
type fault struct {
	dir     string
	healthy context.Context // ends with the fault as its cause
	fail    context.CancelCauseFunc
}

func newFault(dir string) *fault {
	f := &fault{dir: dir}
	f.healthy, f.fail = context.WithCancelCause(context.Background())
	return f
}

func (f *fault) err() error {
	if f.healthy.Err() == nil {
		return nil
	}
	return context.Cause(f.healthy)
}

// set records err, unless it is nil. Any error that is not a refusal by the operating system
// counts as damage, because Pebble has many errors for files that make no sense, and marks
// only some of them as corruption.
func (f *fault) set(err error) {
	if err == nil {
		return
	}
	_, errno := errors.AsType[syscall.Errno](err)
	_, path := errors.AsType[*fs.PathError](err)
	refused := (errno || path) && !errors.Is(err, fs.ErrNotExist)
	if !refused && !errors.Is(err, ErrNewerFormat) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	f.fail(fmt.Errorf("%s: %w", f.dir, err))
}

// setWrite records err, unless it is nil, as the failure of a write.
func (f *fault) setWrite(err error) {
	if err != nil {
		f.fail(fmt.Errorf("%s: the store cannot write: %w", f.dir, err))
	}
}
