package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

var testData = path.Join(testDir, dataName)

func readFile(t *testing.T, fs vfs.FS, name string) []byte {
	f, err := fs.Open(name)
	require.NoError(t, err)
	defer f.Close()
	b, err := io.ReadAll(f)
	require.NoError(t, err)
	return b
}

func writeFile(t *testing.T, fs vfs.FS, name string, b []byte) {
	f, err := fs.Create(name, vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	_, err = f.Write(b)
	require.NoError(t, err)
	require.NoError(t, f.Close())
}

func dataFiles(t *testing.T, fs vfs.FS) []string {
	names, err := fs.List(testData)
	require.NoError(t, err)
	slices.Sort(names)
	for i, name := range names {
		names[i] = path.Join(testData, name)
	}
	return names
}

const (
	sampleCount = 9
	sampleSize  = 200
)

// sample returns a store that lost power, with synced values in tables, in blob
// files and in its log.
func sample(t *testing.T) (crashed *vfs.MemFS) {
	testenv.Bubble(t, func(t *testing.T) {
		mem := vfs.NewCrashableMem()
		s := mustOpen(t, mem)
		for i := range uint64(sampleCount) {
			require.NoError(t, push(s, i, sampleSize))
			require.NoError(t, s.Sync())
			if i == 2 || i == 5 {
				flush(t, s)
			}
		}
		time.Sleep(2 * syncRecordDelay)
		crashed = mem.CrashClone(vfs.CrashCloneCfg{})
		require.NoError(t, s.Close())
	})
	return crashed
}

// noticed reports whether fs is found damaged. If not, it must be whole.
func noticed(t *testing.T, fs vfs.FS, harm string) bool {
	s, err := Open(testDir, Options{FS: fs})
	if err != nil {
		require.ErrorIs(t, err, ErrDamaged, harm)
		return true
	}
	n, err := pushed(t, s, sampleSize)
	if err != nil {
		require.ErrorIs(t, err, ErrDamaged, harm)
		require.ErrorIs(t, push(s, 0, 1), ErrDamaged, harm)
		require.ErrorIs(t, s.Close(), ErrDamaged, harm)
		return true
	}
	require.EqualValues(t, sampleCount, n, harm)
	if err := s.Close(); err != nil { // background work may have found it
		require.ErrorIs(t, err, ErrDamaged, harm)
	}
	return false
}

func TestDamageToAnyFileIsReportedOrHarmless(t *testing.T) {
	whole := sample(t)
	var reported []string
	for _, name := range append(dataFiles(t, whole), path.Join(testDir, syncRecordName)) {
		try := func(harm string, do func(fs vfs.FS)) {
			fs := whole.CrashClone(vfs.CrashCloneCfg{})
			do(fs)
			if noticed(t, fs, name+" "+harm) {
				reported = append(reported, name+" "+harm)
			}
		}
		try("deleted", func(fs vfs.FS) { require.NoError(t, fs.Remove(name)) })
		content := readFile(t, whole, name)
		used := len(bytes.TrimRight(content, "\x00")) // a log is padded
		for at := used - 1; at >= 0; at -= 1 + used/6 {
			try(fmt.Sprint("cut at ", at), func(fs vfs.FS) { writeFile(t, fs, name, content[:at]) })
			try(fmt.Sprint("flipped at ", at), func(fs vfs.FS) {
				flipped := bytes.Clone(content)
				flipped[at] ^= 1 << (at % 8)
				writeFile(t, fs, name, flipped)
			})
		}
	}
	for _, kind := range []string{`\.log`, `\.sst`, `\.blob`, `/MANIFEST-\d+`, syncRecordName} {
		for _, harm := range []string{"deleted", "cut", "flipped"} {
			require.Regexp(t, kind+" "+harm, strings.Join(reported, "\n"))
		}
	}
}

func TestLostDataDirectoryIsDamage(t *testing.T) {
	fs := sample(t)
	require.NoError(t, fs.RemoveAll(testData))
	require.True(t, noticed(t, fs, "no data"))
}

func TestRefusedStoreKeepsItsFilesAndStaysRefused(t *testing.T) {
	fs := sample(t)
	before := dataFiles(t, fs)
	for _, name := range before {
		if path.Ext(name) == ".log" {
			writeFile(t, fs, name, nil)
		}
	}
	for range 2 {
		_, err := Open(testDir, Options{FS: fs})
		require.ErrorIs(t, err, ErrDamaged)
		require.Equal(t, before, dataFiles(t, fs))
	}
}

func TestDamageThatComesWhileOpenFailsTheStore(t *testing.T) {
	for harm, do := range map[string]func(fs vfs.FS, name string, content []byte){
		"deleted": func(fs vfs.FS, name string, _ []byte) { require.NoError(t, fs.Remove(name)) },
		"cut":     func(fs vfs.FS, name string, b []byte) { writeFile(t, fs, name, b[:10]) },
		"block":   func(fs vfs.FS, name string, b []byte) { b[100]++; writeFile(t, fs, name, b) },
		"footer":  func(fs vfs.FS, name string, b []byte) { b[len(b)-9]++; writeFile(t, fs, name, b) },
	} {
		fs := vfs.NewMem()
		s := mustOpen(t, fs)
		require.NoError(t, push(s, 0, 1024))
		flush(t, s)
		blob := blobs(t, fs)[0]
		do(fs, blob, readFile(t, fs, blob))
		require.ErrorIs(t, read(s, queueKey(0, 0)), ErrDamaged, harm)
		require.ErrorIs(t, s.Close(), ErrDamaged, harm)
	}
}

func TestDamageThatACompactionFindsFailsTheStore(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		fs := vfs.NewMem()
		s := mustOpen(t, fs)
		require.NoError(t, push(s, 0, 10))
		flush(t, s)
		for _, name := range dataFiles(t, fs) {
			if path.Ext(name) == ".sst" {
				f, err := fs.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
				require.NoError(t, err)
				_, err = f.WriteAt([]byte("rot"), 20)
				require.NoError(t, errors.Join(err, f.Close()))
			}
		}
		require.NoError(t, push(s, 1, 10))
		s.(*disk).reclaimer.request()
		time.Sleep(2 * reclaimDelay)
		require.ErrorIs(t, s.Sync(), ErrDamaged)
		require.ErrorIs(t, s.Close(), ErrDamaged)
	})
}
