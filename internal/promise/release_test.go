package promise

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// releaseList has the full commit hash of each release, one to a line, oldest first.
const releaseList = "api/releases.txt"

// sampleFiles match the files that hold what a release has encoded or stored. Other tests
// read them with the current code, which proves nothing if the files have been rewritten.
var sampleFiles = []string{"codec/testdata/*.msgpack", "jms/testdata/*.zip", "jms/testdata/*.backup"}

// Keep holds the code to the records. This test holds the records to the releases, so that
// deleting a line cannot hide an incompatible change.
func TestEveryReleasedLineIsStillRecorded(t *testing.T) {
	eachRelease(t, func(t *testing.T, released fs.FS) {
		for _, loss := range losses(t, released, os.DirFS(testenv.Root())) {
			t.Error(loss)
		}
	})
}

// eachRelease runs a subtest for each release, and gives it the files of that release.
func eachRelease(t *testing.T, test func(t *testing.T, released fs.FS)) {
	list, err := os.ReadFile(filepath.Join(testenv.Root(), releaseList))
	require.NoError(t, err)
	commits := lines(list)
	require.NotEmpty(t, commits, "%s names no release", releaseList)
	for _, commit := range commits {
		require.Regexp(t, `^[0-9a-f]{40}$`, commit, "each line of %s must be a full commit hash", releaseList)
		t.Run(commit[:7], func(t *testing.T) { test(t, filesAt(t, commit)) })
	}
}

// filesAt returns the files of a commit, from the history of the checkout.
func filesAt(t *testing.T, commit string) fs.FS {
	var stderr bytes.Buffer
	git := exec.CommandContext(t.Context(), testenv.Program(t, "git"), "archive", "--format=zip", "-0", commit)
	git.Dir, git.Stderr = testenv.Root(), &stderr
	archive, err := git.Output()
	if err != nil {
		testenv.Missing(t, "needs a git clone whose history has the release %s (in a shallow clone, run git fetch --unshallow): %v: %s", commit, err, &stderr)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	return files
}

// losses returns a message for each line of a released record, and each released sample
// file, that the current files no longer have.
func losses(t *testing.T, released, current fs.FS) (all []string) {
	compare := func(pattern string, check func(name string, was, is []byte)) (found int) {
		names, err := fs.Glob(released, pattern)
		require.NoError(t, err)
		for _, name := range names {
			was, err := fs.ReadFile(released, name)
			require.NoError(t, err)
			if is, err := fs.ReadFile(current, name); err != nil {
				all = append(all, fmt.Sprintf("%s was released, so restore the file: %v", name, err))
			} else {
				check(name, was, is)
			}
		}
		return len(names)
	}

	records := compare("api/*.txt", func(name string, was, is []byte) {
		for _, line := range without(lines(was), lines(is)) {
			all = append(all, fmt.Sprintf("%s has lost a released line; restore the line, and the code that it describes: %s", name, line))
		}
	})
	require.Positive(t, records, "the release has no records in api")
	for _, pattern := range sampleFiles {
		compare(pattern, func(name string, was, is []byte) {
			if !bytes.Equal(was, is) {
				all = append(all, name+" has changed since it was released; restore the file, and add a new one beside it")
			}
		})
	}
	return all
}

func TestEachLostLineAndFileIsReported(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	released := fstest.MapFS{
		"api/go.txt": file("a\nb\nc\n"), "api/store.txt": file("d\n"),
		"jms/testdata/1.zip": file("old"),
	}
	assert.Empty(t, losses(t, released, fstest.MapFS{
		"api/go.txt": file("c\r\nnew\r\nb\r\na\r\n"), "api/store.txt": file("d\n"), "api/new.txt": file("e\n"),
		"jms/testdata/1.zip": file("old"), "jms/testdata/2.zip": file("new"),
	}))

	lost := losses(t, released, fstest.MapFS{"api/go.txt": file("b\nc changed\n"), "jms/testdata/1.zip": file("new")})
	require.Len(t, lost, 4)
	assert.Regexp(t, `^api/go.txt has lost .*: a$`, lost[0])
	assert.Regexp(t, `^api/go.txt has lost .*: c$`, lost[1])
	assert.Regexp(t, `^api/store.txt was released`, lost[2])
	assert.Regexp(t, `^jms/testdata/1.zip has changed`, lost[3])
}
