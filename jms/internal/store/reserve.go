package store

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A reserve has reservePieces files, which together hold a quarter of the margin.
// On a very small disk they hold more.
const (
	reservePieces = 8
	minPieceSize  = 512 << 10
)

// A reserve is disk space that the store owns and does not use. The margin (see space) only
// keeps the store from filling the disk itself. When another program takes the last byte, the
// store gives up one piece of its reserve for each write that fails, and so can still open,
// deliver and purge. It gives up only one piece at a time, because the other program may take
// whatever is free.
//
// A piece is an empty file with space allocated beyond its end, so a copy of the directory
// does not include the space. Only Linux can allocate in that way.
type reserve struct {
	fs    vfs.FS
	dir   string
	space *space

	mu    sync.Mutex
	whole atomic.Bool // every piece has been allocated
}

func (r *reserve) piece(i int) string { return r.fs.PathJoin(r.dir, reserveName+strconv.Itoa(i)) }

func pieceSize(margin int64) int64 { return max(minPieceSize, margin/4/reservePieces) }

// needsRefill reports whether pieces are missing, and there is room for one. It asks for
// little room, because the other program may soon take what the store has freed.
func (r *reserve) needsRefill() bool {
	if r.whole.Load() {
		return false
	}
	free, margin := r.space.room()
	return free >= 2*pieceSize(margin)
}

// fill allocates the pieces that there is room for. The store works without
// them, so a failure only ends the attempt.
func (r *reserve) fill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range reservePieces {
		if !r.needsRefill() {
			return
		}
		_, margin := r.space.room()
		f, err := r.fs.OpenReadWrite(r.piece(i), vfs.WriteCategoryUnspecified)
		if err == nil {
			err = errors.Join(f.Preallocate(0, pieceSize(margin)), f.Close())
		}
		r.space.forget()
		if vfs.IsNoSpaceError(err) {
			return
		}
	}
	r.whole.Store(true)
}

// spend runs write. While write fails for lack of space and a piece is left, spend gives up a
// piece and runs write again.
func (r *reserve) spend(write func() error) error {
	err := write()
	for try := 0; try < reservePieces && vfs.IsNoSpaceError(err) && r.removePiece(); try++ {
		err = write()
	}
	return err
}

func (r *reserve) removePiece() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.whole.Store(false)
	r.space.forget()
	for i := reservePieces - 1; i >= 0; i-- {
		if r.fs.Remove(r.piece(i)) == nil {
			return true
		}
	}
	return false
}
