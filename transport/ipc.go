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

// IPC is the transport of Unix stream sockets: ipc://path, ipc://@name for an abstract
// name on Linux, and ipc://* to bind a temporary path. A listener replaces the socket
// file that a dead process has left, and removes its own when it is closed.
type IPC struct{}

func checkPath(path string, use purpose) error {
	switch {
	case path == "" || path == "@":
		return errors.New("no path: write ipc:///tmp/name.sock")
	case path == wildcard && use == connecting:
		return errors.New("the path * is only for binding: write the path that the peer bound")
	case isAbstract(path) && runtime.GOOS != "linux" && runtime.GOOS != "android":
		return errors.New("abstract names exist only on Linux: write a path, as in ipc:///tmp/name.sock")
	case len(path) > maxPath:
		return fmt.Errorf("path too long: it has %d bytes, and the system allows %d", len(path), maxPath)
	}
	return nil
}

func isAbstract(path string) bool { return strings.HasPrefix(path, "@") }

// Listen implements [Transport].
func (IPC) Listen(e Endpoint) (net.Listener, error) {
	if err := checkPath(e.Address, binding); err != nil {
		return nil, err
	}
	l := &ipcListener{address: e.Address}
	if err := l.open(); err != nil {
		return nil, errors.Join(err, l.removeFiles())
	}
	return l, nil
}

// Dial implements [Transport]. The connection is a *net.UnixConn.
func (IPC) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	if err := checkPath(e.Address, connecting); err != nil {
		return nil, err
	}
	c, err := new(net.Dialer).DialContext(ctx, "unix", e.Address)
	return c, cause(err)
}

// IsLocal implements [Local]. It is always true.
func (IPC) IsLocal(context.Context, Endpoint) bool { return true }

type ipcListener struct {
	ln      *net.UnixListener
	address string

	// What Close removes.
	path    string      // absolute, to survive a change of directory
	file    fs.FileInfo // what bind made at path
	tempDir string
	remove  sync.Once
}

func (l *ipcListener) open() (err error) {
	if l.address == wildcard {
		if l.tempDir, err = os.MkdirTemp("", "skein"); err != nil {
			return err
		}
		l.address = filepath.Join(l.tempDir, "socket")
		if len(l.address) > maxPath {
			return fmt.Errorf("temporary directory too long for a path of %d bytes: set TMPDIR to a shorter one", maxPath)
		}
	}
	if l.ln, err = listenUnix(l.address); err != nil || isAbstract(l.address) {
		return err
	}
	if l.file, err = os.Lstat(l.address); err == nil {
		l.path, err = filepath.Abs(l.address)
	}
	if err != nil {
		return errors.Join(err, l.ln.Close())
	}
	l.ln.SetUnlinkOnClose(false)
	if !filepath.IsAbs(l.address) && len(l.path) <= maxPath {
		l.address = l.path
	}
	return nil
}

// listenUnix binds path, and replaces a socket file that a dead process left there. The
// system has no atomic way to do that: if two processes replace the same leftover file at
// the same instant, both may succeed, and only one will be reachable.
func listenUnix(path string) (*net.UnixListener, error) {
	addr := &net.UnixAddr{Net: "unix", Name: path}
	ln, err := net.ListenUnix("unix", addr)
	if errors.Is(err, errAddressInUse) && !isAbstract(path) {
		if err := removeLeftover(path); err != nil {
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
func removeLeftover(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return ignoreMissing(err)
	}
	if info.Mode()&fs.ModeSocket == 0 {
		return fmt.Errorf("%w by a file that is not a socket: remove it, or choose another path", errAddressInUse)
	}
	c, err := net.Dial("unix", path)
	switch {
	case err == nil:
		_ = c.Close() // the probe has its answer
		return fmt.Errorf("%w by a live process: stop it, or choose another path", errAddressInUse)
	case errors.Is(err, errRefused):
		return ignoreMissing(os.Remove(path))
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return fmt.Errorf("%w by a socket that may be live: %w", errAddressInUse, cause(err))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (l *ipcListener) Accept() (net.Conn, error) { return l.ln.Accept() }
func (l *ipcListener) Addr() net.Addr            { return &net.UnixAddr{Net: "unix", Name: l.address} }

// Close removes the file before it closes the socket. While the socket is open, no other
// process takes the file for a leftover, and no other file can reuse its inode.
func (l *ipcListener) Close() (err error) {
	l.remove.Do(func() { err = l.removeFiles() })
	return errors.Join(err, l.ln.Close())
}

// removeFiles removes the socket file, unless another file has replaced it: libzmq binds
// over a live socket.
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
