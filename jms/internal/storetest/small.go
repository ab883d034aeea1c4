package storetest

import (
	"io/fs"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A SmallFS is a file system in memory that has a size, and fails with ENOSPC
// beyond that. Space that a file allocates ahead counts, as on Linux.
type SmallFS struct {
	vfs.FS

	mu         sync.Mutex
	size, used int64
	foreign    int64 // of used, what TakeAllRoom took
	written    int64
	files      map[string]*extent
}

// An extent is the space of one file.
type extent struct {
	size    int64
	removed bool
}

// NewSmallFS returns an empty SmallFS of so many bytes.
func NewSmallFS(size int64) *SmallFS {
	return &SmallFS{FS: vfs.NewMem(), size: size, files: map[string]*extent{}}
}

// Free returns the bytes that are not in use.
func (s *SmallFS) Free() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size - s.used
}

// Written returns the bytes of all writes so far.
func (s *SmallFS) Written() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// TakeAllRoom fills the disk to its last byte, as another program might.
func (s *SmallFS) TakeAllRoom() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.foreign, s.used = s.foreign+s.size-s.used, s.size
}

// ReturnRoom frees what TakeAllRoom took.
func (s *SmallFS) ReturnRoom() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.foreign, s.used = 0, s.used-s.foreign
}

// GetDiskUsage implements [vfs.FS], as do the methods that follow.
func (s *SmallFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: uint64(s.Free()), TotalBytes: uint64(s.size)}, nil
}

// Create frees the space of any file that it replaces.
func (s *SmallFS) Create(name string, c vfs.DiskWriteCategory) (vfs.File, error) {
	s.move(name, "")
	return s.track(name)(s.FS.Create(name, c))
}

// OpenReadWrite keeps the file's space.
func (s *SmallFS) OpenReadWrite(name string, c vfs.DiskWriteCategory, o ...vfs.OpenOption) (vfs.File, error) {
	return s.track(name)(s.FS.OpenReadWrite(name, c, o...))
}

// ReuseForWrite keeps the file's space.
func (s *SmallFS) ReuseForWrite(from, to string, c vfs.DiskWriteCategory) (vfs.File, error) {
	s.move(from, to)
	return s.track(to)(s.FS.ReuseForWrite(from, to, c))
}

// Rename keeps the file's space.
func (s *SmallFS) Rename(from, to string) error {
	s.move(from, to)
	return s.FS.Rename(from, to)
}

// Remove frees the file's space.
func (s *SmallFS) Remove(name string) error {
	s.move(name, "")
	return s.FS.Remove(name)
}

// move gives a file's space another name or, if that is empty, frees it.
func (s *SmallFS) move(from, to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.files[from]
	delete(s.files, from)
	switch {
	case e == nil:
	case to == "":
		s.used, e.removed = s.used-e.size, true
	default:
		s.files[to] = e
	}
}

func (s *SmallFS) track(name string) func(vfs.File, error) (vfs.File, error) {
	return func(f vfs.File, err error) (vfs.File, error) {
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.files[name] == nil {
			s.files[name] = new(extent)
		}
		return &smallFile{File: f, fs: s, name: name, extent: s.files[name]}, nil
	}
}

type smallFile struct {
	vfs.File
	fs     *SmallFS
	name   string
	extent *extent
	offset int64
}

// claim gives the file space up to an end, and counts a write.
func (f *smallFile) claim(end int64, written int) error {
	s := f.fs
	s.mu.Lock()
	defer s.mu.Unlock()
	if more := end - f.extent.size; more > 0 && !f.extent.removed {
		if s.used+more > s.size {
			return &fs.PathError{Op: "write", Path: f.name, Err: syscall.ENOSPC}
		}
		s.used, f.extent.size = s.used+more, end
	}
	s.written += int64(written)
	return nil
}

func (f *smallFile) Preallocate(offset, length int64) error { return f.claim(offset+length, 0) }

func (f *smallFile) Write(p []byte) (int, error) {
	if err := f.claim(f.offset+int64(len(p)), len(p)); err != nil {
		return 0, err
	}
	f.offset += int64(len(p))
	return f.File.Write(p)
}

func (f *smallFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.claim(offset+int64(len(p)), len(p)); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}
