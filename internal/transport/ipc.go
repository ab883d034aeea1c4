package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// maxPath leaves room for the terminating zero.
const maxPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// ipc is the scheme of Unix stream sockets: ipc://path, ipc://@abstract and ipc://*.
type ipc struct{}

func (ipc) parse(path string, r role) (Endpoint, error) {
	switch {
	case path == "" || path == "@":
		return Endpoint{}, errors.New("no path: write ipc:///tmp/name.sock")
	case path == wildcard && r == connecting:
		return Endpoint{}, errors.New("the path * is only for binding: write the path that the peer bound")
	case isAbstract(path) && runtime.GOOS != "linux" && runtime.GOOS != "android":
		return Endpoint{}, errors.New("abstract names exist only on Linux: write a path, as in ipc:///tmp/name.sock")
	case len(path) > maxPath:
		return Endpoint{}, fmt.Errorf("path too long: it has %d bytes, and the system allows %d", len(path), maxPath)
	}
	return Endpoint{Address: path}, nil
}

func isAbstract(path string) bool { return strings.HasPrefix(path, "@") }

func (ipc) listen(ctx context.Context, ep Endpoint, _ Options) (Listener, error) {
	l := &ipcListener{ep: ep}
	if err := l.open(ctx); err != nil {
		return nil, errors.Join(err, l.removeFiles())
	}
	return l, nil
}

func (ipc) dial(ctx context.Context, ep Endpoint, o Options) (Conn, error) {
	if o.Dial != nil {
		return dialWith(ctx, "unix", ep, o)
	}
	var dialer net.Dialer
	c, err := dialer.DialContext(ctx, "unix", ep.Address)
	if err != nil {
		return nil, cause(err)
	}
	return c.(*net.UnixConn), nil
}

type ipcListener struct {
	ln *net.UnixListener
	ep Endpoint

	// What Close removes.
	path    string      // absolute, to survive a change of directory
	file    fs.FileInfo // what bind made at path
	tempDir string
	remove  sync.Once
}

func (l *ipcListener) open(ctx context.Context) (err error) {
	if l.ep.Address == wildcard {
		if l.tempDir, err = os.MkdirTemp("", "skein"); err != nil {
			return err
		}
		l.ep.Address = filepath.Join(l.tempDir, "socket")
		if len(l.ep.Address) > maxPath {
			return fmt.Errorf("temporary directory too long for a path of %d bytes: set TMPDIR to a shorter one", maxPath)
		}
	}
	if l.ln, err = listenUnix(ctx, l.ep.Address); err != nil || isAbstract(l.ep.Address) {
		return err
	}
	if l.file, err = os.Lstat(l.ep.Address); err == nil {
		l.path, err = filepath.Abs(l.ep.Address)
	}
	if err != nil {
		return errors.Join(err, l.ln.Close())
	}
	l.ln.SetUnlinkOnClose(false)
	if !filepath.IsAbs(l.ep.Address) && len(l.path) <= maxPath {
		l.ep.Address = l.path
	}
	return nil
}

// listenUnix binds path, in place of a socket that a dead process left there.
// The system has no atomic way to do that: of two processes that replace the
// same leftover at the same instant, both may succeed and only one be reachable.
func listenUnix(ctx context.Context, path string) (*net.UnixListener, error) {
	addr := &net.UnixAddr{Net: "unix", Name: path}
	ln, err := net.ListenUnix("unix", addr)
	if errors.Is(err, errAddressInUse) && !isAbstract(path) {
		if err := removeLeftover(ctx, path); err != nil {
			return nil, err
		}
		ln, err = net.ListenUnix("unix", addr)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: create the directory %q first", cause(err), filepath.Dir(path))
	}
	return ln, cause(err)
}

// removeLeftover deletes path only if it is a socket that refuses connections.
func removeLeftover(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return ignoreMissing(err)
	}
	if info.Mode()&fs.ModeSocket == 0 {
		return fmt.Errorf("%w by a file that is not a socket: remove it, or choose another path", errAddressInUse)
	}
	c, err := ipc{}.dial(ctx, Endpoint{Address: path}, Options{})
	switch {
	case err == nil:
		_ = c.Close() // the probe has its answer
		return fmt.Errorf("%w by a live process: stop it, or choose another path", errAddressInUse)
	case errors.Is(err, errRefused):
		return ignoreMissing(os.Remove(path))
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return fmt.Errorf("%w by a socket that may be live: %w", errAddressInUse, err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (l *ipcListener) Accept() (Conn, error) {
	c, err := l.ln.AcceptUnix()
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close removes the file first: while the socket is open, no successor takes it
// for a leftover, and no other file can reuse its inode.
func (l *ipcListener) Close() (err error) {
	l.remove.Do(func() { err = l.removeFiles() })
	return errors.Join(err, l.ln.Close())
}

// removeFiles spares a file that has replaced ours: libzmq binds over a live socket.
func (l *ipcListener) removeFiles() error {
	if now, err := os.Lstat(l.path); err == nil && os.SameFile(l.file, now) {
		if err := ignoreMissing(os.Remove(l.path)); err != nil {
			return err
		}
	}
	if l.tempDir == "" {
		return nil
	}
	return ignoreMissing(os.Remove(l.tempDir))
}

func (l *ipcListener) Endpoint() Endpoint { return l.ep }
