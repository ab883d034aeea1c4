package transport

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIPCReplacesTheSocketOfADeadProcess(t *testing.T) {
	t.Chdir(t.TempDir())
	dead, err := net.ListenUnix("unix", &net.UnixAddr{Name: "s"})
	require.NoError(t, err)
	dead.SetUnlinkOnClose(false)
	require.NoError(t, dead.Close())
	require.FileExists(t, "s")

	l := listen(t, "ipc://s")
	a, b := connect(t, l)
	assert.IsType(t, &net.UnixConn{}, a)
	assert.IsType(t, &net.UnixConn{}, b)
	requireCarries(t, a, b)
	require.NoError(t, l.Close())
	assert.NoFileExists(t, "s")
}

func TestIPCBindSparesAFileThatIsNotASocket(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("file", nil, 0o600))
	require.NoError(t, os.Mkdir("dir", 0o700))
	for _, path := range []string{"file", "dir"} {
		_, err := bind(t, "ipc://"+path)
		assert.ErrorContains(t, err, "not a socket")
	}
	assert.FileExists(t, "file")
	assert.DirExists(t, "dir")
}

func TestIPCCloseSparesWhatReplacedItsSocket(t *testing.T) {
	t.Chdir(t.TempDir())
	l := listen(t, "ipc://s")
	require.NoError(t, os.Remove("s"))
	require.NoError(t, os.WriteFile("s", nil, 0o600))
	require.NoError(t, l.Close())
	assert.FileExists(t, "s")
}

func TestIPCRelativePathSurvivesAChangeOfDirectory(t *testing.T) {
	dir := filepath.Dir(listen(t, "ipc://*").at.Address) // shorter than t.TempDir
	t.Chdir(dir)
	l := listen(t, "ipc://s")
	t.Chdir(t.TempDir())
	a, b := connect(t, l)
	requireCarries(t, a, b)
	require.NoError(t, l.Close())
	assert.NoFileExists(t, filepath.Join(dir, "s"))
}

func TestIPCNamesAMissingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := bind(t, "ipc://absent/s")
	assert.ErrorContains(t, err, `create the directory "absent"`)
}

func TestIPCWildcardRemovesItsDirectory(t *testing.T) {
	l := listen(t, "ipc://*")
	dir := filepath.Dir(l.at.Address)
	require.DirExists(t, dir)
	require.NoError(t, l.Close())
	assert.NoDirExists(t, dir)
}

func TestIPCWildcardNamesATemporaryDirectoryThatIsTooLong(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("x", maxPath))
	require.NoError(t, os.Mkdir(dir, 0o700))
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	_, err := bind(t, "ipc://*")
	assert.ErrorContains(t, err, "TMPDIR")
	assert.NoError(t, os.Remove(dir), "nothing may be left in it")
}

func TestIPCAbstractNamesWorkOnLinuxOnly(t *testing.T) {
	endpoint := "ipc://@skein-" + rand.Text()
	if runtime.GOOS != "linux" {
		_, err := ParseBind(endpoint)
		assert.ErrorContains(t, err, "only on Linux")
		return
	}
	l := listen(t, endpoint)
	assert.Equal(t, endpoint, l.at.String())
	a, b := connect(t, l)
	requireCarries(t, a, b)
	_, err := bind(t, endpoint)
	assert.ErrorIs(t, err, errAddressInUse)
}
